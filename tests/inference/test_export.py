import csv
import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from skcl import load
from skcl.engines import train
from tests.support.backbones import timm_folder
from tests.support.training import CPU

pytestmark = pytest.mark.usefixtures("shallow")


@pytest.mark.parametrize(
    ("variant", "recipe"), [("skcl", "own"), ("bcl", "frozen"), ("graph_prior", "frozen"), ("la", "finetune")]
)
def test_an_export_stands_alone_and_scores_what_the_run_logged(small, small_data, skcl, tmp_path, variant, recipe):
    backbone = None if recipe == "own" else timm_folder(tmp_path / "runs/backbone")
    run = train(small(variant, recipe, epochs=8, backbone=backbone, learning_rate=0.01, precision="fp32"), 0, CPU)
    logged, files = run.scores().predictions, sorted((small_data[0] / "test").glob("*/*.png"))
    assert len(set(logged)) > 1
    assert skcl("export", run.path, "--out", tmp_path / "model").status == 0
    shutil.rmtree(tmp_path / "runs")

    model = load(tmp_path / "model")
    scores = model(torch.stack([model.preprocess(Image.open(file)) for file in files]))
    assert isinstance(model, torch.nn.Module) and np.array_equal(scores.argmax(dim=1), logged)
    rows = list(csv.DictReader(skcl("predict", tmp_path / "model", *files, "--top", 9).out.splitlines()))
    assert [row["prediction"] for row in rows] == [model.class_names[label] for label in logged]
    shares = [float(value) for key, value in rows[0].items() if key.startswith("confidence")]
    assert shares == pytest.approx(scores[0].softmax(dim=0).sort(descending=True).values.tolist(), abs=1e-4)


@pytest.fixture
def exported(small, skcl, tmp_path):
    run = train(small("ce", epochs=1), 0, CPU)
    assert skcl("export", run.path, "--out", tmp_path / "model").status == 0
    return run, tmp_path / "model"


def test_what_an_export_holds(exported):
    manifest = json.loads((exported[1] / "export.json").read_text())
    assert (manifest["format"], manifest["class_names"][:2]) == (1, ["ant", "bee"])
    assert manifest["preprocessing"]["resize_shorter_side_and_crop_centre"] == 8
    assert load_file(exported[1] / "model.safetensors")["network.classifier.weight"].shape == (6, 64)
    assert json.loads((exported[1] / "config.json").read_text())["data"]["source"] == "data"


def test_a_damaged_or_newer_export_is_refused(exported, skcl, small_data):
    weights, manifest = exported[1] / "model.safetensors", exported[1] / "export.json"
    weights.write_bytes(weights.read_bytes()[:-4] + b"junk")
    assert "is damaged" in skcl("predict", exported[1], small_data[0]).err
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 2}))
    assert "newer skcl" in skcl("predict", exported[1], small_data[0]).err


def test_an_export_overwrites_only_an_earlier_one_of_its_run(exported, small, skcl):
    run, folder = exported
    other, before = train(small("ce", epochs=1), 1, CPU), (folder / "model.safetensors").read_bytes()
    assert "is in use" in skcl("export", other.path, "--out", folder).err
    assert skcl("export", run.path, "--out", folder).status == 0
    assert (folder / "model.safetensors").read_bytes() == before


def test_a_finished_run_may_keep_an_export_in_place_of_its_checkpoint(exported, skcl, small):
    run, folder = exported
    assert skcl("export", run.path, "--out", run.path).status == 0
    run.checkpoint_file.unlink()
    torch.testing.assert_close(load(run.path).state_dict(), load(folder).state_dict(), rtol=0, atol=0)
    assert len(train(small("ce", epochs=1), 0, CPU).metrics()) == 1
