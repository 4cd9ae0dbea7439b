"""A checked experiment: everything that its runs need. They differ by seed alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from skcl.data.dataset import Dataset
from skcl.data.longtail import draw_subset
from skcl.data.record import DataRecord
from skcl.errors import UserError
from skcl.graph.language import Graph
from skcl.methods.base import overrides
from skcl.methods.lookup import MethodCode
from skcl.model.backbones.families import Backbone
from skcl.options import Options
from skcl.plan.naming import group_name
from skcl.runs.config import EDITION, GraphRecord, RunConfig
from skcl.runs.folder import RunFolder
from skcl.settings import MAX_SEED, Settings


@dataclass(frozen=True, eq=False)
class Experiment:
    """The fields that a `RunConfig` has too mean the same here."""

    engine: str
    recipe: str
    variant: str
    name: str
    epochs: int
    method: MethodCode
    settings: Settings
    options: Options
    changes: tuple[str, ...]
    dataset: Dataset
    backbone: Backbone | None
    graph: Graph | None  # in the order of the data's classes
    graph_source: str
    code: Mapping[str, str]
    out: Path
    workers: int  # threads that load streamed images
    threads: int | None = None  # a new run's share of the machine, if it does not have it all
    trials: int = 0
    tuned: tuple[str, ...] = ()
    edition: int = EDITION
    checkpoint_seconds: float = 180  # between the checkpoints within a long epoch
    baseline: "Experiment | None" = None  # its run of the same seed must be finished first

    @property
    def keeps(self) -> Literal["validation", "last"]:
        """Seeds that are added to runs of an earlier release keep the same epoch as those do."""
        return "validation" if self.dataset.validation is not None and self.edition >= 3 else "last"

    def last_epoch(self, stop_after: int | None = None) -> int:
        """The epoch after which training ends or pauses."""
        if stop_after is not None and stop_after < 1:
            raise UserError(f"--stop-after must be 1 or more; got {stop_after}.")
        kind = self.method.kind
        end = 1 if kind.stepless else self.epochs + kind.extra_epochs(self.options)
        return min(end, stop_after or end)

    def folder(self, seed: int) -> RunFolder:
        group = group_name(self.engine, self.recipe, self.backbone.record if self.backbone else None)
        return RunFolder(Path(self.out, self.dataset.name, group, f"{self.name}@{self.epochs}", f"seed{seed}"))

    def dataset_for(self, seed: int) -> Dataset:
        return drawn_for(seed, self.dataset, self.settings)

    def config(self, seed: int) -> RunConfig:
        if not 0 <= seed <= MAX_SEED:
            raise UserError(f"A seed must be from 0 to {MAX_SEED}; got {seed}.")
        kind = self.method.kind
        return RunConfig(
            engine=self.engine,
            recipe=self.recipe,
            variant=self.variant,
            name=self.name,
            epochs=self.epochs,
            seed=seed,
            settings=self.settings,
            data=DataRecord.of(self.dataset_for(seed)),
            method=self.method.reference,
            options=self.options.model_dump(mode="json"),
            views=len(kind.views),
            heads=list(kind.heads),
            graph=GraphRecord(self.graph_source, self.graph.encoder, self.graph.fingerprint) if self.graph else None,
            backbone=self.backbone.record if self.backbone else None,
            changes=list(self.changes),
            code=dict(self.code),
            extra_epochs=kind.extra_epochs(self.options),
            stepless=kind.stepless,
            own_scores=overrides(kind, "scores") or overrides(kind, "build_network"),
            own_network=overrides(kind, "build_network"),
            keeps=self.keeps,
            trials=self.trials,
            tuned=list(self.tuned),
            edition=self.edition,
        )


def drawn_for(seed: int, dataset: Dataset, settings: Settings) -> Dataset:
    """One seed's data. They are the same for every seed, unless each draws its own cut."""
    if not settings.subset_per_seed:
        return dataset
    subset_seed = (settings.subset_seed + seed) % (MAX_SEED + 1)
    kept: np.ndarray = draw_subset(dataset.uncut.labels, dataset.class_counts, subset_seed)
    return replace(dataset, train=dataset.uncut.take(kept), spec=replace(dataset.spec, subset_seed=subset_seed))
