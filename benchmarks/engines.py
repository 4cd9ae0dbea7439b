"""Epochs an hour of both engines, over several seeds: python benchmarks/engines.py --data FOLDER [--steps N]"""

import tempfile
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import median
from typing import Literal, get_args
from unittest import mock

import numpy as np
import torch
from image_files import image_files
from timing import epoch_flops, in_new_process, matmul_rate, peak_gb, run_main

from skcl import train
from skcl.data.spec import DataSpec
from skcl.engines import ready
from skcl.errors import UserError
from skcl.native.modes import choose_mode
from skcl.options import split_assignments
from skcl.plan.devices import choose_device, describe_device
from skcl.plan.listener import Listener
from skcl.plan.request import Request
from skcl.plan.selection import FIXED

Way = Literal["official", "official-together", "native", "native-in-turn"]


def sample(split, count):
    """`count` images at random, among them one of each class."""
    order = np.random.default_rng(0).permutation(len(split))
    firsts = order[np.unique(split.labels[order], return_index=True)[1]]
    if count < len(firsts):
        raise UserError(
            f"That part of an epoch has {count} images of a split, for {len(firsts)} classes. Raise --steps."
        )
    return split.take(np.sort([*firsts, *order[~np.isin(order, firsts)][: count - len(firsts)]]))


def write_share(dataset, share, folder):
    """Of the test images too, so that evaluation keeps its part of an epoch."""
    splits = {role: sample(split, round(share * len(split))) for role, split in dataset.splits.items()}
    for name, content in image_files(splits, dataset.class_names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return DataSpec(str(folder))


class Stopwatch(Listener):
    """It gathers the length of every epoch but each run's first, which is cold."""

    def __init__(self, warm):
        self.warm, self.latest = warm, None

    def planned(self, epochs, at_once, on_cpu):
        self.at_once = at_once

    def of_one_run(self):
        return Stopwatch(self.warm)

    def epoch(self, metrics):
        before, self.latest = self.latest, time.perf_counter()
        self.warm += [self.latest - before] if before else []


def time_seeds(way, is_cut, variant, data, **arguments):
    engine, _, sharing = way.partition("-")
    at_once = {"together": len(arguments["seeds"]), "in-turn": 1}.get(sharing)
    if engine == "official":
        arguments["set"] = {key: value for key, value in arguments["set"].items() if key not in FIXED[engine]}
    stopwatch = Stopwatch([])
    # A cut epoch stands for a whole one, so it is not to count as a run of a few seconds.
    with mock.patch("skcl.plan.sharing._SHORT_RUN", 0) if is_cut else nullcontext():
        runs = train(
            variant, data, engine=engine, recipe="official", runs_per_device=at_once, progress=stopwatch, **arguments
        )
    last = runs[0].history[-1]
    return stopwatch.warm, stopwatch.at_once, last["threads"], last["mode"], peak_gb()


def main(
    data: str = "cifar100-lt",
    variant: str = "skcl_full05",
    epochs: int = 3,
    steps: int | None = None,
    seeds: int = 3,
    device: str | None = None,
    ways: tuple[Way, ...] = get_args(Way),
    set: tuple[str, ...] = (),
):
    """Time the first epochs of 300-epoch runs, with augmentation, evaluation and the checkpoint.

    Args:
        data: A download, or a folder of images.
        variant: One of the official recipe's.
        epochs: Of each run. The first is cold, and does not count.
        steps: Cut each epoch to this many full batches, and the test set in proportion.
        seeds: How many runs each way trains.
        device: The first GPU, if there is one.
        ways: Each engine with its defaults, the official one with all seeds together, and the native one seed by seed.
        set: KEY=VALUE, for each engine that has the setting.
    """
    if epochs < 2:
        raise UserError("The first epoch is cold, so --epochs must be 2 or more.")
    chosen, changes, share, rates = choose_device(device), split_assignments(set), 1.0, {}
    experiment = ready(Request("native", variant, 300, "official", DataSpec(data), changes=changes))
    dataset, spec = experiment.dataset, DataSpec(data)
    print(f"{dataset.name}, {len(dataset.train):,} images, on {describe_device(chosen)}, torch {torch.__version__}")
    flops, rate = epoch_flops(dataset), matmul_rate(chosen, choose_mode(experiment.settings, chosen).bf16)
    print(f"floor: {flops / 1e12:.3g} TFLOP an epoch at {rate / 1e9:,.0f} GFLOP/s is {3600 * rate / flops:.1f} an hour")
    with tempfile.TemporaryDirectory() as scratch:
        if steps is not None and steps * experiment.settings.batch_size < len(dataset.train):
            share = steps * experiment.settings.batch_size / len(dataset.train)
            spec = write_share(dataset, share, Path(scratch, "images"))
            print(f"Each epoch has {share:.1%} of the images. Its time is scaled to the whole, fixed costs included.")
        for way in ways:
            options = {"epochs": 300, "stop_after": epochs, "seeds": range(seeds), "device": chosen, "set": changes}
            timed = partial(time_seeds, way, share < 1, variant, spec, out=Path(scratch, way), **options)
            warm, at_once, threads, mode, peak = in_new_process(timed)
            rates[way] = 3600 * at_once * share / median(warm)
            print(
                f"{way} ({mode}; {at_once} at once, threads each: {threads}): {rates[way]:.1f} epochs an hour. "
                f"{len(warm)} warm epochs took {min(warm):.4g} to {max(warm):.4g} s; largest process {peak:.1f} GB",
                flush=True,
            )
    for way in sorted(rates.keys() & {"official", "official-together"}) if "native" in rates else ():
        print(f"native is {rates['native'] / rates[way]:.2f} times as fast as {way}")


if __name__ == "__main__":
    run_main(main)
