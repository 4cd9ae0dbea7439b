"""Training an experiment's seeds on either engine, from the opening lines to the closing table."""

from collections.abc import Callable, Sequence

import torch

from skcl.analysis.output.text import printable
from skcl.cli.console import duration, say
from skcl.cli.options import RunOptions
from skcl.cli.progress import ProgressDisplay
from skcl.cli.results import print_results
from skcl.data.longtail import class_groups
from skcl.errors import UserError, listing
from skcl.runs.folder import RunFolder
from skcl.training.devices import choose_device, describe_device
from skcl.training.estimate import cpu_epoch_seconds
from skcl.training.experiment import Experiment
from skcl.training.listener import Listener
from skcl.training.opening import check_folder, is_complete, last_epoch, stored_epochs

_CLASSES_SHOWN = 200
Train = Callable[[Experiment, int, torch.device, int | None, Listener], RunFolder]


def train_seeds(experiment: Experiment, options: RunOptions, train: Train, baseline: Experiment | None = None) -> None:
    """`baseline` is an experiment that `train` finishes first, for each seed that it has work on."""
    seeds = list(dict.fromkeys(options.seeds))
    if not seeds:
        raise UserError("--seeds needs at least one number.")
    device = choose_device(options.device)
    last = last_epoch(experiment.epochs, options.stop_after)
    for seed in seeds:
        check_folder(experiment, seed)

    _introduce(experiment, seeds, device)
    left = {seed: max(0, last - stored_epochs(experiment.folder(seed))) for seed in seeds}
    epochs_to_train = sum(left.values())
    if baseline:
        epochs_to_train += sum(baseline.epochs - stored_epochs(baseline.folder(seed)) for seed in seeds if left[seed])
    if device.type == "cpu" and epochs_to_train:
        seconds = cpu_epoch_seconds(experiment)
        say(
            f"On this CPU an epoch takes roughly {duration(seconds)}, so {epochs_to_train} to train take "
            f"{duration(seconds * epochs_to_train)}. Ctrl-C stops; the same command resumes."
        )
    with ProgressDisplay(epochs_to_train) as display:
        for seed in seeds:
            if is_complete(experiment.folder(seed), last):
                state = "finished" if last == experiment.epochs else f"already at epoch {last}"
                say(f"seed {seed}: {state}, skipped")
            else:
                train(experiment, seed, device, options.stop_after, display)
    print_results(experiment, seeds)


def _introduce(experiment: Experiment, seeds: Sequence[int], device: torch.device) -> None:
    dataset, counts = experiment.dataset, experiment.dataset.class_counts
    say(
        f"{experiment.name}, {experiment.epochs} epochs, seeds {' '.join(map(str, seeds))}: "
        f"{experiment.request.engine} engine, {experiment.variant.recipe} recipe, on {describe_device(device)}"
    )
    groups = ", ".join(f"{members.sum()} {name.title()}" for name, members in class_groups(counts).items())
    say(
        f"{dataset.name}: {len(counts)} classes ({groups}), {len(dataset.train):,} training images "
        f"({counts.max()} to {counts.min()} a class, imbalance {dataset.imbalance:.4g}), "
        f"{len(dataset.test):,} test images"
    )
    if dataset.family is None:
        by_size = sorted(zip(dataset.class_names, counts, strict=True), key=lambda pair: -pair[1])
        say(printable("Classes: " + listing((f"{name} {count:,}" for name, count in by_size), _CLASSES_SHOWN)))
    for note in dataset.notes:
        say(printable(note))
    if experiment.graph:
        say(f"Graph: {experiment.request.graph or 'shipped'} ({experiment.graph.encoder})")
