"""A checked experiment: everything that its runs need. They differ by seed alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from skcl.data.dataset import Dataset
from skcl.data.longtail import draw_subset
from skcl.data.record import DataRecord
from skcl.errors import UserError
from skcl.graph.language import Graph
from skcl.methods.base import overrides
from skcl.methods.lookup import MethodCode
from skcl.methods.variants import PAPER_METHODS
from skcl.model.backbones.families import Backbone
from skcl.options import Options
from skcl.plan.request import Request
from skcl.runs.config import GraphRecord, RunConfig
from skcl.runs.folder import RunFolder
from skcl.settings import MAX_SEED, Settings


@dataclass(frozen=True, eq=False)
class Experiment:
    """`graph` is in the order of the data's classes, and `backbone` is None for ResNet-32 from random weights.

    `baseline` is an experiment whose run of the same seed must be finished first. `workers` load streamed images.
    """

    request: Request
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
    graph: Graph | None
    code: Mapping[str, str]
    workers: int
    baseline: "Experiment | None" = None

    def last_epoch(self, stop_after: int | None = None) -> int:
        """The epoch after which training ends or pauses."""
        if stop_after is not None and stop_after < 1:
            raise UserError(f"--stop-after must be 1 or more; got {stop_after}.")
        kind = self.method.kind
        end = 1 if kind.stepless else self.epochs + kind.extra_epochs(self.options)
        return min(end, stop_after or end)

    def folder(self, seed: int) -> RunFolder:
        group = f"{self.request.engine}-{self.recipe}"
        if self.backbone:
            group += f"-{self.backbone.record.name}-{self.backbone.record.input_size}"
        return RunFolder(Path(self.request.out, self.dataset.name, group, f"{self.name}@{self.epochs}", f"seed{seed}"))

    def dataset_for(self, seed: int) -> Dataset:
        """The same for every seed, unless each draws its own cut."""
        dataset = self.dataset
        if not self.settings.subset_per_seed:
            return dataset
        subset_seed = (self.settings.subset_seed + seed) % (MAX_SEED + 1)
        kept: np.ndarray = draw_subset(dataset.uncut.labels, dataset.class_counts, subset_seed)
        return replace(dataset, train=dataset.uncut.take(kept), spec=replace(dataset.spec, subset_seed=subset_seed))

    def config(self, seed: int) -> RunConfig:
        if not 0 <= seed <= MAX_SEED:
            raise UserError(f"A seed must be from 0 to {MAX_SEED}; got {seed}.")
        graph, kind = None, self.method.kind
        if self.graph:
            graph = GraphRecord(self.request.graph or "shipped", self.graph.encoder, self.graph.fingerprint)
        return RunConfig(
            engine=self.request.engine,
            recipe=self.recipe,
            variant=self.variant,
            name=self.name,
            epochs=self.epochs,
            seed=seed,
            settings=self.settings,
            data=DataRecord.of(self.dataset_for(seed)),
            graph=graph,
            changes=list(self.changes),
            code=dict(self.code),
            method="" if self.method.reference in PAPER_METHODS else self.method.reference,
            options=self.options.model_dump(mode="json"),
            backbone=self.backbone.record if self.backbone else None,
            views=len(kind.views),
            heads=list(kind.heads),
            extra_epochs=kind.extra_epochs(self.options),
            stepless=kind.stepless,
            own_scores=overrides(kind, "scores"),
        )
