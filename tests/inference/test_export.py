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
from skcl.runs.folder import find_runs
from tests.support.backbones import timm_folder
from tests.support.images import write_folder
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
    assert (manifest["format"], manifest["class_names"][:2]) == (2, ["ant", "bee"])
    assert manifest["preprocessing"]["resize"] == [{"fit": "shorter", "to": 8, "interpolation": "bicubic", "crop": 8}]
    assert load_file(exported[1] / "model.safetensors")["network.classifier.weight"].shape == (6, 64)
    assert json.loads((exported[1] / "config.json").read_text())["data"]["source"] == "images"


def test_a_damaged_or_newer_export_is_refused(exported, skcl, small_data):
    weights, manifest = exported[1] / "model.safetensors", exported[1] / "export.json"
    weights.write_bytes(weights.read_bytes()[:-4] + b"junk")
    assert "is damaged" in skcl("predict", exported[1], small_data[0]).err
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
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


def test_older_weights_never_replace_newer_ones(small, skcl, tmp_path):
    run = train(small("ce", epochs=2), 0, CPU, stop_after=1)
    assert skcl("export", run.path, "--out", run.path).status == 0
    train(small("ce", epochs=2), 0, CPU)
    assert skcl("export", run.path, "--out", tmp_path / "model").status == 0
    final = (tmp_path / "model/model.safetensors").read_bytes()
    run.checkpoint_file.unlink()
    assert skcl("export", run.path, "--out", tmp_path / "model").status == 2
    assert (tmp_path / "model/model.safetensors").read_bytes() == final


def test_an_export_holds_no_path_or_file_name_of_the_users(skcl, tmp_path):
    photos = write_folder(tmp_path / "secret_photos")
    shutil.copy(photos / "train/ant/0000.png", photos / "test/ant/secret_copy.png")
    for split in ("train", "test"):
        lines = [f"{file.relative_to(photos)} {file.parent.name}" for file in sorted(photos.glob(f"{split}/*/*"))]
        (tmp_path / f"secret_{split}.txt").write_text("\n".join(lines))
    lists = ["--train-list", tmp_path / "secret_train.txt", "--test-list", tmp_path / "secret_test.txt"]
    options = ["--backbone", timm_folder(tmp_path / "secret_backbone"), "--seeds", 0, "--out", tmp_path / "runs"]
    assert "secret_copy" in skcl("train", "lda", "--data", photos, *lists, *options).out
    assert skcl("export", tmp_path / "runs", "--out", tmp_path / "model").status == 0
    for file in (tmp_path / "model").iterdir():
        assert b"secret" not in file.read_bytes() and bytes(tmp_path) not in file.read_bytes()


@pytest.mark.parametrize("files_written", [0, 1, 2])
def test_an_export_that_was_killed_can_be_made_again(exported, skcl, files_written):
    run, folder = exported
    whole = {file.name: file.read_bytes() for file in folder.iterdir()}
    unwritten = ["config.json", "model.safetensors", "export.json"][files_written:]
    (folder / unwritten[0]).rename(folder / f".{unwritten[0]}.1.partial")
    for name in unwritten[1:]:
        (folder / name).unlink()
    assert skcl("export", run.path, "--out", folder).status == 0
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == whole


def test_an_earlier_export_loads_until_the_new_one_is_whole(small, skcl, tmp_path, shallow, monkeypatch):
    experiment, out = small("ce", epochs=2), tmp_path / "model"
    run = train(experiment, 0, CPU, stop_after=1)
    skcl("export", run.path, "--out", out)
    files, seen = sorted(out.iterdir()), []
    train(experiment, 0, CPU)

    def dying(path, content):
        seen.append(load(out).epochs_done)
        if path.name == "export.json":
            raise KeyboardInterrupt
        path.write_bytes(content)

    with monkeypatch.context() as patched:
        patched.setattr("skcl.inference.export.write_atomically", dying)
        assert [skcl("export", run.path, "--out", out).status for _ in range(2)] == [130, 130]
    assert set(seen) == {1}
    assert "in use" in skcl("fit", tmp_path / "photos", "--out", out).err
    assert skcl("export", run.path, "--out", out).status == 0
    assert (load(out).epochs_done, sorted(out.iterdir())) == (2, files)


def test_an_export_among_runs_is_not_a_run(exported, tmp_path):
    assert find_runs(tmp_path) == [exported[0]]
