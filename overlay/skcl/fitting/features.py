"""The images of a fit and their features, with what those cost said before it is spent."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import torch
from torch import Tensor

from skcl.data.dataset import Dataset
from skcl.data.layout import find_layout
from skcl.data.loading import built_in_source, load_dataset, resolve
from skcl.data.spec import DataSpec
from skcl.errors import UserError
from skcl.fitting.cross_validation import scorable_rows
from skcl.fitting.downloads import download_notice
from skcl.native.feature_cache import FeatureCache
from skcl.native.forecast import forward_seconds
from skcl.native.runtime import tuned_for
from skcl.output.text import counted, duration
from skcl.plan.experiment import Experiment
from skcl.plan.listener import Listener
from skcl.plan.preparation import prepare
from skcl.plan.request import Request


@dataclass(frozen=True, eq=False)
class Encoded:
    """One backbone's `features` [N, F] for each split of the experiment's data that has images."""

    experiment: Experiment
    features: dict[str, Tensor]


def encode_images(spec: DataSpec, backbones: Sequence[str], device: torch.device, listener: Listener) -> list[Encoded]:
    """Nothing is held out, but for the splits that the data have themselves."""
    if not (spec.arrays or built_in_source(spec)):
        # A mistake in the folders should not cost a download.
        find_layout(resolve(spec))
    for backbone in backbones:
        if notice := download_notice(backbone):
            listener.note(notice)
    load = cache(partial(load_dataset, needs_test=False))
    # No run is written, and none that is stored has a say.
    request = partial(Request, "native", "lda_counts", None, data=spec, out=Path(os.devnull))
    experiments = [prepare(request(backbone=name), load) for name in backbones]
    dataset = experiments[0].dataset
    for line in (*dataset.notes, *(f"Warning: {warning}" for warning in data_warnings(dataset))):
        listener.note(line)
    _check_can_be_scored(dataset)
    with tuned_for(device):
        caches = [_cache_with_its_cost(experiment, device, listener) for experiment in experiments]
        listener.planned(0, 1, on_cpu=False)
        return [
            Encoded(
                one, {role: its.features(split, 1, role)[:, 0] for role, split in one.dataset.splits.items() if split}
            )
            for one, its in zip(experiments, caches, strict=True)
        ]


def data_warnings(dataset: Dataset) -> list[str]:
    """Without those about the halves of the test set, which a fit does not use."""
    halves = {str(overlap) for overlap in dataset.overlaps if overlap.split == "half_a"}
    return [warning for warning in dataset.warnings if warning not in halves]


def _check_can_be_scored(dataset: Dataset) -> None:
    train = dataset.train
    if len(set(train.labels[scorable_rows(train.labels, train.groups)].tolist())) < 2:
        apart = "" if train.groups is None else ", which are no copies and belong to different groups"
        raise UserError(
            f"No model can be tested on these {len(train):,} images. At least two classes need two images each{apart}. "
            "Add images."
        )


def _cache_with_its_cost(experiment: Experiment, device: torch.device, listener: Listener) -> FeatureCache:
    backbone, dataset = experiment.backbone, experiment.dataset
    assert backbone
    found = FeatureCache(
        backbone, experiment.settings, dataset, device, False, experiment.workers, listener.of_one_run()
    )
    images, missing = (sum(map(count, dataset.splits.values())) for count in (len, found.missing))
    cost = f"{missing:,} to compute" if missing else "all in the cache"
    if missing and device.type == "cpu":
        seconds = missing * forward_seconds(backbone.encoder, backbone.record.input_size, bf16=False)
        cost += f", which takes roughly {duration(max(1, seconds))} on this CPU. They are kept for the next time"
    listener.note(f"Features of {counted(images, 'image')} by {backbone.record.source}: {cost}.")
    return found
