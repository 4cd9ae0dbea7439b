"""Recipes and variants. A new variant is a row of `VARIANTS`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from skcl.errors import UserError, unknown
from skcl.settings import Settings

ENGINES = ("official", "native")

# What each recipe changes in the default settings.
RECIPES: dict[str, dict[str, Any]] = {
    "official": {},
    "own": {
        "learning_rate": 0.1,
        "schedule": "cosine",
        "cutout": 16,
        "prototype_norm": "layer",
        "logit_tau": 1.0,
        "subset_seed": 0,
        "cutmix_probability": 0.0,
        "member_sets": "level",
    },
}
# For 8×8 digits, which CIFAR's views destroy.
RECIPES["demo"] = RECIPES["own"] | {"views": "mild", "cutout": 0, "batch_size": 32, "compile": "false"}

# The logit-adjustment τ of upstream's script for each data set and imbalance.
UPSTREAM_TAU = {"cifar100": {100: 0.9, 50: 0.75, 10: 1.0}, "cifar10": {100: 0.85, 50: 0.81, 10: 1.0}}


@dataclass(frozen=True)
class Variant:
    """`changes` are to the recipe's settings."""

    recipe: str
    name: str
    meaning: str
    changes: Mapping[str, Any] = field(default_factory=dict)
    engines: tuple[str, ...] = ("native",)


_SKCL = {"coarse_head": True, "graph_weight": 1.0}
_CUTMIX = {"cutmix_probability": 0.5}
_JOINT = {"member_sets": "joint"}
_NO_COMPLEMENT = {"class_complement": False}
_ADAPTIVE = {"adaptive": True}
_FINE_ONLY = {"graph_weight": 1.0, "member_sets": "fine"}
_BY_FREQUENCY = {"neighbour_weights": "frequency"}
_SMOOTHING = {"smoothing": 0.1}

VARIANTS = (
    Variant("official", "concutmix", "the baseline", {}, ENGINES),
    Variant("official", "skcl_full", "+ coarse head and Eq. 1 on joint sets", _SKCL, ENGINES),
    Variant("official", "skcl_full05", "skcl_full at half the graph weight", _SKCL | {"graph_weight": 0.5}, ENGINES),
    Variant("official", "skcl_coarse", "+ coarse head only", {"coarse_head": True}, ENGINES),
    Variant("official", "skcl_fine", "+ Eq. 1 on fine sets only", _FINE_ONLY, ENGINES),
    Variant("official", "skcl_adapt", "skcl_full + adaptive graph", _SKCL | _ADAPTIVE, ENGINES),
    Variant("official", "skcl_ls", "+ graph label smoothing", _SMOOTHING, ENGINES),
    Variant("official", "skcl_all", "skcl_full + graph label smoothing", _SKCL | _SMOOTHING, ENGINES),
    Variant("official", "concutmix_linear", "the likely model of upstream's logs", {"classifier": "linear"}),
    Variant("own", "bcl", "the baseline"),
    Variant("own", "concutmix", "+ CutMix branch with label correction", _CUTMIX),
    Variant("own", "concutmix_g0", "concutmix without label correction", _CUTMIX | {"correction_scale": 0.0}),
    Variant("own", "skcl", "+ coarse head and Eq. 1 on per-level sets", _SKCL),
    Variant("own", "adapt", "skcl + adaptive graph", _SKCL | _ADAPTIVE),
    Variant("own", "cutmixcombo_nowt", "skcl + CutMix branch", _SKCL | _CUTMIX),
    Variant("own", "cutmixcombo", "cutmixcombo_nowt + frequency weights", _SKCL | _CUTMIX | _BY_FREQUENCY),
    Variant("own", "edges_all", "skcl keeping every fine edge", _SKCL),
    Variant("own", "edges_redundant", "skcl keeping the edges that BCL confuses", _SKCL | {"edges": "redundant"}),
    Variant("own", "edges_surprising", "skcl keeping the other edges", _SKCL | {"edges": "surprising"}),
    Variant("own", "edges_random", "skcl keeping as many as edges_surprising, at random", _SKCL | {"edges": "random"}),
    Variant("own", "pf_joint", "skcl with joint sets", _SKCL | _JOINT),
    Variant("own", "pf_nocc", "skcl without class-complement", _SKCL | _NO_COMPLEMENT),
    Variant("own", "pf_graph", "pf_joint without class-complement", _SKCL | _JOINT | _NO_COMPLEMENT),
    Variant("own", "pf_full", "pf_graph + CutMix branch", _SKCL | _JOINT | _NO_COMPLEMENT | _CUTMIX),
    Variant("demo", "bcl", "the baseline"),
    Variant("demo", "skcl", "+ coarse head and Eq. 1 on per-level sets", _SKCL),
)


def find_variant(name: str, engine: str, recipe: str | None = None) -> Variant:
    """The variant of that name. The recipe is needed where `own` and `official` both have one, and for `demo`."""
    if engine not in ENGINES:
        raise unknown("engine", engine, ENGINES)
    if recipe is not None and recipe not in RECIPES:
        raise unknown("recipe", recipe, RECIPES)
    offered = [
        row
        for row in VARIANTS
        if engine in row.engines and row.recipe in ((recipe,) if recipe else ("official", "own"))
    ]
    matches = [row for row in offered if row.name == name.lower()]
    if len(matches) > 1:
        raise UserError(
            f"Two recipes have '{name}'. Add " + " or ".join(f"--recipe {row.recipe}" for row in matches) + "."
        )
    if matches:
        return matches[0]
    if elsewhere := next((row for row in VARIANTS if row.name == name.lower()), None):
        raise UserError(
            f"'{name}' is not among the variants of the {recipe or engine} {'recipe' if recipe else 'engine'}. "
            f"Use `skcl train {elsewhere.name} --recipe {elsewhere.recipe}`."
        )
    raise unknown("variant", name, dict.fromkeys(row.name for row in offered))


def nearest_script(family: str | None, imbalance: float) -> tuple[str, int]:
    """The data set and imbalance of the upstream script that suits this data best."""
    known = family if family in UPSTREAM_TAU else "cifar100"
    return known, min(UPSTREAM_TAU[known], key=lambda ratio: abs(math.log(ratio / imbalance)))


def recipe_settings(recipe: str, family: str | None, classes: int, imbalance: float) -> Settings:
    """A recipe's settings for one data set."""
    # Upstream's K and ω are 3 and 2/255 for 10 classes, and 30 and 20/255 for 100. Others follow that line.
    fitted = {
        "correction_topk": max(1, round(0.3 * classes)),
        "correction_scale": classes / 5 / 255,
        "logit_tau": 1.0,
    }
    if family in UPSTREAM_TAU:
        fitted["logit_tau"] = UPSTREAM_TAU[family][nearest_script(family, imbalance)[1]]
    return Settings().changed(fitted | RECIPES[recipe])
