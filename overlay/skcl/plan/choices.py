"""The part of a request that can be settled without data: its method, its recipe, and the user's changes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skcl.data.dataset import Dataset
from skcl.errors import UserError, listing, unknown
from skcl.methods.lookup import MethodCode, built_in, paper_method, users_method
from skcl.methods.variants import PAPER_METHODS, Variant, find_variant
from skcl.options import Options
from skcl.plan.request import Request
from skcl.recipes import ENGINES, RECIPES, recipe_settings
from skcl.settings import ABOUT, Settings

# The settings that an engine cannot change, with the value that it has.
FIXED: dict[str, dict[str, Any]] = {
    "official": {key: Settings.model_fields[key].default for key, about in ABOUT.items() if about.native_only}
    | {"compile": "false", "precision": "fp32"},
    "native": {"workers": 0},
}


@dataclass(frozen=True)
class Choice:
    """`layers` holds what the method, the variant and the engine change in the recipe, and `asked` what the user does.

    `early` is the result, but for the few settings that follow the data.
    """

    variant: Variant
    recipe: str
    method: MethodCode
    layers: dict[str, Any]
    asked: dict[str, Any]
    early: Settings
    options: Options
    workers: int | None
    epochs: int | None

    def standard(self, dataset: Dataset) -> Settings:
        """The variant's settings on these data, without the user's changes."""
        classes, images = len(dataset.class_names), len(dataset.train)
        return recipe_settings(self.recipe, dataset.family, classes, dataset.imbalance, images).changed(self.layers)


def choose(request: Request) -> Choice:
    recipe = request.recipe or ("frozen" if request.backbone else None)
    if request.backbone and request.engine == "official":
        raise UserError("The official engine trains only ResNet-32. `skcl train` takes --backbone.")
    variant, method = _find(request, recipe)
    recipe = recipe or variant.recipe
    own = method.kind.Options
    if strange := [key for key in request.changes if key not in ABOUT and key not in own.model_fields]:
        raise unknown("setting", strange[0], [*own.model_fields, *ABOUT])
    options = own().changed({key: value for key, value in request.changes.items() if key not in ABOUT})
    asked = {key: Settings.parse(key, value) for key, value in request.changes.items() if key in ABOUT}
    workers = asked.pop("workers", None) if request.engine == "native" else None
    fixed = FIXED[request.engine]
    if refused := [key for key in asked if key in fixed and asked[key] != fixed[key]]:
        raise UserError(f"The official engine cannot change {listing(refused)}. `skcl train` can.")

    at_home = variant.in_own_recipe if recipe == variant.recipe else {}
    layers = {**method.kind.defaults, **variant.changes, **at_home, **fixed}
    early = Settings().changed({**RECIPES[recipe].changes, **layers, **asked})
    if method.reference in PAPER_METHODS:
        # Whatever SKCL refuses is refused in its simpler forms too.
        if not early.needs_graph and (early.adaptive or early.edges != "all"):
            raise UserError("adaptive and edges have no graph to act on. Set graph_weight above 0, or train skcl.")
        method = built_in(paper_method(early))
    elif unread := [key for key in asked if not is_read(request, key)]:
        offered = f" Its own options are: {listing(own.model_fields)}." if own.model_fields else ""
        raise UserError(f"{variant.name} does not read {listing(unread)}, so that would change nothing.{offered}")
    _check_fit(variant.name, method, early)
    epochs = RECIPES[recipe].epochs if request.epochs is None else request.epochs
    if epochs is not None and epochs < 1:
        raise UserError(f"A run needs at least one epoch; got {epochs}.")
    return Choice(variant, recipe, method, layers, asked, early, options, workers, epochs)


def is_read(request: Request, key: str) -> bool:
    """Whether the request's method has that option, or reads that setting."""
    _, method = _find(request, request.recipe or ("frozen" if request.backbone else None))
    if key not in ABOUT:
        return key in method.kind.Options.model_fields
    if key == "shuffle_graph":
        return method.kind.needs_graph
    return method.reference in PAPER_METHODS or method.kind.reads is None or ABOUT[key].part in ("", *method.kind.reads)


def _find(request: Request, recipe: str | None) -> tuple[Variant, MethodCode]:
    if not (":" in request.variant or request.variant.endswith(".py")):
        variant = find_variant(request.variant, request.engine, recipe)
        return variant, built_in(variant.method)
    if request.engine not in ENGINES:
        raise unknown("engine", request.engine, ENGINES)
    if request.engine != "native":
        raise UserError("A method of your own needs the native engine: `skcl train`. Upstream takes only --extra-loss.")
    if recipe is not None and recipe not in RECIPES:
        raise unknown("recipe", recipe, RECIPES)
    method = users_method(request.variant)
    return Variant(method.kind.recipe, Path(method.reference).name, method.reference, "your own"), method


def _check_fit(name: str, method: MethodCode, settings: Settings) -> None:
    kind, frozen = method.kind, settings.backbone_weights == "frozen"
    if kind.needs_pixels and frozen:
        raise UserError(f"{name} cannot work on cached features: {kind.needs_pixels}. Use --recipe finetune.")
    if kind.stepless and not frozen:
        raise UserError(f"{name} takes no steps, so it cannot train a backbone. Use --recipe frozen.")
    if settings.shuffle_graph and not kind.needs_graph:
        raise UserError(f"{name} uses no graph, so there is none to shuffle.")
    if settings.extra_loss and not (len(kind.views) == 3 and {"projection", "prototypes"} <= set(kind.heads)):
        raise UserError(
            f"--extra-loss is given two contrastive views and prototypes, which {name} does not have. "
            "Add it to bcl, or write a method of your own: docs/own-idea.md."
        )
