"""Training an experiment's seeds on either engine, from the opening lines to the closing table."""

import os
from collections.abc import Sequence

import torch

from skcl.cli.console import duration, say
from skcl.cli.options import RunOptions
from skcl.cli.progress import ProgressDisplay
from skcl.cli.results import print_results
from skcl.engines import engine, epochs_to_train, train
from skcl.errors import listing
from skcl.output.text import printable
from skcl.plan.devices import choose_device, describe_device, unused_gpu
from skcl.plan.experiment import Experiment
from skcl.plan.run_folders import is_complete
from skcl.scoring.shots import class_groups

_CLASSES_SHOWN = 200


def train_seeds(experiment: Experiment, options: RunOptions, on_cpu: str = "") -> None:
    """`on_cpu` is said beside the estimate of the time on a CPU."""
    seeds, device = list(dict.fromkeys(options.seeds)), choose_device(options.device)
    last, left = experiment.last_epoch(options.stop_after), epochs_to_train(experiment, seeds, options.stop_after)
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and os.environ.get("RANK") != "0":
        # Of the processes that torchrun has started, only the first speaks.
        for seed in seeds:
            train(experiment, seed, device, options.stop_after)
        return

    _introduce(experiment, seeds, device)
    if device.type == "cpu" and left:
        if options.device is None and (cause := unused_gpu()):
            say(f"No GPU is used. {cause}")
        if seconds := engine(experiment.request.engine).epoch_seconds(experiment):
            say(
                f"On this CPU an epoch takes roughly {duration(seconds)}, so {left} to train take "
                f"{duration(seconds * left)}. Ctrl-C stops; the same command resumes."
            )
        if on_cpu:
            say(on_cpu)
    with ProgressDisplay(left) as display:
        for seed in seeds:
            if is_complete(experiment.folder(seed), last):
                state = "finished" if last == experiment.last_epoch() else f"already at epoch {last}"
                say(f"seed {seed}: {state}, skipped")
            else:
                train(experiment, seed, device, options.stop_after, display)
    print_results([experiment.folder(seed) for seed in seeds])


def _introduce(experiment: Experiment, seeds: Sequence[int], device: torch.device) -> None:
    dataset, counts = experiment.dataset, experiment.dataset.class_counts
    length = "no steps" if experiment.method.kind.stepless else f"{experiment.epochs} epochs"
    say(
        f"{experiment.name}, {length}, seeds {' '.join(map(str, seeds))}: "
        f"{experiment.request.engine} engine, {experiment.recipe} recipe, on {describe_device(device)}"
    )
    groups = ", ".join(f"{members.sum()} {name.title()}" for name, members in class_groups(counts).items())
    validation = "" if dataset.validation is None else f"{len(dataset.validation):,} validation and "
    say(
        f"{dataset.name}: {len(counts)} classes ({groups}), {len(dataset.train):,} training images "
        f"({counts.max()} to {counts.min()} a class, imbalance {dataset.imbalance:.4g}), "
        f"{validation}{len(dataset.test):,} test images"
    )
    if dataset.family is None:
        by_size = sorted(zip(dataset.class_names, counts, strict=True), key=lambda pair: -pair[1])
        say(printable("Classes: " + listing((f"{name} {count:,}" for name, count in by_size), _CLASSES_SHOWN)))
    for note in (*dataset.notes, *(f"Warning: {warning}" for warning in dataset.warnings)):
        say(printable(note))
    if experiment.backbone:
        record = experiment.backbone.record
        weights = {"random": "from random weights", "frozen": "frozen", "finetune": "fine-tuned"}
        say(f"Backbone: {record.source} at {record.input_size} pixels, {weights[experiment.settings.backbone_weights]}")
    if experiment.graph:
        say(f"Graph: {experiment.request.graph or 'shipped'} ({experiment.graph.encoder})")
