"""Recipes: the optimiser, the schedule, the augmentation, and which weights train. A new one is a row of `RECIPES`."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

ENGINES = ("official", "native")


@dataclass(frozen=True)
class Recipe:
    """`changes` are to the default settings, and to the options of a method that has them.

    `epochs` and `backbone` are used where the user names none. `by_size` gives further changes, from the number of
    training images.
    """

    meaning: str
    changes: Mapping[str, Any]
    epochs: int | None = None
    backbone: str | None = None
    by_size: Callable[[int], Mapping[str, Any]] = lambda images: {}


_OWN = {
    "learning_rate": 0.1,
    "schedule": "cosine",
    "cutout": 16,
    "prototype_norm": "layer",
    "logit_tau": 1.0,
    "subset_seed": 0,
    "member_sets": "level",
}
_PHOTOS = _OWN | {"views": "photo", "cutout": 0}
_PRETRAINED = _PHOTOS | {"learning_rate": 0.08, "cosine_scale": 25, "warmup_epochs": 0}
_LARGE = _PHOTOS | {
    "warmup_epochs": 0,
    "views": "imagenet",
    "whole_images": True,
    "smallest_crop": 0.08,
    "blur_probability": 0.0,
    "projection_dim": 1024,
    "projection_hidden": 2048,
    "prototype_norm": "batch",
    "temperature": 0.07,
    "ce_weight": 1.0,
    "contrastive_weight": 0.35,
}

RECIPES = {
    "official": Recipe("ConCutMix's own", {}),
    "own": Recipe("the study's own framework", _OWN),
    "demo": Recipe(
        "for 8×8 digits, which CIFAR's views destroy",
        _OWN | {"views": "mild", "cutout": 0, "batch_size": 32, "compile": "false"},
    ),
    "classic": Recipe(
        "the baselines' own, as BagofTricks-LT has it",
        {
            "batch_size": 128,
            "learning_rate": 0.1,
            "nesterov": True,
            "weight_decay": 2e-4,
            "drop_divisor": 100,
            "subset_seed": 0,
            "views": "crop",
            "classifier": "linear",
            "logit_tau": 1.0,
        },
    ),
    "frozen": Recipe(
        "a small adapter and the heads, on a pretrained backbone's cached features",
        _PRETRAINED | {"backbone_weights": "frozen", "batch_size": 128, "clip_norm": 1, "compile": "false"},
        epochs=20,
        backbone="facebook/dinov2-small",
        # More images are more steps, and the adapter overfits unless each is smaller.
        by_size=lambda images: {"learning_rate": min(0.08, max(0.01, round(110 / images, 3)))},
    ),
    "finetune": Recipe(
        "a pretrained backbone, trained briefly at a lower rate",
        _PRETRAINED | {"backbone_weights": "finetune", "batch_size": 64, "backbone_rate": 0.025, "warmup_epochs": 1},
        epochs=10,
        backbone="resnet18",
    ),
    "large": Recipe("BCL's for ImageNet-LT, from random weights", _LARGE, epochs=90, backbone="resnet50"),
    "inaturalist": Recipe(
        "BCL's for iNaturalist 2018, from random weights",
        _LARGE | {"learning_rate": 0.2, "weight_decay": 1e-4},
        epochs=100,
        backbone="resnet50",
    ),
}

# The logit-adjustment τ of upstream's script for each data set and imbalance.
UPSTREAM_TAU = {"cifar100": {100: 0.9, 50: 0.75, 10: 1.0}, "cifar10": {100: 0.85, 50: 0.81, 10: 1.0}}


def nearest_script(family: str | None, imbalance: float) -> tuple[str, int]:
    """The data set and imbalance of the upstream script that suits this data best."""
    known = family if family in UPSTREAM_TAU else "cifar100"
    return known, min(UPSTREAM_TAU[known], key=lambda ratio: abs(math.log(ratio / imbalance)))


def recipe_for(recipe: str | None, backbone: str | None) -> str | None:
    """The recipe that was asked for, if any. A backbone with no recipe is left frozen."""
    return recipe or ("frozen" if backbone else None)


def recipe_values(recipe: str, family: str | None, imbalance: float, images: int = 1) -> dict[str, Any]:
    """A recipe's changes for one data set, which has this many training `images`."""
    tau = UPSTREAM_TAU[family][nearest_script(family, imbalance)[1]] if family in UPSTREAM_TAU else 1.0
    return {"logit_tau": tau, **RECIPES[recipe].changes, **RECIPES[recipe].by_size(images)}
