import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from skcl import load
from skcl.data.spec import DataSpec
from skcl.engines import train
from skcl.errors import UserError
from skcl.native.modes import Mode
from skcl.native.process_group import ProcessGroup
from skcl.native.training import Training
from skcl.plan.listener import Listener
from skcl.plan.preparation import prepare
from skcl.plan.request import Request
from skcl.runs.folder import find_runs
from tests.support.backbones import timm_folder, transformers_folder
from tests.support.images import write_folder
from tests.support.training import CPU, assert_same_bits, stored


def test_a_backbone_brings_its_size_and_normalisation(tiny_backbone, small_data, tmp_path):
    request = Request("native", "la", 1, data=DataSpec(str(small_data[0])), backbone=str(tiny_backbone), out=tmp_path)
    experiment = prepare(request)
    assert (experiment.recipe, experiment.dataset.image_size) == ("frozen", 16)
    model = load(train(experiment, 0, CPU).path)
    pixels = model.preprocess(Image.open(small_data[0] / "test/ant/0000.png"))[None]
    mean, deviation = torch.tensor([[0.4, 0.5, 0.6], [0.1, 0.2, 0.3]])[..., None, None]
    theirs = timm.create_model(f"local-dir:{tiny_backbone}", pretrained=True, num_classes=0).eval()
    torch.testing.assert_close(model.network.encode(pixels), theirs((pixels / 255 - mean) / deviation))


def test_a_transformer_gives_its_class_token_at_any_size(small, tmp_path):
    from transformers import ViTForImageClassification

    folder = transformers_folder(tmp_path / "vit")
    backbone, images = small("la", backbone=folder).backbone, torch.randn(2, 3, 8, 8)
    theirs = ViTForImageClassification.from_pretrained(folder).vit(images, interpolate_pos_encoding=True)
    torch.testing.assert_close(backbone.encoder(images), theirs.last_hidden_state[:, 0])
    assert backbone.record.mean == [0.4, 0.5, 0.6]
    run = train(small("bcl", "finetune", backbone=folder, epochs=1), 0, CPU)
    shutil.rmtree(folder)
    assert load(run.path)(255 * images.sigmoid()).shape == (2, 6)


def test_code_that_comes_with_a_model_is_not_run(small, tmp_path):
    (folder := tmp_path / "remote").mkdir()
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match=r"Cannot load the backbone.*custom code"):
        small("la", backbone=folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("backbone", "message"), [("resnet81", "--local-dir FOLDER"), (".", "local copy"), ("resnet32", "no pretrained")]
)
def test_a_model_that_cannot_be_had_is_one_message(small, backbone, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=message):
        small("la", backbone=backbone)


def test_other_weights_never_join_a_run_and_moved_ones_do(small, tmp_path):
    folder = timm_folder(tmp_path / "here/model")
    run = train(small("la", backbone=folder), 0, CPU, stop_after=1)
    moved = shutil.move(folder, tmp_path / "there/model")
    assert len(train(small("la", backbone=moved), 0, CPU, stop_after=2).metrics()) == 2
    assert load(run.path).epoch == 2
    timm_folder(Path(moved), seed=1)
    with pytest.raises(UserError, match="differs in backbone"):
        train(small("la", backbone=moved), 0, CPU)
    with pytest.raises(UserError, match="have changed"):
        load(run.path)


def test_one_of_our_runs_is_a_backbone(small, shallow):
    first = train(small("ce", epochs=1), 0, CPU)
    second = train(small("la", backbone=first.path), 0, CPU)
    theirs, ours = (load(run.path).network.encoder.state_dict() for run in (first, second))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_finetuning_trains_the_backbone_at_a_lower_rate_and_resumes(small, tiny_backbone):
    unbroken, paused = (
        small("la", "finetune", out, backbone=tiny_backbone, precision="fp32") for out in ("runs", "paused")
    )
    train(paused, 0, CPU, stop_after=1)
    assert_same_bits(run := train(paused, 0, CPU), train(unbroken, 0, CPU))
    learner = Training(unbroken, 0, CPU, Mode(False, False), ProcessGroup(), Listener()).learner
    learner.begin_epoch(0, 0.1)
    slow, fast = (group["lr"] for group in learner.optimizer.param_groups)
    assert slow == pytest.approx(unbroken.settings.backbone_rate * fast) and slow < fast
    before, after = unbroken.backbone.encoder.state_dict(), stored(run)["state_dict"]
    kept = {key for key, value in before.items() if torch.equal(value, after[f"encoder.{key}"])}
    assert "bn1.running_mean" in kept and not {"conv1.0.weight", "bn1.weight"} & kept


@pytest.mark.long
def test_the_large_recipe_steps_and_resumes_at_224_pixels(tmp_path):
    data = DataSpec(str(write_folder(tmp_path / "data", {"a": 1, "b": 1}, {"a": 1, "b": 1}, size=256)))
    unbroken, paused = (prepare(Request("native", "bcl", 2, "large", data, out=tmp_path / out)) for out in "ab")
    assert (unbroken.backbone.record.feature_dim, unbroken.dataset.image_size) == (2048, 224)
    train(paused, 0, CPU, stop_after=1)
    assert_same_bits(train(paused, 0, CPU), train(unbroken, 0, CPU))


@pytest.mark.long
def test_a_pretrained_model_by_its_name(skcl, tmp_path):
    """It downloads ResNet-18."""
    options = ["--data=digits-lt", "--seeds=0", "--out", tmp_path, "--set", "input_size=32"]
    outcome = skcl("train", "lda", "--backbone", "timm/resnet18.a1_in1k", *options)
    assert outcome.status == 0, outcome.err
    (run,) = find_runs(tmp_path)
    assert run.config().backbone.mean == [0.485, 0.456, 0.406] and run.metrics()[0]["balanced"] > 60
    theirs = timm.create_model("resnet18.a1_in1k", pretrained=True)
    assert np.array_equal(load(run.path).network.encoder.conv1.weight.detach(), theirs.conv1.weight.detach())
