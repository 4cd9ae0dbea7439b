"""Finding the runs that a request goes on with, or adds seeds to. They keep the defaults that they began with."""

import contextlib
import glob
from pathlib import Path
from typing import Any

from skcl.data.spec import DataSpec
from skcl.errors import UserError
from skcl.plan.request import Request
from skcl.runs.config import EDITION, RunConfig, load_config

# The defaults that have changed since release 0.2.0, by recipe and variant. None is any. A run that changed one of
# them does not store what it was, and yet is named after its difference from that.
_DEFAULTS_THEN: dict[tuple[str | None, str | None], dict[str, Any]] = {
    ("classic", None): {"subset_seed": 10},
    ("large", None): {
        "views": "photo",
        "projection_dim": 128,
        "prototype_norm": "layer",
        "ce_weight": 2.0,
        "contrastive_weight": 0.6,
    },
    ("own", "proco"): {"schedule": "cosine"},
    (None, "crt"): {"retraining_epochs": 20},
}


def earlier_runs(request: Request, variant: str, epochs: int, group: str, spec: DataSpec) -> list[RunConfig]:
    """One run of each form of this variant on these data, if an earlier release began it. `spec` is resolved."""
    name = glob.escape(request.name or variant.rpartition(":")[2])
    found = []
    for folder in sorted(request.out.glob(f"*/{glob.escape(group)}/{name}*@{epochs}")):
        with contextlib.suppress(UserError, StopIteration):
            stored = load_config(next(folder.glob("seed*/config.json")))
            same_name = request.name in (None, stored.name.partition("+")[0], stored.name)
            if stored.edition < EDITION and stored.variant == variant and same_name and _same_data(stored, spec):
                found.append(stored)
    return found


def their_defaults(runs: list[RunConfig]) -> dict[str, Any]:
    """The settings and options that these runs had, or would have had without the user's changes."""
    then: dict[str, Any] = {}
    for (recipe, variant), defaults in _DEFAULTS_THEN.items():
        if any(recipe in (None, run.recipe) and variant in (None, run.variant) for run in runs):
            then |= defaults
    return then | {key: value for run in runs for key, value in run.values.items() if key not in run.changes}


def _same_data(stored: RunConfig, spec: DataSpec) -> bool:
    """By names, since the folder may have moved."""

    def named(source: str, train_list: str | None) -> tuple[str, str]:
        return Path(source).name, Path(train_list or "").name

    data, options = stored.data, stored.data.options
    cut = (data.cut, options.get("max_per_class"), options.get("val_share"), options.get("classes", "top"))
    same_files = named(data.source, options.get("train_list")) == named(spec.source, spec.train_list)
    return same_files and cut == (spec.imbalance, spec.max_per_class, spec.val_share, spec.classes)
