import json
import shutil

import pytest

from skcl.engines import train
from tests.support.images import write_folder
from tests.support.own_methods import mine
from tests.support.training import CPU

pytestmark = pytest.mark.usefixtures("shallow")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def checked_images(tmp_path):
    return json.loads((tmp_path / "model/export.json").read_text())["checked_images"]


@pytest.mark.parametrize("most_logits", [1000, 0])
def test_a_model_that_gives_other_scores_than_its_run_is_not_written(small, skcl, tmp_path, monkeypatch, most_logits):
    monkeypatch.setattr("skcl.runs.stored_scores.MOST_LOGITS", most_logits)
    monkeypatch.setenv("HEAT", "1")
    reference = mine(
        "def scores(self, outputs):\n    return outputs.logits / int(os.environ['HEAT'])", head="import os"
    )
    command = ("export", train(small(reference, epochs=1), 0, CPU).path, "--out", "model", "--method", reference)
    # No prediction changes.
    monkeypatch.setenv("HEAT", "2")
    outcome = skcl(*command)
    assert outcome.status == 2 and "other scores" in outcome.err and not (tmp_path / "model").exists()
    monkeypatch.setenv("HEAT", "1")
    assert skcl(*command).status == 0 and checked_images(tmp_path) == 12


def test_without_the_images_it_is_written_and_says_so(skcl, tmp_path):
    photos = write_folder(tmp_path / "photos")
    assert skcl("train", "ce", "--data", photos, "--image-size=8", "--epochs=1", "--seeds=0").status == 0
    shutil.rmtree(photos)
    assert "not checked" in skcl("export", "runs", "--out", "model").out and checked_images(tmp_path) == 0


def test_random_scores_cannot_be_checked(small, skcl):
    reference = mine("def scores(self, outputs):\n    return torch.randn_like(outputs.logits)")
    run = train(small(reference, epochs=1), 0, CPU)
    assert "cannot be checked" in skcl("export", run.path, "--out", "model", "--method", reference).out


def test_a_method_that_predict_is_given_is_never_ignored(small, small_data, skcl, tmp_path):
    reference, images = mine(""), small_data[0] / "test/ant"
    own, built_in = (train(small(variant, epochs=1), 0, CPU).path for variant in (reference, "ce"))
    assert skcl("predict", own, images, "--method", reference).status == 0
    assert "built in" in skcl("predict", built_in, images, "--method", reference).err
    mine("def scores(self, outputs):\n    return -outputs.logits")
    assert "not the code" in skcl("predict", own, images, "--method", reference).err
