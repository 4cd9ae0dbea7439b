"""From a study to its runs. Every mistake is caught here, before any of them starts."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path

from skcl.data.dataset import Dataset, DataSpec
from skcl.data.loading import load_dataset
from skcl.errors import UserError, listing
from skcl.runs.config import RunConfig
from skcl.runs.folder import RunFolder
from skcl.sweep.job import Job
from skcl.sweep.outline import Outline, outline
from skcl.sweep.overrides import Overrides, overridden
from skcl.sweep.study import Block, Study
from skcl.training.experiment import Experiment, Request, prepare
from skcl.training.opening import check_folder, last_epoch

Load = Callable[[DataSpec], Dataset]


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
    """A `preview` writes and downloads nothing, needs no upstream, and makes every check that can do without them."""
    load = cache(load_dataset)

    @cache
    def load_at_hand(spec: DataSpec) -> Dataset:
        return outline(spec) or load(spec)

    study = overridden(study, overrides, load_at_hand)
    # Always first, so that a mistake costs no download.
    plan = _plan(study, out, stop_after, load_at_hand, preview=True)
    if preview:
        return plan
    if any(block.engine == "official" for block in study.blocks):
        _check_upstream()
    plan = _plan(study, out, stop_after, load, preview=False)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot create {out}: {error.strerror}. Choose another --out.") from error
    return plan


def ready_to_train(experiment: Experiment) -> Experiment:
    """With what its engine adds to the runs' identity."""
    if experiment.request.engine != "official":
        return experiment
    from skcl.official.launcher import with_upstream

    return with_upstream(experiment)


def _check_upstream() -> None:
    from skcl.official.launcher import project_dir
    from skcl.patchset.checkout import own_edits

    try:
        own_edits(project_dir())
    except UserError as error:
        raise UserError(f"{error} Or add --engine native, which needs no upstream.") from error


def _plan(study: Study, out: Path, stop_after: int | None, load: Load, preview: bool) -> Plan:
    jobs: dict[RunFolder, Job] = {}
    configs: dict[RunFolder, RunConfig] = {}
    notes: dict[str, None] = {}

    def add(experiment: Experiment, seed: int, last: int, needs: RunFolder | None = None) -> RunFolder:
        folder, config = experiment.folder(seed), experiment.config(seed)
        if differences := configs.setdefault(folder, config).differences(config):
            raise UserError(
                f"Two runs of {study.name} differ in {listing(differences)}, but would share {folder.path}. "
                'Put one in a [[runs]] block with a name = "..." of its own.'
            )
        if folder not in jobs:
            (_check_without_downloads if preview else check_folder)(experiment, seed)
        if folder not in jobs or jobs[folder].last < last:
            jobs[folder] = Job(experiment.request, seed, folder, last, needs)
        return folder

    for block in study.blocks:
        for experiment in _experiments(study, block, out, load):
            experiment = experiment if preview else ready_to_train(experiment)
            notes |= dict.fromkeys(_describe(experiment.dataset))
            baseline = _baseline(experiment)
            for seed in block.seeds:
                needs = add(baseline, seed, baseline.epochs) if baseline else None
                add(experiment, seed, last_epoch(experiment.epochs, stop_after), needs)
    return Plan(study, out, tuple(jobs.values()), tuple(notes))


def _experiments(study: Study, block: Block, out: Path, load: Load) -> Iterator[Experiment]:
    axes = (block.data, block.imbalance, block.epochs, block.variants, product(*block.grid.values()))
    for data, imbalance, epochs, variant, point in product(*axes):
        request = Request(
            engine=block.engine,
            variant=variant,
            epochs=epochs,
            recipe=block.recipe,
            data=data,
            imbalance=imbalance,
            image_size=block.image_size,
            graph=block.graph,
            changes={**block.set, **dict(zip(block.grid, point, strict=True))},
            name=block.name,
            out=out,
        )
        try:
            yield _named_after_grid(prepare(request, load), block, load)
        except UserError as error:
            # These messages are written for the training commands.
            as_key = None if study.shipped else re.search(r"--(recipe|name|image-size) ", str(error))
            hint = f" In a study file, --{as_key[1]} is the key {as_key[1].replace('-', '_')}." if as_key else ""
            raise UserError(f"{study.name}: {error}{hint}") from error


def _named_after_grid(experiment: Experiment, block: Block, load: Load) -> Experiment:
    """Each point of a grid needs a folder of its own, and names leave out some settings, such as the batch size."""
    unnamed = [key for key in experiment.changes if key in block.grid and f"+{key}=" not in experiment.name]
    if not unnamed:
        return experiment
    values = (re.sub(r"[^\w.]+", "-", str(getattr(experiment.settings, key)).lower()).strip("-") for key in unnamed)
    name = experiment.name + "".join(f"+{key}={value}" for key, value in zip(unnamed, values, strict=True))
    return prepare(replace(experiment.request, name=name), load)


def _baseline(experiment: Experiment) -> Experiment | None:
    # The import brings torch, which most listings can do without.
    if experiment.settings.edges == "all":
        return None
    from skcl.native.edges import baseline_of

    return baseline_of(experiment)


def _check_without_downloads(experiment: Experiment, seed: int) -> None:
    """`check_folder`, but for the parts of a run's identity that only CIFAR's pixels or upstream can tell."""
    folder = experiment.folder(seed)
    if folder.config_file.exists():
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
