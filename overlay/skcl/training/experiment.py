"""From what the user asks for to everything that its runs need. Every mistake is caught here, before training."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skcl.data.dataset import Dataset, DataSpec
from skcl.data.loading import load_dataset
from skcl.errors import UserError, listing
from skcl.graph.language import Graph
from skcl.graph.storage import find_graph, shipped_graph
from skcl.recipes import RECIPES, VARIANTS, Variant, find_variant, recipe_settings
from skcl.runs.config import DataRecord, GraphRecord, RunConfig
from skcl.runs.folder import RunFolder
from skcl.settings import MAX_SEED, Settings, parse_setting
from skcl.training.extra_loss import load_extra_loss

# The settings that an engine cannot change, with the value that it has.
FIXED: dict[str, dict[str, Any]] = {
    "official": {
        "views": "cifar",
        "cutout": 0,
        "classifier": "cosine",
        "prototype_norm": "batch",
        "class_complement": True,
        "edges": "all",
        "compile": "false",
        "precision": "fp32",
    },
    "native": {"workers": 0},
}
_NAME = re.compile(r"\w[\w.,+=-]{0,119}")


@dataclass(frozen=True)
class Request:
    """One variant on one data set. `changes` are the user's, to the variant's settings."""

    engine: str
    variant: str
    epochs: int
    recipe: str | None = None
    data: str = "cifar100-lt"
    imbalance: float | None = None
    image_size: int | None = None
    graph: str | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)
    name: str | None = None
    out: Path = Path("runs")


@dataclass(frozen=True, eq=False)
class Experiment:
    """A resolved request. Its runs differ by seed alone. `graph` is in the order of the data's classes."""

    request: Request
    variant: Variant
    name: str
    settings: Settings
    changes: tuple[str, ...]
    dataset: Dataset
    graph: Graph | None
    code: Mapping[str, str]

    @property
    def epochs(self) -> int:
        return self.request.epochs

    def folder(self, seed: int) -> RunFolder:
        group = self.request.out / self.dataset.name / f"{self.request.engine}-{self.variant.recipe}"
        return RunFolder(group / f"{self.name}@{self.epochs}" / f"seed{seed}")

    def config(self, seed: int) -> RunConfig:
        if not 0 <= seed <= MAX_SEED:
            raise UserError(f"A seed must be from 0 to {MAX_SEED}; got {seed}.")
        graph = None
        if self.graph:
            graph = GraphRecord(self.request.graph or "shipped", self.graph.encoder, self.graph.fingerprint)
        return RunConfig(
            engine=self.request.engine,
            recipe=self.variant.recipe,
            variant=self.variant.name,
            name=self.name,
            epochs=self.epochs,
            seed=seed,
            settings=self.settings,
            data=DataRecord.of(self.dataset),
            graph=graph,
            changes=list(self.changes),
            code=dict(self.code),
        )


def prepare(request: Request, load: Callable[[DataSpec], Dataset] = load_dataset) -> Experiment:
    """Check the request and load its data and graph. Pass a caching `load` to share data between requests."""
    variant = find_variant(request.variant, request.engine, request.recipe)
    if request.epochs < 1:
        raise UserError(f"A run needs at least one epoch; got {request.epochs}.")
    asked = {key: parse_setting(key, value) for key, value in request.changes.items()}
    fixed = FIXED[request.engine]
    if refused := [key for key in asked if key in fixed and asked[key] != fixed[key]]:
        other = "`skcl train`" if request.engine == "official" else "run_official.sh"
        raise UserError(f"The {request.engine} engine cannot change {listing(refused)}. {other} can.")
    if request.name is not None and not _NAME.fullmatch(request.name):
        raise UserError(
            f"--name '{request.name}' cannot name a folder. Use up to 120 letters, digits and _ . , + = -, "
            "starting with a letter or digit."
        )
    code = {"extra_loss_source": load_extra_loss(asked["extra_loss"]).fingerprint} if asked.get("extra_loss") else {}

    subset_seed = Settings().changed({**RECIPES[variant.recipe], **variant.changes, **asked}).subset_seed
    dataset = load(DataSpec(request.data, request.imbalance, subset_seed, request.image_size))
    standard = recipe_settings(variant.recipe, dataset.family, len(dataset.class_names), dataset.imbalance)
    standard = standard.changed({**variant.changes, **fixed})
    settings = standard.changed(asked)
    _check_settings(settings, dataset)
    changes = tuple(sorted(key for key in asked if asked[key] != getattr(standard, key)))
    graph = _choose_graph(request, variant, settings, dataset)
    name = request.name or _changed_name(variant, settings, changes)
    return Experiment(request, variant, name, settings, changes, dataset, graph, code)


def _changed_name(variant: Variant, settings: Settings, changes: tuple[str, ...]) -> str:
    """`skcl_full+graph_weight=0.25`: a changed method never goes by its variant's bare name."""
    name = variant.name
    for key in changes:
        # These suit a run to the machine; the variant is still the same method.
        if key not in ("batch_size", "workers", "compile", "precision"):
            value = getattr(settings, key)
            text = f"{value:g}" if isinstance(value, float) else str(value).lower()
            name += f"+{key}=" + re.sub(r"[^\w.-]+", "-", text).strip("-")
    if not _NAME.fullmatch(name):
        raise UserError("That is too many changes to name the variant after. Name it with --name.")
    return name


def _check_settings(settings: Settings, dataset: Dataset) -> None:
    if settings.graph_weight > 0 and settings.member_sets != "fine" and not settings.coarse_head:
        raise UserError(
            f"member_sets={settings.member_sets} needs the coarse head's prototypes. "
            "Add --set coarse_head=true or --set member_sets=fine."
        )
    if settings.adaptive and not (settings.graph_weight > 0 or settings.smoothing > 0):
        raise UserError("adaptive=true has no graph to adapt. Set graph_weight or smoothing above 0.")
    if settings.edges != "all" and (settings.adaptive or settings.graph_weight == 0):
        raise UserError(
            f"edges={settings.edges} filters a fixed graph: it needs graph_weight above 0 and adaptive=false."
        )
    classes = len(dataset.class_names)
    if settings.correction_topk > classes:
        raise UserError(f"correction_topk is {settings.correction_topk}, but the data has only {classes} classes.")
    if settings.cutmix_probability > 0 and dataset.class_counts.max() == 1:
        raise UserError("Label correction is undefined when every class has one training image. Add images.")


def _choose_graph(request: Request, variant: Variant, settings: Settings, dataset: Dataset) -> Graph | None:
    given = find_graph(request.graph) if request.graph else None
    if not settings.needs_graph:
        return None
    if given is None and dataset.family is None:
        raise UserError(
            f"{variant.name} needs a graph, and none ships for the classes of {dataset.name}. Describe them in a CSV "
            "file (name, superclass, description), run `skcl graph descriptions.csv --out graph.json`, and add "
            "--graph graph.json."
        )
    graph = (given or shipped_graph(str(dataset.family))).aligned(dataset.class_names)
    if settings.coarse_head and len(graph.superclass_names) < 2:
        flat = next(row for row in VARIANTS if row.changes.get("member_sets") == "fine")
        raise UserError(
            f"{variant.name} has a coarse head, which needs two or more superclasses, and the graph has "
            f"{len(graph.superclass_names)}. Fill the superclass column of the descriptions, or train {flat.name}, "
            "which needs none."
        )
    return graph
