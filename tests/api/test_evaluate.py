import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from skcl import Data, Run, UserError, compare, evaluate, fit, load, train
from tests.support.images import ANGLES, write_classes


@pytest.fixture
def new(small_data, tmp_path):
    """A copy of the run's test images."""
    return shutil.copytree(small_data[0] / "test", tmp_path / "new")


def correct(result):
    scores = result.scores
    return dict(zip(scores.names.tolist(), (scores.labels == scores.predictions).tolist(), strict=True))


def test_the_runs_own_test_images_get_its_stored_scores(colour_run, small_data, new, skcl):
    stored = Run(colour_run).scores()
    assert len(set(stored.predictions)) > 2
    assert skcl("export", colour_run, "--out", "model").status == 0
    files = sorted(new.glob("*/*.png"))
    Path("list.csv").write_text("file;kind\n" + "".join(f"{f.relative_to(new)};{f.parent.name}\n" for f in files))
    arrays = Data(([Image.open(file) for file in files], [file.parent.name for file in files]))
    for result in (
        evaluate(colour_run, small_data[0]),
        evaluate(load("model"), arrays, out="from-arrays"),
        evaluate("model", new, test_list=Path("list.csv"), column={"label": "kind"}),
        evaluate("model", new, train_list="list.csv", column={"label": "kind"}),
    ):
        assert np.allclose(result.scores.logits, stored.logits, atol=1e-3)
        assert np.array_equal(result.scores.labels, stored.labels)
    found = json.loads(skcl("evaluate", "model", new, "--json").out)
    assert found["images"] == 12 and found["balanced"] == evaluate(stored).to_dict()["balanced"]
    assert found["page"] == "model-on-new/report.html" and "average class" in Path(found["page"]).read_text()
    assert (found["trained_on"], evaluate(colour_run, new).trained_on) == (None, 0)


def test_classes_meet_by_name_and_those_that_a_side_lacks_are_named(colour_run, new, skcl):
    before = correct(evaluate(colour_run, new))
    shutil.rmtree(new / "ant")
    (new / "fox").rename(new / "01_Fox")
    (new / "bee").rename(new / "aardvark")
    (new / "empty").mkdir()
    result = evaluate(colour_run, new)
    kept = {name.replace("fox", "01_Fox"): hit for name, hit in before.items() if name[:3] not in ("ant", "bee")}
    assert correct(result) == kept and any(kept.values())
    found = result.to_dict()
    assert (found["unknown_classes"], found["classes_without_images"]) == ({"aardvark": 2}, ["ant", "bee"])
    for text in (skcl("evaluate", colour_run, new, "--out", "page").out, Path("page/report.html").read_text()):
        assert all(words in text for words in ("aardvark (2)", "ant, bee", "01_Fox as fox"))


def test_one_image_of_one_class_can_be_scored(colour_run, skcl):
    write_classes(Path("one/val"), {"cat": 1})
    assert json.loads(skcl("evaluate", colour_run, "one", "--json").out)["images"] == 1


def test_training_images_are_pointed_out(colour_run, small_data, tiny_backbone, new, skcl):
    shutil.copy(small_data[0] / "train/cat/0001.png", new / "cat/again.png")
    result = evaluate(colour_run, new)
    assert result.trained_on == 1 and "trained on 1 of these 13" in str(result)
    fit(new, out="fitted", backbone=tiny_backbone, progress=False)
    assert [evaluate("fitted", folder).trained_on for folder in (new, small_data[0])] == [13, 12]
    assert skcl("export", colour_run, "--out", "exported").status == 0
    assert "not known" in str(evaluate("exported", new))


def test_what_cannot_be_scored_is_refused_and_nothing_is_written(colour_run, new, skcl):
    write_classes(Path("other"), {"oak": 1, "elm": 1})
    (broken := shutil.copytree(new, Path("broken")) / "cat/0000.png").write_text("no image")
    for arguments, cause in [
        (["other"], "elm, oak"),
        ([new / "cat"], "no labelled images"),
        (["broken"], broken.name),
        (["absent"], "no such folder"),
        ([new, "--image-size", 64], "8 pixels"),
        ([new, "--out", colour_run / "page"], "model's folder"),
    ]:
        outcome = skcl("evaluate", colour_run, *arguments)
        assert (outcome.status, outcome.out) == (2, "") and cause in outcome.err
    assert not list(Path().rglob("*.html")) and not (colour_run / "page").exists()
    with pytest.raises(UserError, match=r"skcl\.Scores"):
        evaluate(np.zeros((2, 2)), [0, 1])


def test_two_models_compare_on_their_evaluations_although_one_has_a_class_more(colour_run, new, skcl, quick):
    write_classes(Path("more"), dict.fromkeys(["aardvark", *ANGLES], 3))
    (other,) = train("ce", "more", image_size=8, **quick | {"epochs": 1, "seeds": [3]})
    a, b = (evaluate(model, new, out=f"{name}/one") for name, model in (("a", colour_run), ("b", other)))
    expected = compare(a, b).to_dict()
    gain = a.metrics["balanced"].value - b.metrics["balanced"].value
    assert gain > 0 and f"{gain:+.2f}" in str(compare(a, b))
    for sides in (["a/one", "b/one"], ["a", "b"]):
        assert json.loads(skcl("compare", *sides, "--json").out) == json.loads(json.dumps(expected))

    evaluate(other, new, out="a/two")
    evaluate(colour_run, new, out="b/two")
    assert "+0.00" in skcl("compare", "a", "b").out
    (new / "cat/0000.png").unlink()
    evaluate(other, new, out="fewer")
    assert "same images" in skcl("compare", "a/one", "fewer").err
    Path("fewer/evaluation.npz").write_text("cut")
    assert "damaged" in skcl("compare", "a/one", "fewer").err


def test_scores_need_no_torch():
    program = "import sys, skcl; skcl.evaluate(skcl.Scores([0, 1], [0, 0])); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
