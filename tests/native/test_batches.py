import numpy as np
import pytest
import torch

from skcl.data.dataset import Split
from skcl.native import batches as module
from skcl.native.batches import Batches
from skcl.settings import Settings

CPU = torch.device("cpu")
LABELS = np.repeat([0, 1, 2], [40, 8, 2])
NOISE = Split(np.random.default_rng(0).integers(256, size=(50, 8, 8, 3), dtype=np.uint8), LABELS)


def batches(split=NOISE, seed=0, **changes):
    return Batches(split, Settings(batch_size=8).changed(changes), seed, 10, CPU)


def images(source, epoch=0):
    return torch.cat([batch.images for batch in source.epoch(epoch)])


def test_an_epoch_holds_every_image_once_and_keeps_the_short_batch():
    epoch = list(batches().epoch(0))
    assert [len(batch.labels) for batch in epoch] == [8] * 6 + [2]
    assert epoch[-1].images.shape == (6, 3, 8, 8)
    assert torch.cat([batch.labels for batch in epoch]).bincount().tolist() == [40, 8, 2]


def test_batches_depend_on_seed_and_epoch_and_not_on_the_chunk(monkeypatch):
    first = images(batches())
    assert not torch.equal(first, images(batches(seed=1)))
    assert not torch.equal(first, images(batches(), epoch=1))
    monkeypatch.setitem(module.CHUNK_PIXELS, "cpu", 16 * 8 * 8)
    assert torch.equal(first, images(batches()))


def test_cutmix_touches_only_the_classifier_view_of_mixed_batches():
    pairs = list(zip(batches(cutmix_probability=0).epoch(0), batches().epoch(0), strict=True))
    assert {bool(mixed.pasted_share) for _, mixed in pairs} == {False, True}
    for plain, mixed in pairs:
        size = len(plain.labels)
        assert torch.equal(plain.labels, mixed.labels)
        assert torch.equal(plain.images[size:], mixed.images[size:])
        assert torch.equal(plain.images[:size], mixed.images[:size]) == (mixed.pasted_share == 0)


def test_views_and_pasted_areas_match_their_labels(monkeypatch):
    monkeypatch.setattr(Batches, "_program", lambda *arguments: [])
    flat = Split(np.broadcast_to(LABELS[:, None, None, None], (50, 8, 8, 3)).astype(np.uint8), LABELS)
    for batch in batches(flat, cutmix_probability=1).epoch(0):
        classifier, first, second = batch.images.float().mean(dim=(1, 2, 3)).chunk(3)
        assert first.tolist() == second.tolist() == batch.labels.tolist()
        torch.testing.assert_close(classifier, torch.lerp(first, batch.pasted_labels.float(), batch.pasted_share))


def test_label_correction_starts_after_half_the_run():
    assert [any(batch.correcting for batch in batches().epoch(epoch)) for epoch in (5, 6)] == [False, True]
    assert not any(batch.correcting for batch in batches(cutmix_probability=0).epoch(9))


def test_cutmix_frequencies():
    source = batches(Split(np.zeros((50, 32, 32, 3), np.uint8), LABELS))
    mixed, boxes, foregrounds = (
        np.concatenate(part) for part in zip(*map(source.draw_cutmix, range(3000)), strict=True)
    )
    assert mixed.mean() == pytest.approx(0.5, abs=0.015)
    assert np.bincount(foregrounds) / len(foregrounds) == pytest.approx(1 / 3 / np.bincount(LABELS)[LABELS], rel=0.12)

    # The exact mean area: a side is s with probability (2s + 1)/32², and each centre is equally likely.
    half, centre = np.arange(32)[:, None] // 2, np.arange(32)
    mean_extent = (np.minimum(centre + half, 32) - np.maximum(centre - half, 0)).mean(axis=1)
    expected = ((2 * np.arange(32) + 1) / 32**2 * mean_extent**2).sum()
    assert np.prod(boxes[:, 2:] - boxes[:, :2], axis=1).mean() == pytest.approx(expected, rel=0.02)
