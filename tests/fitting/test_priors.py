import csv
import io

import numpy as np
import pytest

import skcl as library
from skcl.inference.priors import expectation_for
from tests.fitting.conftest import COUNTS

CLEAN = "name,count\nant,1\nbee,2\ncat,3\ndog,4\nelk,0\nfox,90\n"


def probabilities(model, images, **options):
    return np.array([[one.top[name] for name in COUNTS] for one in model.predict(images, 6, **options)])


def test_a_prior_multiplies_the_probabilities(fitted):
    photos, _, model = fitted
    balanced = probabilities(model, photos / "cat")
    for prior, counts in (("Training", COUNTS), (mine := dict.fromkeys(COUNTS, 0.1) | {"cat": 0, "elk": 7}, mine)):
        expected = balanced * list(counts.values())
        found = probabilities(model, photos / "cat", prior=prior)
        np.testing.assert_allclose(found, expected / expected.sum(axis=1, keepdims=True), atol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffTraps\r\n\r\nImages;Class;Note\r\n90;FOX;x\r\n;;\r\n0;Elk;\r\n4.0;dog;\r\n3;cat;\r\n2;bee;\r\n1; ant;",
        CLEAN.replace(",", "\t").replace("name", "Label"),
    ],
)
def test_counts_are_read_as_people_save_them(fitted, tmp_path, text):
    (file := tmp_path / "counts.csv").write_text(text, encoding="utf-8")
    found = expectation_for(fitted[2].scorer.posthoc, fitted[2].config.data, file, None)
    np.testing.assert_allclose(np.exp(found.offsets), [0.01, 0.02, 0.03, 0.04, 0, 0.9])


@pytest.mark.parametrize(
    ("text", "word"),
    [
        (CLEAN + "gnu,1\n", "gnu"),
        (CLEAN + "Ant,1\n", "twice"),
        (CLEAN.replace("bee,2\n", ""), "bee"),
        (CLEAN.replace("90", "-9"), "line 7"),
        (CLEAN.replace("count", "weight"), "count"),
        ("name,count\n" + "".join(f"{name},0\n" for name in COUNTS), "every class"),
    ],
)
def test_wrong_counts_are_refused(fitted, tmp_path, text, word):
    (file := tmp_path / "counts.csv").write_text(text)
    with pytest.raises(library.UserError, match=word):
        fitted[2].predict(fitted[0], prior=file)


def test_the_command_marks_the_answers_below_the_threshold(skcl, fitted):
    photos, out, model = fitted
    threshold = expectation_for(model.scorer.posthoc, model.config.data, "training", 0.2).threshold
    done = skcl("predict", out, photos, "--prior", "training", "--error-rate", 0.2)
    rows = list(csv.DictReader(io.StringIO(done.out)))
    assert {row["unsure"] for row in rows} == {"true", "false"}
    assert all((row["unsure"] == "true") == (float(row["confidence"]) < threshold) for row in rows)
    assert "unsure" in str(model.predict(photos / "elk"))
    for option, value in (("--error-rate", 5), ("--prior", "natural")):
        done = skcl("predict", out, photos, option, value)
        assert done.status == 2 and option in done.err


def test_a_model_that_is_not_calibrated_takes_no_prior(fitted):
    data = fitted[2].config.data
    assert expectation_for(None, data, None, None) is None
    with pytest.raises(library.UserError, match="skcl fit"):
        expectation_for(None, data, "training", None)
