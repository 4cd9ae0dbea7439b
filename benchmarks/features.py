"""The frozen recipe's speed: python benchmarks/features.py FOLDER [--backbone B] [data options]"""

import os
import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import median
from unittest import mock

import torch
from timing import run_main
from tyro.conf import OmitArgPrefixes

from skcl.cli.data_options import DataOptions
from skcl.data.loading import load_dataset
from skcl.engines import ready, train
from skcl.model.pixels import images_at_once
from skcl.native.feature_cache import FeatureCache
from skcl.native.runtime import tuned_for
from skcl.plan.devices import choose_device, describe_device
from skcl.plan.listener import Listener
from skcl.plan.request import Request


def seconds(work, clock=time.perf_counter):
    began = clock()
    work()
    return clock() - began


def bare_loop(experiment, count, device):
    """The same model on ready-made tensors, with nothing read, augmented or stored."""
    side = experiment.backbone.record.input_size
    encoder, images = experiment.backbone.encoder.to(device), torch.randn(count, 3, side, side, device=device)

    @torch.inference_mode()
    def forward():
        for part in images.split(images_at_once(side, device)):
            encoder(part).cpu()

    return seconds(forward)


def into_empty_cache(experiment, split, views, device):
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, SKCL_CACHE=folder):
        parts = experiment.backbone, experiment.settings, experiment.dataset
        features = FeatureCache(*parts, device, False, experiment.workers, Listener()).features
        return seconds(lambda: features(split, views, "train"))


def main(
    folder: str,
    /,
    data: OmitArgPrefixes[DataOptions],
    backbone: str | None = None,
    images: int = 32,
    rounds: int = 3,
    device: str | None = None,
):
    """Time the features of `images` images beside a bare loop, and then `bcl` on the cached features of all."""
    with tuned_for(chosen := choose_device(device)), tempfile.TemporaryDirectory() as out:
        request = Request("native", "bcl", None, "frozen", data.spec(folder), backbone, out=Path(out))
        experiment = ready(request, load := cache(load_dataset))
        split, views = experiment.dataset.train, 1 + experiment.settings.cached_views
        split = split.take(list(range(min(images, len(split)))))
        record = experiment.backbone.record
        print(f"{record.name} at {record.input_size} pixels, on {describe_device(chosen)}, torch {torch.__version__}")
        bare_loop(experiment, len(split), chosen)
        pairs = [
            (into_empty_cache(experiment, split, views, chosen), bare_loop(experiment, views * len(split), chosen))
            for _ in range(rounds)
        ]
        rates = (views * len(split) / median(times) for times in zip(*pairs, strict=True))
        ratios = ", ".join(f"{ours / bare:.2f}" for ours, bare in pairs)
        print("Features: {:.1f} views a second, and a bare loop {:.1f}.".format(*rates), f"Times as long: {ratios}")

        # This fills the cache, and pays for the imports.
        train(ready(replace(request, epochs=1), load), 0, chosen)
        runs = [seconds(lambda s=seed: train(experiment, s, chosen), time.process_time) for seed in range(rounds)]
        print(f"bcl, {experiment.epochs} epochs on cached features: {', '.join(f'{x:.1f}' for x in runs)} CPU-seconds")


if __name__ == "__main__":
    run_main(main)
