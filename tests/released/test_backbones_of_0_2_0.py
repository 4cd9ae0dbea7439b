"""`cases_backbones.py` says how the archive was made."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from tests.released.cases_0_2_0 import PLACEHOLDER, folder, history, loaded_scores
from tests.released.cases_backbones import ARCHIVE, CASES, command


@pytest.fixture
def expected(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(filter="data")
    for config in Path("runs").rglob("config.json"):
        config.write_text(config.read_text().replace(PLACEHOLDER, str(tmp_path)))
    return json.loads(Path("expected.json").read_text())


def assert_scores(path, expected):
    np.testing.assert_allclose(loaded_scores(path)["logits"], expected["logits"], atol=1e-3)


@pytest.mark.parametrize("name", CASES)
def test_a_run_and_its_export_predict_what_they_did(name, expected):
    assert_scores(folder(name), expected[name]["paused"])
    shutil.rmtree("models")
    assert_scores(f"exports/{name}", expected[name]["paused"])


@pytest.mark.parametrize("name", CASES)
def test_a_paused_run_goes_on_as_the_release_would(name, expected, skcl):
    outcome = skcl(*command(name))
    assert outcome.status == 0, outcome.err
    assert history(folder(name))["loss"] == pytest.approx(expected[name]["loss"], rel=1e-4)
    assert_scores(folder(name), expected[name]["finished"])


@pytest.mark.parametrize("name", ["gelu", "no_squash"])
def test_a_new_run_is_not_pooled_with_one_that_was_prepared_otherwise(name, expected, skcl):
    assert skcl(*command(name)).status == skcl(*command(name), "--out=today").status == 0
    found = json.loads(skcl("compare", f"runs/{name}", "today", "--json").out)
    assert found["equal_budget"] is False and "backbone differs" in json.dumps(found)
    assert "other test images" not in json.dumps(found) and "cropped otherwise" in json.dumps(found)
