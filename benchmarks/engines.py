"""Warm epochs of both engines on the same data: python benchmarks/engines.py --data FOLDER [--steps N]"""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from image_files import image_files
from timing import in_new_process, print_comparison, run_main, time_run

from skcl.data.spec import DataSpec
from skcl.engines import ready
from skcl.errors import UserError
from skcl.options import split_assignments
from skcl.plan.devices import choose_device
from skcl.plan.request import Request
from skcl.settings import ABOUT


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


def main(
    data: str = "cifar100-lt",
    variant: str = "skcl_full05",
    epochs: int = 3,
    steps: int | None = None,
    rounds: int = 1,
    device: str | None = None,
    engines: tuple[Literal["official", "native"], ...] = ("official", "native"),
    set: tuple[str, ...] = (),
):
    """Time the first epochs of a 300-epoch run.

    Args:
        data: A download, or a folder of images.
        variant: One of the official recipe's.
        epochs: Of each run. The first is cold, and does not count.
        steps: Cut each epoch to this many full batches, and the test set in proportion.
        rounds: Runs of each engine. They take turns, so that a machine's drift falls on both.
        device: The first GPU, if there is one.
        engines: Those to time.
        set: KEY=VALUE, for each engine that has the setting.
    """
    if epochs < 2 or rounds < 1:
        raise UserError("The first epoch is cold, so --epochs must be 2 or more, and --rounds 1 or more.")
    chosen, changes, share = choose_device(device), split_assignments(set), 1.0
    shared = {key: value for key, value in changes.items() if not (key in ABOUT and ABOUT[key].native_only)}
    timings = {engine: [] for engine in engines}
    with tempfile.TemporaryDirectory() as scratch:
        request = Request("", variant, 300, "official", DataSpec(data), out=Path(scratch))
        requests = {
            name: replace(request, engine=name, changes=changes if name == "native" else shared) for name in engines
        }
        experiment, *_ = [ready(request) for request in requests.values()]
        dataset, spec = experiment.dataset, request.data
        if steps is not None and steps * experiment.settings.batch_size < len(dataset.train):
            share = steps * experiment.settings.batch_size / len(dataset.train)
            spec = write_share(dataset, share, Path(scratch, "images"))
        for turn in range(rounds):
            for engine in engines[::-1] if turn % 2 else engines:
                request = replace(requests[engine], data=spec, out=Path(scratch, f"round{turn}"))
                timings[engine].append(in_new_process(time_run, request, chosen, epochs))
    print_comparison(timings, dataset, chosen, share)


if __name__ == "__main__":
    run_main(main)
