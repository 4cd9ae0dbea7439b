"""From a study to its runs. Every mistake is caught here, before any of them starts."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from skcl.data.dataset import Dataset, DataSpec
from skcl.data.loading import load_dataset
from skcl.data.outline import Outline, outline
from skcl.engines import engine
from skcl.errors import UserError, listing
from skcl.plan.experiment import Experiment
from skcl.plan.order import Order
from skcl.plan.preparation import Load, prepare
from skcl.plan.request import Request
from skcl.plan.run_folders import check_folder, has_epochs
from skcl.plan.selection import find_method, reads
from skcl.runs.config import RunConfig
from skcl.runs.folder import RunFolder
from skcl.sweep.job import Job, damage
from skcl.sweep.overrides import Overrides, overridden
from skcl.sweep.study import Block, Study

MAX_RUNS = 20_000


@dataclass(frozen=True)
class Plan:
    """A job comes after the one that it needs. `notes` describe the data."""

    study: Study
    out: Path
    jobs: tuple[Job, ...]
    notes: tuple[str, ...]


def plan_study(
    study: Study, overrides: Overrides, out: Path, stop_after: int | None = None, preview: bool = False
) -> Plan:
    """A `preview` writes no run, downloads no images, needs no upstream, and makes every check that can do without."""
    load = cache(load_dataset)

    @cache
    def load_at_hand(spec: DataSpec) -> Dataset:
        return outline(spec) or load(spec)

    study = overridden(study, overrides, load_at_hand)
    if (runs := sum(len(block.seeds) * math.prod(map(len, _axes(block))) for block in study.blocks)) > MAX_RUNS:
        raise UserError(f"{study.name} has {runs:,} runs, and the limit is {MAX_RUNS:,}. Thin its grid, or split it.")
    # Always first, so that a mistake costs no download.
    plan = _plan(study, out, stop_after, load_at_hand, preview=True)
    if preview:
        return plan
    try:
        for name in {block.engine for block in study.blocks}:
            engine(name).check_ready()
    except UserError as error:
        raise UserError(f"{error} Or add --engine native, which needs no upstream.") from error
    plan = _plan(study, out, stop_after, load, preview=False)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot create {out}: {error.strerror}. Choose another --out.") from error
    return plan


def _plan(study: Study, out: Path, stop_after: int | None, load: Load, preview: bool) -> Plan:
    jobs: dict[RunFolder, Job] = {}
    configs: dict[RunFolder, RunConfig] = {}
    notes: dict[str, None] = {}

    def add(experiment: Experiment, seed: int, last: int, needs: RunFolder | None = None) -> RunFolder:
        folder, config = experiment.folder(seed), (order := Order.of(experiment, seed)).config
        if differences := configs.setdefault(folder, config).differences(config):
            raise UserError(
                f"Two runs of {study.name} differ in {listing(differences)}, but would share {folder.path}. "
                'Put one in a [[runs]] block with a name = "..." of its own.'
            )
        if folder not in jobs and not damage(folder):
            (_check_without_downloads if preview else check_folder)(experiment, seed)
        if folder not in jobs or jobs[folder].last < last:
            jobs[folder] = Job(order, folder, last, needs, last < config.rows)
        return folder

    for block, experiment in _experiments(study, out, load):
        experiment = experiment if preview else engine(block.engine).accept(experiment)
        notes |= dict.fromkeys(_describe(experiment.dataset))
        for seed in block.seeds:
            baseline = experiment.baseline
            needs = add(baseline, seed, baseline.last_epoch()) if baseline else None
            add(experiment, seed, experiment.last_epoch(stop_after), needs)
    return Plan(study, out, tuple(jobs.values()), tuple(notes))


def _axes(block: Block) -> tuple[tuple[Any, ...], ...]:
    return block.data, block.imbalance, block.epochs, block.variants, *block.grid.values()


def _requests(block: Block, out: Path) -> Iterator[Request]:
    for data, imbalance, epochs, variant, *point in product(*_axes(block)):
        yield Request(
            engine=block.engine,
            variant=variant,
            epochs=epochs,
            recipe=block.recipe,
            data=block.spec(data, imbalance),
            backbone=block.backbone,
            graph=block.graph,
            changes={**block.set, **dict(zip(block.grid, point, strict=True))},
            name=block.name,
            out=out,
        )


def _experiments(study: Study, out: Path, load: Load) -> Iterator[tuple[Block, Experiment]]:
    """A change goes to the variants that read it. One that none reads goes to all, which then refuse it."""
    try:
        requests = [(block, request) for block in study.blocks for request in _requests(block, out)]
        methods = [(find_method(request)[1], request.changes) for _, request in requests]
        read = frozenset(key for method, changes in methods for key in changes if reads(method, key))
        for block, request in requests:
            yield block, prepare(request, load, tolerated=read, varied=block.grid)
    except UserError as error:
        # These messages are written for the training commands.
        as_key = None if study.shipped else re.search(r"--(recipe|name|image-size|backbone|epochs) ", str(error))
        hint = f" In a study file, --{as_key[1]} is the key {as_key[1].replace('-', '_')}." if as_key else ""
        raise UserError(f"{study.name}: {error}{hint}") from error


def _check_without_downloads(experiment: Experiment, seed: int) -> None:
    """`check_folder`, but for the parts of a run's identity that only CIFAR's pixels or upstream can tell."""
    folder = experiment.folder(seed)
    if has_epochs(folder):
        stored = folder.config()
        edits = {key: value for key, value in stored.code.items() if key == "upstream_edits"}
        experiment = replace(experiment, code={**experiment.code, **edits})
        if isinstance(experiment.dataset, Outline):
            experiment = replace(experiment, dataset=replace(experiment.dataset, fingerprint=stored.data.fingerprint))
    check_folder(experiment, seed)


def _describe(dataset: Dataset) -> Iterator[str]:
    yield (
        f"{dataset.name}: {len(dataset.class_names)} classes, {len(dataset.train):,} training images, "
        f"imbalance {dataset.imbalance:.4g}" + (f", from {dataset.spec.source}" if "/" in dataset.spec.source else "")
    )
    if dataset.family and dataset.spec.imbalance is None and dataset.imbalance == 1:
        yield f"{dataset.name} is balanced, and a folder is used as it is. --imbalance 100 cuts the long tail."
    yield from dataset.notes
    yield from (f"Warning: {warning}" for warning in dataset.warnings)
