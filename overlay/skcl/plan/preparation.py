"""From a request to an experiment. Every mistake is caught here, once, before anything is trained."""

import contextlib
import glob
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from skcl.data.dataset import Dataset
from skcl.data.loading import built_in_source, load_dataset
from skcl.data.pictures import cores
from skcl.data.spec import DataSpec, check_spec
from skcl.errors import UserError
from skcl.graph.language import Graph
from skcl.graph.storage import find_graph, shipped_graph
from skcl.inference.backbones import choose_backbone
from skcl.inference.networks import new_task
from skcl.methods.extra_loss import load_extra_loss
from skcl.methods.mistakes import blaming
from skcl.model.backbones.families import Backbone
from skcl.model.backbones.resnet32 import RESNET32
from skcl.plan.choices import Choice, choose
from skcl.plan.experiment import Experiment
from skcl.plan.request import Request
from skcl.recipes import RECIPES
from skcl.runs.config import load_config
from skcl.runs.migration.data import continued
from skcl.settings import ABOUT, Settings, settings_of_kind

Load = Callable[[DataSpec], Dataset]

_NAME = re.compile(r"\w[\w.,+=-]{0,119}")
# These suit a run to the machine; the variant is still the same method.
_NOT_IN_NAMES = settings_of_kind("execution") | {"batch_size"}
_MOST_WORKERS = 8


def prepare(request: Request, load: Load = load_dataset) -> Experiment:
    """Check the request, and load its data, backbone and graph. A caching `load` shares data between requests."""
    choice = choose(request)
    if (epochs := choice.epochs) is None:
        raise UserError(f"The {choice.recipe} recipe has no usual length. Add --epochs N.")
    if request.name is not None and not _NAME.fullmatch(request.name):
        raise UserError(
            f"--name '{request.name}' cannot name a folder. Use up to 120 letters, digits and _ . , + = -, "
            "starting with a letter or digit."
        )
    code = {"method_source": choice.method.fingerprint} if choice.method.sources else {}
    if choice.early.extra_loss:
        code["extra_loss_source"] = load_extra_loss(choice.early.extra_loss).fingerprint

    spec, backbone, input_size = data_and_backbone(request, choice)
    dataset = load(_as_stored(spec, request, choice, epochs))
    standard = choice.standard(dataset).changed({"input_size": 0 if "input_size" in choice.asked else input_size})
    settings = standard.changed(choice.asked)
    usual = vars(standard) | vars(choice.method.kind.Options())
    values = vars(settings) | vars(choice.options)
    changes = {key: values[key] for key in sorted(values) if values[key] != usual[key]}
    experiment = Experiment(
        request=request,
        recipe=choice.recipe,
        variant=choice.variant.name,
        name=request.name or _changed_name(choice, changes),
        epochs=epochs,
        method=choice.method,
        settings=settings,
        options=choice.options,
        changes=tuple(changes),
        dataset=dataset,
        backbone=backbone,
        graph=_choose_graph(request, choice, dataset),
        code=code,
        workers=min(_MOST_WORKERS, cores()) if choice.workers is None else choice.workers,
    )
    if settings.subset_per_seed and not dataset.spec.is_cut:
        raise UserError("subset_per_seed=true has no cut to draw. Add --imbalance RATIO.")
    with blaming(choice.method.sources):
        choice.method.kind.check(new_task(experiment.config(0), experiment.graph, choice.options))
    return replace(experiment, baseline=_baseline(experiment)) if settings.edges != "all" else experiment


def data_and_backbone(request: Request, choice: Choice, download: bool = True) -> tuple[DataSpec, Backbone | None, int]:
    """With the side to which images are resized in front of the backbone, or 0 if they are loaded at its size.

    Without `download`, a model's name gives its architecture with random weights.
    """
    spec, settings = replace(request.data, subset_seed=choice.early.subset_seed), choice.early
    check_spec(spec)
    source = request.backbone or RECIPES[choice.recipe].backbone
    at_hand = download or source in (None, RESNET32.name) or Path(str(source)).expanduser().exists()
    pretrained = at_hand and settings.backbone_weights != "random"
    backbone = choose_backbone(source, pretrained, settings.input_size or spec.image_size)
    if backbone is None:
        return spec, None, 0
    if built_in_source(spec):
        return replace(spec, image_size=None), backbone, backbone.record.input_size
    return replace(spec, image_size=spec.image_size or backbone.record.input_size), backbone, 0


def _as_stored(spec: DataSpec, request: Request, choice: Choice, epochs: int) -> DataSpec:
    """A folder is read by the rules that the variant's stored runs on it began with."""
    name = glob.escape(request.name) if request.name else f"{glob.escape(choice.variant.name)}*"
    for group in request.out.glob(f"*/{request.engine}-{choice.recipe}/{name}@{epochs}"):
        with contextlib.suppress(UserError, StopIteration):
            stored = load_config(next(group.glob("seed*/config.json")))
            if (
                stored.variant == choice.variant.name
                and Path(stored.data.source).name == Path(spec.source).resolve().name
                and (as_stored := continued(stored.data, spec)) != spec
            ):
                return as_stored
    return spec


def _changed_name(choice: Choice, changes: Mapping[str, Any]) -> str:
    """`skcl_full+graph_weight=0.25`: a changed method never goes by its variant's bare name."""
    name = choice.variant.name.rpartition(":")[2]
    for key, value in changes.items():
        if key not in _NOT_IN_NAMES:
            name += f"+{key}={value_in_name(value)}"
    if not _NAME.fullmatch(name):
        raise UserError("That is too many changes to name the variant after. Name it with --name.")
    return name


def value_in_name(value: Any) -> str:
    return re.sub(r"[^\w.-]+", "-", f"{value:g}" if isinstance(value, float) else str(value).lower()).strip("-")


def _choose_graph(request: Request, choice: Choice, dataset: Dataset) -> Graph | None:
    given = find_graph(request.graph) if request.graph else None
    if not choice.method.kind.needs_graph:
        return None
    if given is None and dataset.family is None:
        raise UserError(
            f"{choice.variant.name} needs a graph, and none ships for the classes of {dataset.name}. Describe them in "
            "a CSV file (name, superclass, description), run `skcl graph descriptions.csv --out graph.json`, and add "
            "--graph graph.json."
        )
    return (given or shipped_graph(str(dataset.family))).aligned(dataset.class_names)


def _baseline(experiment: Experiment) -> Experiment:
    """The recipe's baseline, BCL for all but `official`, with the user's changes that do not concern the graph."""
    request, recipe = experiment.request, experiment.recipe
    changes = {
        key: value
        for key, value in request.changes.items()
        if key in Settings.model_fields and ABOUT[key].part != "skcl" and key != "shuffle_graph"
    }
    variant = "concutmix" if recipe == "official" else "bcl"
    # A name given to the changed variant would have been needed for its baseline too.
    name = f"{request.name}-{variant}" if request.name and changes.keys() & experiment.changes else None
    baseline = replace(request, variant=variant, recipe=recipe, changes=changes, name=name)
    return prepare(baseline, lambda _: experiment.dataset)
