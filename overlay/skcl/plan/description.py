"""What an experiment is about to do, in sentences."""

from collections.abc import Iterator, Sequence

import torch

from skcl.errors import listing
from skcl.plan.devices import describe_device
from skcl.plan.experiment import Experiment
from skcl.runs.config import EDITION
from skcl.scoring.shots import class_groups

_CLASSES_SHOWN = 200
_USE = {"random": "from random weights", "frozen": "frozen", "finetune": "fine-tuned"}


def introduction(experiment: Experiment, seeds: Sequence[int], device: torch.device) -> Iterator[str]:
    dataset, counts = experiment.dataset, experiment.dataset.class_counts
    length = "no steps" if experiment.method.kind.stepless else f"{experiment.epochs} epochs"
    yield (
        f"{experiment.name}, {length}, seeds {' '.join(map(str, seeds))}: "
        f"{experiment.engine} engine, {experiment.recipe} recipe, on {describe_device(device)}"
    )
    groups = ", ".join(f"{members.sum()} {name.title()}" for name, members in class_groups(counts).items())
    validation = "" if dataset.validation is None else f"{len(dataset.validation):,} validation and "
    yield (
        f"{dataset.name}: {len(counts)} classes ({groups}), {len(dataset.train):,} training images "
        f"({counts.max()} to {counts.min()} a class, imbalance {dataset.imbalance:.4g}), "
        f"{validation}{len(dataset.test):,} test images"
    )
    if dataset.family is None:
        by_size = sorted(zip(dataset.class_names, counts, strict=True), key=lambda pair: -pair[1])
        yield "Classes: " + listing((f"{name} {count:,}" for name, count in by_size), _CLASSES_SHOWN)
    yield from dataset.notes
    yield from (f"Warning: {warning}" for warning in dataset.warnings)
    if experiment.backbone:
        record = experiment.backbone.record
        yield f"Backbone: {record.source} at {record.input_size} pixels, {_USE[experiment.settings.backbone_weights]}"
        if device.type == "cuda" and experiment.settings.backbone_weights != "frozen" and record.family != "resnet32":
            yield (
                "On a GPU, torch sums the gradients of attention and of some resizing and pooling in no fixed order. "
                "If this backbone has those, a run that is repeated or resumed will not give the same bits."
            )
    if experiment.graph:
        yield f"Graph: {experiment.graph_source} ({experiment.graph.encoder})"
    if experiment.edition < EDITION:
        yield (
            "An earlier release began this variant's runs here, so they keep its defaults and its split of the images. "
            "For today's, write the runs to another folder."
        )
