from dataclasses import replace

import numpy as np
import pytest
import torch

from skcl.data.dataset import Split
from skcl.methods.concutmix import ConCutMix
from skcl.native import inputs
from skcl.native.batches import epoch_batches
from skcl.native.process_group import ProcessGroup
from tests.support.methods import task_of
from tests.support.training import CPU

LABELS = np.repeat([0, 1, 2], [40, 8, 2])
NOISE = Split(np.random.default_rng(0).integers(256, size=(50, 8, 8, 3), dtype=np.uint8), LABELS)


def concutmix(seed=0, size=8, **changes):
    task = task_of(ConCutMix, torch.tensor([40.0, 8, 2]), tuple("abc"), 64, 10, None, {"batch_size": 8} | changes)
    return ConCutMix(replace(task, seed=seed, image_size=size))


def batches(method, epoch=0, split=NOISE):
    method.begin_epoch(epoch, None)
    return map(
        method.mix, epoch_batches(method, inputs.ImageInputs(split, method.settings, CPU), epoch, CPU, ProcessGroup())
    )


def images(seed=0, epoch=0):
    return torch.cat([batch.inputs for batch in batches(concutmix(seed), epoch)])


def test_an_epoch_holds_every_image_once_and_keeps_the_short_batch():
    epoch = list(batches(concutmix()))
    assert [len(batch.labels) for batch in epoch] == [8] * 6 + [2]
    assert epoch[-1].inputs.shape == (6, 3, 8, 8)
    assert torch.cat([batch.labels for batch in epoch]).bincount().tolist() == [40, 8, 2]


def test_batches_depend_on_seed_and_epoch_and_not_on_the_chunk(monkeypatch):
    first = images()
    assert not torch.equal(first, images(seed=1))
    assert not torch.equal(first, images(epoch=1))
    monkeypatch.setitem(inputs.CHUNK_PIXELS, "cpu", 16 * 8 * 8)
    assert torch.equal(first, images())


def test_cutmix_touches_only_the_classifier_view_of_mixed_batches():
    pairs = list(zip(batches(concutmix(cutmix_probability=0)), batches(concutmix()), strict=True))
    assert {mixed.partner_inputs is None for _, mixed in pairs} == {False, True}
    for plain, mixed in pairs:
        size = len(plain.labels)
        assert torch.equal(plain.labels, mixed.labels)
        assert torch.equal(plain.inputs[size:], mixed.inputs[size:])
        if mixed.partner_inputs is None:
            assert torch.equal(plain.inputs, mixed.inputs) and torch.equal(plain.target, mixed.target)
    assert not all(torch.equal(plain.inputs, mixed.inputs) for plain, mixed in pairs)


def test_views_and_pasted_areas_match_their_labels(monkeypatch):
    monkeypatch.setattr(inputs.ImageInputs, "draw", lambda *arguments: [])
    flat = Split(np.broadcast_to(LABELS[:, None, None, None], (50, 8, 8, 3)).astype(np.uint8), LABELS)
    for batch in batches(concutmix(cutmix_probability=1), split=flat):
        classifier, first, second = batch.inputs.float().mean(dim=(1, 2, 3)).chunk(3)
        assert first.tolist() == second.tolist() == batch.labels.tolist()
        torch.testing.assert_close(classifier, batch.target @ torch.arange(3.0))


def test_label_correction_starts_after_half_the_run():
    method = concutmix()
    for epoch, expected in ((5, {(False, False), (True, False)}), (6, {(False, False), (True, True)})):
        seen = {(batch.partner_inputs is not None, bool(method.correction)) for batch in batches(method, epoch)}
        assert seen == expected


def test_cutmix_frequencies():
    method = concutmix(size=32)
    partners = method.partners(LABELS, np.zeros(8 * 30_000, int), np.random.default_rng(0))
    boxes, foregrounds = method.boxes, partners[partners >= 0]
    assert (partners >= 0).mean() == pytest.approx(0.5, abs=0.015)
    assert np.bincount(foregrounds) / len(foregrounds) == pytest.approx(1 / 3 / np.bincount(LABELS)[LABELS], rel=0.12)

    # The exact mean area: a side is s with probability (2s + 1)/32², and each centre is equally likely.
    half, centre = np.arange(32)[:, None] // 2, np.arange(32)
    mean_extent = (np.minimum(centre + half, 32) - np.maximum(centre - half, 0)).mean(axis=1)
    expected = ((2 * np.arange(32) + 1) / 32**2 * mean_extent**2).sum()
    assert np.prod(boxes[:, 2:] - boxes[:, :2], axis=1).mean() == pytest.approx(expected, rel=0.02)
