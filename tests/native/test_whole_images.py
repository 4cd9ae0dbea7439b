"""The `large` recipe crops from the whole image, and is tested on the central 7/8 of its shorter side."""

import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.stats import ks_2samp
from torchvision.transforms import RandomResizedCrop

import skcl
from skcl.augment.crops import Crops
from skcl.data.spec import DataSpec
from skcl.engines import train
from skcl.errors import UserError
from skcl.inference.export import export_run
from skcl.native.feature_cache import split_inputs
from skcl.plan.preparation import prepare
from skcl.plan.request import Request
from tests.support.backbones import open_clip_folder
from tests.support.training import CPU, assert_same_bits

SMALL = {"cutmix_probability": 0.5, "batch_size": 4, "projection_hidden": 16, "projection_dim": 8, "precision": "fp32"}


@pytest.fixture
def photos(tmp_path):
    """96×64. Red is full outside the centre square, green in its outer sixteenths, and blue is noise."""
    generator = np.random.default_rng(0)
    for name in [f"{split}/{label}/{number}.png" for split in ("train", "test") for label in "ab" for number in "012"]:
        pixels = np.zeros((64, 96, 3), np.uint8)
        pixels[:, :16, 0] = pixels[:, 80:, 0] = 255
        pixels[:4, :, 1] = pixels[60:, :, 1] = 255
        pixels[..., 2] = generator.integers(256, size=(8, 12)).repeat(8, axis=0).repeat(8, axis=1)
        (path := tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
    return tmp_path / "photos"


@pytest.fixture
def large(photos, tmp_path, tiny_backbone):
    def experiment(out="runs", data=None, **changes):
        data = data or DataSpec(str(photos), image_size=16)
        request = Request("native", "bcl", 2, "large", data, str(tiny_backbone), out=tmp_path / out)
        return prepare(replace(request, changes=SMALL | changes))

    return experiment


def first_view(experiment, view):
    inputs = split_inputs(experiment.dataset, "train", experiment.settings, CPU, 0, None, augmented=True)
    rows = np.arange(200)
    return inputs.render(inputs.draw(view, np.random.default_rng(0), 200), next(inputs.fetch([rows % 6])), rows)


def test_crops_reach_beyond_the_centre_square(large):
    whole, square = (first_view(large(views="photo", whole_images=on), "classifier") for on in (True, False))
    reached = [(views[:, 0].amax(dim=(1, 2)) > 200).float().mean() for views in (whole, square)]
    assert reached[0] > 0.5 and reached[1] == 0


def test_the_plain_view_leaves_out_the_border(large):
    whole, square = (first_view(large(whole_images=on), "plain")[:, 1].max() for on in (True, False))
    assert whole < 50 and square > 200


@pytest.mark.parametrize("resample", ["bicubic", "bilinear"])
def test_a_small_picture_is_enlarged_for_training_as_for_a_test(photos, tmp_path, resample):
    for path in photos.rglob("*.png"):
        noise = np.array(Image.open(path))[::8, :32:8, 2][:4]
        Image.fromarray(np.hstack([noise[:, :2], noise[:, 1::-1]])).save(path)
    backbone = open_clip_folder(tmp_path / "clip", {"interpolation": resample})
    request = Request("native", "lift", 1, "finetune", DataSpec(str(photos)), str(backbone), out=tmp_path / "runs")
    experiment = prepare(replace(request, changes={"smallest_crop": 1, "start": "means"}))
    # The pictures are their own mirror images, and a crop of this size has all of one.
    crops, plain = first_view(experiment, "classifier"), first_view(experiment, "plain")
    whole = Image.open(experiment.dataset.train.paths[0]).resize((16, 16), Image.Resampling[resample.upper()])
    np.testing.assert_array_equal(plain[0, 0], whole)
    assert torch.equal(crops, plain)


def test_crops_of_images_without_files_take_the_backbones_filter_too(tmp_path):
    image = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8)
    images, labels = np.stack([image] * 6), np.arange(6) % 2
    data = DataSpec(arrays=skcl.Data(train=(images, labels), test=(255 - images, labels)))
    request = Request("native", "lift", 1, "finetune", data, str(open_clip_folder(tmp_path / "clip")), out=tmp_path)
    crops = first_view(prepare(replace(request, changes={"start": "means"})), "classifier").permute(0, 2, 3, 1)
    spans = list(combinations(range(9), 2))
    boxes = [(left, top, right, bottom) for left, right in spans for top, bottom in spans]
    bicubic = [np.asarray(Image.fromarray(image).crop(box).resize((8, 8), Image.Resampling.BICUBIC)) for box in boxes]
    possible = {view.tobytes() for crop in bicubic for view in (crop, crop[:, ::-1])}
    found = {crop.numpy().tobytes() for crop in crops}
    assert len(found) > 50 and len(found - possible) == 0


@pytest.mark.parametrize("shape", [(375, 500), (600, 60)])
def test_crops_are_distributed_as_torchvisions(shape):
    torch.manual_seed(0)
    image = torch.empty(3, *shape)
    theirs = np.array([RandomResizedCrop.get_params(image, (0.08, 1), (3 / 4, 4 / 3)) for _ in range(2000)])
    ours = Crops.draw(np.random.default_rng(0), 20_000, 0.08).boxes(np.arange(20_000), np.tile(shape, (20_000, 1)))
    assert min(ks_2samp(ours[:, column], theirs[:, column]).pvalue for column in range(4)) > 0.001
    assert (ours[:, :2] >= 0).all() and (ours[:, :2] + ours[:, 2:4] <= shape).all()


def test_it_resumes_streamed_or_not_and_its_export_prepares_images_as_the_test_did(
    large, photos, tmp_path, monkeypatch
):
    run = train(large(workers=0), 0, CPU)
    monkeypatch.setenv("SKCL_IMAGE_MEMORY", "0")
    paused = large("paused", workers=2)
    train(paused, 0, CPU, stop_after=1)
    assert_same_bits(train(paused, 0, CPU), run)

    export_run(run, tmp_path / "model")
    model, scores = skcl.load(tmp_path / "model"), run.scores("test")
    images = torch.stack([model.preprocess(Image.open(photos / name)) for name in scores.names])
    assert images[:, 1].max() < 50
    np.testing.assert_allclose(model(images).detach(), scores.logits, atol=0.02)
    manifest = json.loads((tmp_path / "model/export.json").read_text())
    assert manifest["preprocessing"]["resize"] == [
        {"fit": "shorter", "to": 18, "interpolation": "bilinear", "crop": 16}
    ]


def test_images_without_files_train_too(large):
    images, labels = np.random.default_rng(0).integers(256, size=(12, 16, 16, 3), dtype=np.uint8), np.arange(6) % 2
    data = DataSpec(arrays=skcl.Data(train=(images[:6], labels), test=(images[6:], labels)), image_size=16)
    assert np.isfinite(train(large(data=data), 0, CPU).metrics()[-1]["loss"])


def test_a_file_that_changed_is_named(large, photos):
    experiment = large()
    Image.new("RGB", (96, 64)).save(photos / "train/a/1.png")
    with pytest.raises(UserError, match=r"changed.*1\.png"):
        train(experiment, 0, CPU)


def test_cached_features_are_refused(large):
    with pytest.raises(UserError, match="whole_images=false"):
        large(backbone_weights="frozen", cutmix_probability=0)
