"""From a request to an experiment. Every mistake is caught here, once, before anything is trained."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from skcl.data.dataset import Dataset
from skcl.data.framing import Framing
from skcl.data.loading import built_in_source, load_dataset, resolve
from skcl.data.pictures import cores
from skcl.data.spec import DataSpec, check_spec
from skcl.errors import UserError
from skcl.graph.language import Graph
from skcl.graph.storage import find_graph, shipped_graph
from skcl.inference.backbones import choose_backbone, continued_backbone
from skcl.inference.networks import new_task
from skcl.methods.concutmix import ConCutMix
from skcl.methods.extra_loss import load_extra_loss
from skcl.methods.mistakes import running_user_code
from skcl.model.backbones.families import Backbone
from skcl.model.backbones.resnet32 import RESNET32
from skcl.plan.earlier_runs import earlier_runs, their_defaults
from skcl.plan.experiment import Experiment
from skcl.plan.naming import check_name, experiment_name, group_name
from skcl.plan.request import Request
from skcl.plan.selection import Selection, select
from skcl.recipes import RECIPES
from skcl.runs.config import EDITION
from skcl.runs.migration.data import continued

Load = Callable[[DataSpec], Dataset]

_MOST_WORKERS = 8
# How ImageNet's recipes frame a test image. A pretrained backbone brings a framing of its own.
_CENTRE_OF_256 = Framing("shorter", 224 / 256, "bilinear")


def prepare(
    request: Request, load: Load = load_dataset, tolerated: frozenset[str] = frozenset(), varied: Collection[str] = ()
) -> Experiment:
    """Check the request, and load its data, backbone and graph. A caching `load` shares data between requests.

    A study names the changes that other variants read as `tolerated`, and the keys of its grid as `varied`.
    """
    selection = select(request, tolerated)
    if selection.epochs is None:
        raise UserError(f"The {selection.recipe} recipe has no usual length. Add --epochs N.")
    check_name(request.name)
    spec, backbone, input_size = data_and_backbone(request, selection)

    group = group_name(request.engine, selection.recipe, backbone.record if backbone else None)
    earlier = earlier_runs(request, selection.variant.name, selection.epochs, group, resolve(spec))
    defaults = {"input_size": 0 if "input_size" in selection.asked else input_size} | their_defaults(earlier)
    backbone = continued_backbone(earlier[0], backbone) if earlier and backbone else backbone
    values = dict(selection.settings) | defaults | selection.asked
    spec = _framed_for(backbone, spec, bool(values["input_size"]), bool(values["whole_images"]))
    spec = replace(spec, rules=replace(spec.rules, allows_empty_classes=selection.method.kind.serves_empty_classes))
    spec = replace(spec, subset_seed=values["subset_seed"])
    dataset = load(continued(earlier[0].data, spec) if earlier else spec)

    edition = earlier[0].edition if earlier else EDITION
    experiment = _assemble(request, selection, dataset, backbone, defaults, varied, edition)
    if experiment.method.kind.needs_confusions(experiment.options):
        return replace(experiment, baseline=_baseline(request, experiment, input_size))
    return experiment


def data_and_backbone(
    request: Request, selection: Selection, download: bool = True
) -> tuple[DataSpec, Backbone | None, int]:
    """The data to load, the backbone, and the side to which images are resized in front of it.

    That side is 0 where images are loaded at the backbone's size. Without `download`, a model's name gives its
    architecture with random weights.
    """
    settings = selection.settings
    check_spec(spec := replace(request.data, subset_seed=settings.subset_seed))
    source = request.backbone or RECIPES[selection.recipe].backbone
    at_hand = download or source in (None, RESNET32.name) or Path(str(source)).expanduser().exists()
    pretrained = at_hand and settings.backbone_weights != "random"
    backbone = choose_backbone(source, pretrained, settings.input_size or spec.image_size)
    if backbone is None:
        return spec, None, 0
    # Images that come at a size of their own are resized in front of the backbone, and take less memory so.
    if built_in_source(spec) or (spec.arrays and 0 < (spec.arrays.side or 0) <= backbone.record.input_size):
        return replace(spec, image_size=None), backbone, backbone.record.input_size
    return replace(spec, image_size=spec.image_size or backbone.record.input_size), backbone, 0


def default_workers() -> int:
    return min(_MOST_WORKERS, cores())


def _framed_for(backbone: Backbone | None, spec: DataSpec, is_resized: bool, whole_images: bool) -> DataSpec:
    """Images that are resized in front of the backbone are cropped there, so loading only makes them square."""
    if backbone and backbone.fault:
        raise UserError(f"Cannot use the backbone '{backbone.record.source}': {backbone.fault}. Choose another model.")
    if framing := backbone.record.framing if backbone else None:
        framing = replace(framing, crop_share=1.0, filter="bicubic") if is_resized else framing
    elif whole_images and not (spec.arrays or built_in_source(spec)):
        framing = _CENTRE_OF_256
    return replace(spec, rules=replace(spec.rules, framing=framing)) if framing else spec


def _assemble(
    request: Request,
    selection: Selection,
    dataset: Dataset,
    backbone: Backbone | None,
    defaults: Mapping[str, Any],
    varied: Collection[str],
    edition: int,
) -> Experiment:
    """`defaults` replace the variant's own."""
    assert selection.epochs
    method, standard = selection.method, {**selection.standard(dataset), **defaults}
    settings, options = selection.resolve(standard | selection.asked)
    usual = {key: value for part in selection.resolve(standard) for key, value in part}
    changes = {key: value for key, value in sorted([*settings, *options]) if value != usual[key]}
    code = {"method_source": method.fingerprint} if method.fingerprint else {}
    if settings.extra_loss:
        code["extra_loss_source"] = load_extra_loss(settings.extra_loss).fingerprint
    if settings.subset_per_seed and not dataset.spec.is_cut:
        raise UserError("subset_per_seed=true has no cut to draw. Add --imbalance RATIO.")
    if settings.whole_images and settings.backbone_weights == "frozen":
        raise UserError("A frozen backbone's features are cached from centre squares. Add --set whole_images=false.")
    experiment = Experiment(
        engine=request.engine,
        recipe=selection.recipe,
        variant=selection.variant.name,
        name=experiment_name(selection.variant.name, request.name, changes, varied),
        epochs=selection.epochs,
        method=method,
        settings=settings,
        options=options,
        changes=tuple(changes),
        dataset=dataset,
        backbone=backbone,
        graph=_choose_graph(request.graph, selection.variant.name, method.kind.uses_graph(options), dataset),
        graph_source=request.graph or "shipped",
        code=code,
        out=request.out,
        workers=default_workers() if selection.workers is None else selection.workers,
        trials=request.trials,
        tuned=request.tuned,
        edition=edition,
    )
    with running_user_code(method.sources):
        method.kind.check(new_task(experiment.config(0), experiment.graph, options))
    return experiment


def _choose_graph(source: str | None, variant: str, needed: bool, dataset: Dataset) -> Graph | None:
    given = find_graph(source) if source else None
    if not needed:
        return None
    if given is None and dataset.family is None:
        raise UserError(
            f"{variant} needs a graph, and none ships for the classes of {dataset.name}. Describe them in "
            "a CSV file (name, superclass, description), run `skcl graph descriptions.csv --out graph.json`, and add "
            "--graph graph.json."
        )
    return (given or shipped_graph(str(dataset.family))).aligned(dataset.class_names)


def _baseline(request: Request, experiment: Experiment, input_size: int) -> Experiment:
    """The recipe's baseline, BCL for all but `official`, with the user's changes that do not concern the graph."""
    without_graph = {*type(experiment.settings).model_fields, *ConCutMix.Options.model_fields} - {"shuffle_graph"}
    changes = {key: value for key, value in request.changes.items() if key in without_graph}
    variant = "concutmix" if experiment.recipe == "official" else "bcl"
    # A name given to the changed variant would have been needed for its baseline too.
    name = f"{request.name}-{variant}" if request.name and changes.keys() & experiment.changes else None
    request = replace(request, variant=variant, recipe=experiment.recipe, changes=changes, name=name)
    request = replace(request, trials=0, tuned=())
    defaults = {"input_size": 0 if "input_size" in changes else input_size}
    dataset, backbone = experiment.dataset, experiment.backbone
    if experiment.edition < EDITION:
        group = group_name(request.engine, experiment.recipe, backbone.record if backbone else None)
        defaults |= their_defaults(earlier_runs(request, variant, experiment.epochs, group, dataset.spec))
    return _assemble(request, select(request), dataset, backbone, defaults, (), experiment.edition)
