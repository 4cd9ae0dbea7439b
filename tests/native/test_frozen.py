"""The frozen recipe, and its cache of features."""

import shutil

import pytest
import torch
from filelock import FileLock
from torch.nn.functional import normalize

from skcl.data.dataset import Split
from skcl.engines import train
from skcl.errors import UserError
from skcl.methods.variants import VARIANTS
from skcl.native import feature_cache
from skcl.native.feature_cache import FeatureCache
from skcl.native.modes import Mode
from skcl.native.process_group import ProcessGroup
from skcl.native.training import Training
from skcl.plan.listener import Listener
from tests.support import ROOT
from tests.support.backbones import timm_folder
from tests.support.training import CPU, assert_same_bits


@pytest.fixture(autouse=True)
def encoded(tmp_path, monkeypatch):
    """An empty cache with files of eight images, and the number of images in each pass through the backbone."""
    monkeypatch.setenv("SKCL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(feature_cache, "_IMAGES_A_FILE", 8)
    counts, encode = [], feature_cache.encode

    def counting(encoder, images, bf16):
        counts.append(len(images))
        return encode(encoder, images, bf16)

    monkeypatch.setattr(feature_cache, "encode", counting)
    return counts


def features(experiment, views=2, listener=None, split=None):
    cache = FeatureCache(
        experiment.backbone, experiment.settings, experiment.dataset, CPU, False, 0, listener or Listener()
    )
    return cache.features(split or experiment.dataset.train, views, "train")


def test_features_are_computed_once_for_all_seeds_and_variants(small, tiny_backbone, encoded):
    for variant, seed in (("la", 0), ("la", 1), ("skcl", 0), ("lda", 0)):
        train(experiment := small(variant, backbone=tiny_backbone), seed, CPU)
    assert sum(encoded) == 20 * (1 + experiment.settings.cached_views) + 12


def test_the_cache_is_keyed_by_images_weights_and_views(small, tiny_backbone, encoded, tmp_path):
    experiment = small("la", backbone=tiny_backbone)
    first, images = features(experiment), experiment.dataset.train
    assert not torch.equal(first[:, 0], first[:, 1])
    assert torch.equal(features(experiment, split=images.take([7, 2, 2])), first[[7, 2, 2]]) and sum(encoded) == 40
    features(experiment, split=Split(255 - images.images, images.labels))
    assert sum(encoded) == 80
    features(small("la", backbone=timm_folder(tmp_path / "tiny", seed=1)))
    assert sum(encoded) == 120
    assert torch.equal(features(small("la", backbone=tiny_backbone, views="crop"))[:, 0], first[:, 0])
    assert sum(encoded) == 140


def test_an_interrupted_cache_goes_on_where_it_was(small, tiny_backbone, encoded, tmp_path):
    class Interrupting(Listener):
        def working(self, label, done, total):
            if done > 8:
                raise KeyboardInterrupt

    experiment = small("la", backbone=tiny_backbone)
    with pytest.raises(KeyboardInterrupt):
        features(experiment, listener=Interrupting())
    encoded.clear()
    resumed = features(experiment)
    assert sum(encoded) == 32
    shutil.rmtree(tmp_path / "cache")
    assert torch.equal(resumed, features(experiment))


@pytest.mark.parametrize(
    "damage",
    [
        lambda own, other: own[:100],
        lambda own, other: own[:-400] + bytes(100) + own[-300:],
        lambda own, other: b"",
        lambda own, other: other,
    ],
    ids=["cut", "zeroed", "empty", "another view's"],
)
def test_a_damaged_file_is_computed_again(small, tiny_backbone, encoded, tmp_path, damage):
    experiment = small("la", backbone=tiny_backbone)
    whole = features(experiment)
    own, other = (min(view.glob("*.npz"), key=lambda file: file.stat().st_size) for view in tmp_path.glob("cache/f*/*"))
    own.write_bytes(damage(own.read_bytes(), other.read_bytes()))
    assert torch.equal(features(experiment), whole) and sum(encoded) == 44


def test_a_run_waits_only_for_features_that_it_lacks_and_says_so(small, tiny_backbone, tmp_path):
    experiment = small("la", backbone=tiny_backbone)
    features(experiment, 1, split=(few := experiment.dataset.train.take([0, 1])))
    other, notes = FileLock(next(tmp_path.glob("cache/features/*/.*.lock"))), []

    class Releasing(Listener):
        def note(self, text):
            notes.append(text)
            other.release()

    other.acquire()
    features(experiment, 1, Releasing(), few)
    assert notes == []
    assert len(features(experiment, 1, Releasing())) == 20 and "Waiting for another process" in notes[0]


def test_it_starts_at_the_class_means_of_standardised_features(small, tiny_backbone):
    experiment = small("la", backbone=tiny_backbone)
    network = Training(experiment, 0, CPU, Mode(False, False), ProcessGroup(), Listener()).network
    adapted, labels = network.adapter(features(experiment, 1)[:, 0]), experiment.dataset.train.labels
    assert adapted.mean(dim=0).abs().max() < 1e-5 and adapted.norm(dim=1).mean().item() == pytest.approx(1)
    means = torch.stack([adapted[labels == label].mean(dim=0) for label in range(6)])
    torch.testing.assert_close(network.classifier.weight.T, normalize(means))


def test_every_method_works_on_features_or_says_why_not(small, tiny_backbone):
    refused = set()
    for name in [*(row.name for row in VARIANTS), f"{ROOT}/examples/running_margin.py:RunningMargin"]:
        try:
            experiment = small(name, "frozen", backbone=tiny_backbone, epochs=1)
        except UserError as error:
            causes = {"zero_shot": "text tower", "text_prior": "text tower", "ride": "random weights", "lift": "inside"}
            assert causes.get(name, "CutMix pastes pixels") in str(error)
            assert name in causes or "finetune" in str(error)
            refused.add(name)
        else:
            assert train(experiment, 0, CPU, stop_after=2).metrics()
    assert {"concutmix", "skcl_full05"} <= refused and not refused & {"bcl", "skcl", "mixup", "proco", "crt"}
    with pytest.raises(UserError, match="takes no steps"):
        small("lda", "classic")


def test_a_long_gradient_is_shortened(small, tiny_backbone):
    def length(**changes):
        run = Training(
            small("bcl", backbone=tiny_backbone, **changes), 0, CPU, Mode(False, False), ProcessGroup(), Listener()
        )
        run.train_epoch(0)
        return torch.cat([parameter.grad.flatten() for parameter in run.network.parameters()]).norm().item()

    assert length(clip_norm=0) > 2 and length() == pytest.approx(1, rel=1e-4)


def test_a_paused_run_resumes_to_the_same_bits(small, tiny_backbone):
    unbroken, paused = (small("skcl", out=out, backbone=tiny_backbone) for out in ("runs", "paused"))
    train(paused, 0, CPU, stop_after=1)
    assert_same_bits(train(paused, 0, CPU), train(unbroken, 0, CPU))
