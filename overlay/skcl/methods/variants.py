"""Variants: named methods with their settings. A new one is a row of `VARIANTS`. Reading the table needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from skcl.errors import UserError, unknown
from skcl.recipes import ENGINES, RECIPES


@dataclass(frozen=True)
class Variant:
    """`method` is FILE:CLASS in this folder, or a user's. `changes` are to settings and options, in any recipe.

    `recipe` is the one that it takes unless another is asked for, and `in_own_recipe` applies to that one alone.
    """

    recipe: str
    name: str
    method: str
    meaning: str
    changes: Mapping[str, Any] = field(default_factory=dict)
    engines: tuple[str, ...] = ("native",)
    in_own_recipe: Mapping[str, Any] = field(default_factory=dict)


PAPER_METHOD = "paper:PaperVariant"
# What `skcl rescore --with` takes by name.
POSTHOC_METHODS = {"posthoc_la": "posthoc_la:PosthocLogitAdjustment", "tau_norm": "tau_norm:TauNorm"}

_GRAPH = {"coarse_head": True, "graph_weight": 1.0}
_CUTMIX = {"cutmix_probability": 0.5}
_JOINT = {"member_sets": "joint"}
_NO_COMPLEMENT = {"class_complement": False}


def _official(name: str, meaning: str, **changes: Any) -> Variant:
    return Variant("official", name, PAPER_METHOD, meaning, _GRAPH | _CUTMIX | _JOINT | changes, ENGINES)


def _own(name: str, meaning: str, **changes: Any) -> Variant:
    return Variant("own", name, PAPER_METHOD, meaning, _GRAPH | {"member_sets": "level"} | changes)


VARIANTS = (
    Variant("official", "concutmix", PAPER_METHOD, "the baseline", _CUTMIX, ENGINES),
    _official("skcl_full", "+ coarse head and Eq. 1 on joint sets"),
    _official("skcl_full05", "skcl_full at half the graph weight", graph_weight=0.5),
    _official("skcl_coarse", "+ coarse head only", graph_weight=0.0),
    _official("skcl_fine", "+ Eq. 1 on fine sets only", coarse_head=False, member_sets="fine"),
    _official("skcl_adapt", "skcl_full + adaptive graph", adaptive=True),
    _official("skcl_ls", "+ graph label smoothing", coarse_head=False, graph_weight=0.0, smoothing=0.1),
    _official("skcl_all", "skcl_full + graph label smoothing", smoothing=0.1),
    Variant(
        "official",
        "concutmix_linear",
        PAPER_METHOD,
        "the likely model of upstream's logs",
        _CUTMIX | {"classifier": "linear"},
    ),
    Variant("own", "bcl", PAPER_METHOD, "the baseline"),
    Variant("own", "concutmix", PAPER_METHOD, "+ CutMix branch with label correction", _CUTMIX),
    Variant(
        "own", "concutmix_g0", PAPER_METHOD, "concutmix without label correction", _CUTMIX | {"correction_scale": 0.0}
    ),
    _own("skcl", "+ coarse head and Eq. 1 on per-level sets"),
    _own("skcl_k0", "skcl with no neighbours: the control for the graph's edges", neighbours=0),
    _own("skcl_retrained", "skcl from other weights and batches: the noise of training again", retraining=1),
    _own("adapt", "skcl + adaptive graph", adaptive=True),
    _own("cutmixcombo_nowt", "skcl + CutMix branch", **_CUTMIX),
    _own("cutmixcombo", "cutmixcombo_nowt + frequency weights", **_CUTMIX, neighbour_weights="frequency"),
    _own("edges_all", "skcl keeping every fine edge"),
    _own("edges_redundant", "skcl keeping the edges that BCL confuses", edges="redundant"),
    _own("edges_surprising", "skcl keeping the other edges", edges="surprising"),
    _own("edges_random", "skcl keeping as many as edges_surprising, at random", edges="random"),
    _own("pf_joint", "skcl with joint sets", **_JOINT),
    _own("pf_nocc", "skcl without class-complement", **_NO_COMPLEMENT),
    _own("pf_graph", "pf_joint without class-complement", **_JOINT, **_NO_COMPLEMENT),
    _own("pf_full", "pf_graph + CutMix branch", **_JOINT, **_NO_COMPLEMENT, **_CUTMIX),
    Variant(
        "own",
        "proco",
        "proco:ProCo",
        "ProCo (Du et al. 2024)",
        in_own_recipe={
            "learning_rate": 0.3,
            "schedule": "step",
            "weight_decay": 2e-4,
            "drop_last": True,
            "smallest_crop": 0.08,
            "blur_probability": 0.0,
            "classifier": "linear",
        },
    ),
    Variant("classic", "ce", "ce:CrossEntropy", "plain cross-entropy"),
    Variant("classic", "focal", "focal:Focal", "sigmoid focal loss (Lin et al. 2017)"),
    Variant("classic", "cb", "cb:ClassBalanced", "weights by effective number (Cui et al. 2019)"),
    Variant("classic", "mixup", "mixup:Mixup", "mixup (Zhang et al. 2018)"),
    Variant("classic", "crt", "crt:ClassifierRetraining", "ce, then a new classifier (Kang et al. 2020)"),
    Variant("classic", "ldam_drw", "ldam_drw:LdamDrw", "margins, and late reweighting (Cao et al. 2019)"),
    Variant("classic", "la", "la:LogitAdjustment", "logit adjustment (Menon et al. 2021)"),
    Variant("classic", "sam", "sam:SharpnessAware", "la with sharpness-aware steps (Foret et al. 2021)"),
    Variant(
        "classic",
        "ride",
        "ride:Ride",
        "three experts on shared layers, without the router (Wang et al. 2021)",
        in_own_recipe={"weight_decay": 5e-4},
    ),
    Variant(
        "classic",
        "weight_balancing",
        "weight_balancing:WeightBalancing",
        "weight decay, then the classifier under MaxNorm (Alshammari et al. 2022)",
        in_own_recipe={
            "batch_size": 64,
            "learning_rate": 0.01,
            "nesterov": False,
            "schedule": "cosine",
            "warmup_epochs": 0,
            "weight_decay": 5e-3,
        },
    ),
    Variant(
        "finetune",
        "lift",
        "lift:Lift",
        "adapters in a frozen vision transformer (Shi et al. 2024)",
        in_own_recipe={
            "batch_size": 128,
            "learning_rate": 0.01,
            "warmup_epochs": 0,
            "smallest_crop": 0.08,
            "whole_images": True,
        },
    ),
    Variant("frozen", "lda", "lda:LDA", "the nearest class mean in whitened features"),
    Variant("frozen", "lda_counts", "lda_counts:LDACounts", "lda, corrected for the sizes of the classes"),
    Variant("frozen", "logistic", "logistic:Logistic", "class-balanced logistic regression"),
    Variant("frozen", "zero_shot", "zero_shot:ZeroShot", "the class whose text is nearest, with CLIP or SigLIP"),
    Variant("frozen", "text_prior", "text_prior:TextPrior", "lda_counts + each class's text"),
    Variant("frozen", "graph_prior", "graph_prior:GraphPrior", "lda whose rare classes borrow from related ones"),
    Variant("frozen", "graph_prior_counts", "graph_prior_counts:GraphPriorCounts", "lda_counts + graph_prior's means"),
)


def find_variant(name: str, engine: str, recipe: str | None = None) -> Variant:
    """The variant of that name. Any recipe may be asked for; `concutmix` needs one, since two have it as their own."""
    if engine not in ENGINES:
        raise unknown("engine", engine, ENGINES)
    if recipe is not None and recipe not in RECIPES:
        raise unknown("recipe", recipe, RECIPES)
    named = [row for row in VARIANTS if row.name == name.lower()]
    if not named:
        raise unknown("variant", name, dict.fromkeys(row.name for row in VARIANTS if engine in row.engines))
    matches = [row for row in named if engine in row.engines]
    if not matches or (engine == "official" and recipe not in (None, "official")):
        raise UserError(
            f"'{name}'{f' with the {recipe} recipe' if matches else ''} is not among the variants of the {engine} "
            f"engine. Use `skcl train {named[0].name} --recipe {recipe if matches else named[0].recipe}`."
        )
    if len(matches) > 1 and recipe is None:
        raise UserError(
            f"Two recipes have '{name}'. Add " + " or ".join(f"--recipe {row.recipe}" for row in matches) + "."
        )
    return next((row for row in matches if row.recipe == recipe), matches[0])
