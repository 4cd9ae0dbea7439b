"""The part of a request that can be settled without data: its method, its recipe, and the user's changes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skcl.data.dataset import Dataset
from skcl.errors import UserError, listing, unknown
from skcl.methods.lookup import MethodCode, built_in, check_can_train, is_users, users_method
from skcl.methods.variants import Variant, find_variant
from skcl.options import Options, joined
from skcl.plan.request import Request
from skcl.recipes import ENGINES, RECIPES, recipe_for, recipe_values
from skcl.settings import ABOUT, Settings

# What an engine cannot change, with the value that it has.
FIXED: dict[str, dict[str, Any]] = {
    "official": {key: Settings.model_fields[key].default for key, about in ABOUT.items() if about.native_only}
    | {"compile": "false", "precision": "fp32", "class_complement": True, "edges": "all"},
    "native": {"workers": 0},
}
# torch's own defaults.
_ADAMW = {"learning_rate": 1e-3, "weight_decay": 1e-2}


@dataclass(frozen=True)
class Selection:
    """A checked method and recipe.

    A value comes from the recipe, then from `built_in` (what the method, the variant and the engine change), and last
    from `asked` (what the user changes). `workers` load streamed images, and are no part of a run.
    """

    variant: Variant
    recipe: str
    method: MethodCode
    epochs: int | None
    built_in: dict[str, Any]
    asked: dict[str, Any]
    workers: int | None

    @property
    def settings(self) -> Settings:
        """As far as they are known without data. A few defaults follow the data, and `standard` has those."""
        return Settings.among({**RECIPES[self.recipe].changes, **self.built_in, **self.asked})

    def standard(self, dataset: Dataset) -> dict[str, Any]:
        """The variant's settings and options on these data, without the user's changes."""
        recipe = recipe_values(self.recipe, dataset.family, dataset.imbalance, len(dataset.train))
        return {**self.method.kind.defaults_for(len(dataset.class_names)), **recipe, **self.built_in}

    def resolve(self, values: Mapping[str, Any]) -> tuple[Settings, Options]:
        return Settings.among(values), self.method.kind.Options.among(values)


def select(request: Request, tolerated: frozenset[str] = frozenset()) -> Selection:
    """A change that the method does not read is refused, unless it is among the `tolerated`, which are dropped."""
    recipe = recipe_for(request.recipe, request.backbone)
    if request.backbone and request.engine == "official":
        raise UserError("The official engine trains only ResNet-32. `skcl train` takes --backbone.")
    variant, method = find_method(request)
    # A backbone with no recipe is left frozen, unless the method is made for training it.
    if recipe is None or (not request.recipe and method.kind.needs_pixels and variant.recipe == "finetune"):
        recipe = variant.recipe
    changes = {key: value for key, value in request.changes.items() if key not in tolerated or reads(method, key)}
    every = joined(Settings, method.kind.Options)
    asked = {key: every.parse(key, value) for key, value in changes.items() if key in every.model_fields}
    if unread := [key for key in changes if not reads(method, key)]:
        raise _not_read(variant.name, method, unread)
    workers = asked.pop("workers", None) if request.engine == "native" else None
    fixed = FIXED[request.engine]
    if refused := [key for key in asked if key in fixed and asked[key] != fixed[key]]:
        raise UserError(f"The official engine cannot change {listing(refused)}. `skcl train` can.")
    epochs = RECIPES[recipe].epochs if request.epochs is None else request.epochs
    if epochs is not None and epochs < 1:
        raise UserError(f"A run needs at least one epoch; got {epochs}.")
    at_home = variant.in_own_recipe if recipe == variant.recipe else {}
    layers = {**method.kind.defaults, **variant.changes, **at_home, **fixed}
    # The recipes' rates are for SGD, and would ruin a run of AdamW. A method that names it may have its own.
    if (layers | asked).get("optimizer") == "adamw":
        layers = _ADAMW | layers if layers.get("optimizer") == "adamw" else layers | _ADAMW
    # Whether one of the paper's variants has a graph follows from its options, which `reads` does not know.
    if "shuffle_graph" in tolerated and not method.kind.uses_graph(method.kind.Options.among(layers | asked)):
        asked.pop("shuffle_graph", None)
    selection = Selection(variant, recipe, method, epochs, layers, asked, workers)
    _check_fit(selection)
    return selection


def find_method(request: Request) -> tuple[Variant, MethodCode]:
    recipe = recipe_for(request.recipe, request.backbone)
    if isinstance(request.variant, str) and not is_users(request.variant):
        variant = find_variant(request.variant, request.engine, recipe)
        return variant, built_in(variant.method)
    if request.engine not in ENGINES:
        raise unknown("engine", request.engine, ENGINES)
    if request.engine != "native":
        raise UserError("A method of your own needs the native engine: `skcl train`. Upstream takes only --extra-loss.")
    if recipe is not None and recipe not in RECIPES:
        raise unknown("recipe", recipe, RECIPES)
    method = users_method(request.variant)
    check_can_train(method)
    return Variant(method.kind.recipe, Path(method.reference).name, method.reference, "your own"), method


def reads(method: MethodCode, key: str) -> bool:
    """Whether the method has that option, or a run of it reads that setting."""
    if key not in ABOUT:
        return key in method.kind.Options.model_fields
    if key == "shuffle_graph":
        return method.kind.needs_graph
    return not ABOUT[key].optional or method.kind.reads is None or key in method.kind.reads


def _not_read(name: str, method: MethodCode, keys: list[str]) -> UserError:
    own = method.kind.Options.model_fields
    papers = built_in("skcl:SKCL").kind.Options.model_fields
    if strange := [key for key in keys if key not in ABOUT and key not in papers]:
        return unknown("setting", strange[0], [*own, *ABOUT])
    offered = f" Its own options are: {listing(own)}." if own else ""
    return UserError(f"{name} does not read {listing(keys)}, so that would change nothing.{offered}")


def _check_fit(selection: Selection) -> None:
    name, kind, settings = selection.variant.name, selection.method.kind, selection.settings
    frozen = settings.backbone_weights == "frozen"
    if kind.needs_pixels and frozen:
        raise UserError(f"{name} cannot work on cached features: {kind.needs_pixels}. Use --recipe finetune.")
    if kind.stepless and not frozen:
        raise UserError(f"{name} takes no steps, so it cannot train a backbone. Use --recipe frozen.")
    if settings.shuffle_graph and not kind.uses_graph(kind.Options.among(selection.built_in | selection.asked)):
        raise UserError(f"{name} uses no graph, so there is none to shuffle.")
    if settings.extra_loss and not (len(kind.views) == 3 and {"projection", "prototypes"} <= set(kind.heads)):
        raise UserError(
            f"--extra-loss is given two contrastive views and prototypes, which {name} does not have. "
            "Add it to bcl, or write a method of your own: docs/own-idea.md."
        )
