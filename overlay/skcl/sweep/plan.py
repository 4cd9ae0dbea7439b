"""From a study to its runs. Every mistake is caught here, before any of them starts."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

from skcl.data.dataset import Dataset, DataSpec
from skcl.data.loading import load_dataset
from skcl.data.outline import Outline, outline
from skcl.engines import engine
from skcl.errors import UserError, listing
from skcl.model.backbones.families import Backbone
from skcl.plan.experiment import Experiment
from skcl.plan.order import Order
from skcl.plan.preparation import prepare
from skcl.plan.request import Request
from skcl.plan.run_folders import check_folder, has_epochs
from skcl.plan.selection import find_method, reads
from skcl.runs.folder import RunFolder
from skcl.sweep.job import Job, damage
from skcl.sweep.overrides import Overrides, overridden
from skcl.sweep.study import Study

MAX_RUNS = 20_000


@dataclass(frozen=True)
class Entry:
    """A request, and the seeds on which to train it. What a grid has `varied` is always part of its name."""

    request: Request
    seeds: Sequence[int]
    varied: Collection[str] = ()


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
    """One run for each seed and each point of each block's grid."""
    if study.is_for_tuning:
        raise UserError(f"{study.name} has trials, trial_seeds, a metric or a [range], which are for `skcl tune`.")
    planner = Planner(study, out, overrides)
    blocks = planner.study.blocks
    planner.limit(sum(math.prod(map(len, (block.seeds, *block.axes, *block.grid.values()))) for block in blocks))
    entries = [
        Entry(
            replace(request, changes={**block.set, **dict(zip(block.grid, point, strict=True))}),
            block.seeds,
            block.grid,
        )
        for block in blocks
        for request in block.requests(out)
        for point in product(*block.grid.values())
    ]
    return planner.plan(planner.check(entries), stop_after, preview)


Checked = Sequence[tuple[Entry, Experiment]]


class Planner:
    """Turns a study's requests into jobs. It loads each data set once."""

    def __init__(self, study: Study, out: Path, overrides: Overrides | None = None) -> None:
        if out.exists() and not out.is_dir():
            raise UserError(f"{out} is a file, and --out takes a folder. Choose another.")
        self.out, self._load, self._outline = out, cache(load_dataset), cache(outline)
        self._backbones: dict[str, Backbone] = {}
        self.study = overridden(study, overrides or Overrides(), self._load_at_hand)

    def limit(self, runs: int) -> None:
        if runs > MAX_RUNS:
            raise UserError(
                f"{self.study.name} has {runs:,} runs, and the limit is {MAX_RUNS:,}. Thin it, or split it."
            )

    def check(self, entries: Sequence[Entry]) -> Checked:
        """Each request's experiment. CIFAR's is given an outline of the data, so that a mistake costs no download.

        A change goes to the variants that read it. One that none reads goes to all, which then refuse it.
        """
        with self.naming_keys():
            methods = [(find_method(entry.request)[1], entry.request.changes) for entry in entries]
            read = frozenset(key for method, changes in methods for key in changes if reads(method, key))
            checked = [
                (entry, self._sharing_weights(prepare(entry.request, self._load_at_hand, read, entry.varied)))
                for entry in entries
            ]
            if "shuffle_graph" in read and not any(experiment.graph for _, experiment in checked):
                raise UserError("None of its variants uses a graph, so shuffle_graph would change nothing.")
        return checked

    def plan(self, checked: Checked, stop_after: int | None = None, preview: bool = False) -> Plan:
        """A `preview` writes nothing, needs no upstream and no download, and makes every check that can do without."""
        plan = self._jobs(checked, stop_after, preview=True)
        if preview:
            return plan
        try:
            for name in {experiment.engine for _, experiment in checked}:
                engine(name).check_ready()
        except UserError as error:
            raise UserError(f"{error} Or add --engine native, which needs no upstream.") from error
        whole = [(entry, engine(one.engine).accept(self._with_images(one))) for entry, one in checked]
        plan = self._jobs(whole, stop_after, preview=False)
        try:
            self.out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"Cannot create {self.out}: {error.strerror}. Choose another --out.") from error
        return plan

    @contextmanager
    def naming_keys(self) -> Iterator[None]:
        """The messages of the checks beneath are written for the training commands."""
        try:
            yield
        except UserError as error:
            flag = re.search(r"--(recipe|name|image-size|backbone|epochs) ", str(error))
            hint = f" In a study file, the key for that is {flag[1].replace('-', '_')}." if flag else ""
            raise UserError(f"{self.study.name}: {error}{'' if self.study.shipped else hint}") from error

    def _load_at_hand(self, spec: DataSpec) -> Dataset:
        return self._outline(spec) or self._load(spec)

    def _sharing_weights(self, experiment: Experiment) -> Experiment:
        """A backbone in a folder is loaded for each request, and a study may have thousands of those."""
        backbone, baseline = experiment.backbone, experiment.baseline
        return replace(
            experiment,
            backbone=backbone and self._backbones.setdefault(repr(backbone.record), backbone),
            baseline=baseline and self._sharing_weights(baseline),
        )

    def _with_images(self, experiment: Experiment) -> Experiment:
        if not isinstance(experiment.dataset, Outline):
            return experiment
        baseline = experiment.baseline and self._with_images(experiment.baseline)
        return replace(experiment, dataset=self._load(experiment.dataset.spec), baseline=baseline)

    def _jobs(self, checked: Checked, stop_after: int | None, preview: bool) -> Plan:
        jobs: dict[RunFolder, Job] = {}
        notes: dict[str, None] = {}

        def add(experiment: Experiment, seed: int, last: int, needs: RunFolder | None = None) -> RunFolder:
            folder, order = experiment.folder(seed), Order.of(experiment, seed)
            if folder in jobs and (differences := jobs[folder].order.config.differences(order.config)):
                raise UserError(
                    f"Two runs of {self.study.name} differ in {listing(differences)}, but would share {folder.path}. "
                    'Put one in a [[runs]] block with a name = "..." of its own.'
                )
            if folder not in jobs and not damage(folder):
                (_check_without_downloads if preview else check_folder)(experiment, seed)
            if folder not in jobs or jobs[folder].last < last:
                jobs[folder] = Job(order, folder, last, needs, last < order.config.rows)
            return folder

        for entry, experiment in checked:
            notes |= dict.fromkeys(_describe(experiment.dataset))
            for seed in entry.seeds:
                baseline = experiment.baseline
                needs = add(baseline, seed, baseline.last_epoch()) if baseline else None
                add(experiment, seed, experiment.last_epoch(stop_after), needs)
        return Plan(self.study, self.out, tuple(jobs.values()), tuple(notes))


@contextmanager
def naming_its_runs() -> Iterator[None]:
    """For runs that the user cannot name, so that a folder's refusal does not advise it."""
    try:
        yield
    except UserError as error:
        raise UserError(str(error).replace("another --name or --out", "another --out")) from error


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
