"""`config.json` and `metrics.jsonl` of formats 1 and 2."""

import math
from typing import Any

from skcl.methods.variants import PAPER_METHOD

# These were settings of every run, and are now options of the paper's methods.
_PAPERS_OPTIONS = (
    *("ce_weight", "contrastive_weight", "class_complement", "cutmix_probability"),
    *("correction_share", "correction_topk", "correction_scale", "coarse_head", "coarse_weight"),
    *("coarse_prototype_norm", "graph_weight", "graph_temperature", "neighbours", "member_sets", "neighbour_weights"),
    *("edges", "smoothing", "adaptive", "adaptive_start", "adaptive_every", "adaptive_momentum", "adaptive_mix"),
)
# What every run of format 1 was, and so did not store.
_FIELDS_OF_FORMAT_1: dict[str, Any] = {"method": "", "options": {}, "views": 3, "heads": ["projection", "prototypes"]}
# What a run did before there was a setting for it.
_SETTINGS_IT_LACKS = {
    "optimizer": "sgd",
    "clip_norm": 0.0,
    "drop_divisor": 10.0,
    "subset_per_seed": False,
    "backbone_weights": "random",
    "backbone_rate": 1.0,
    "input_size": 0,
    "cached_views": 3,
    "cosine_scale": 30.0,
    "shuffle_graph": False,
    "retraining": 0,
    "drop_last": False,
    "nesterov": False,
    "smallest_crop": 0.2,
    "whole_images": False,
    "blur_probability": 0.5,
    "projection_hidden": 512,
}
# The same for `focal` and `crt`. Each goes by an option that it always had, which a user's subclass has too.
_OPTIONS_IT_LACKS: dict[str, dict[str, Any]] = {
    "gamma": {"activation": "softmax"},
    "retraining_epochs": {"retraining_schedule": "cosine", "retraining_weight_decay": None, "frozen_statistics": True},
}


def upgraded_config(stored: dict[str, Any]) -> dict[str, Any]:
    """The content of an old `config.json`, in format 3."""
    stored = _FIELDS_OF_FORMAT_1 | stored
    settings = _SETTINGS_IT_LACKS | stored["settings"]
    papers = {key: settings.pop(key) for key in _PAPERS_OPTIONS if key in settings}
    # Only a user's code could tell whether it derives from one of the paper's methods, so it keeps their options.
    has_them = not stored["method"] or "method_source" in stored.get("code", {})
    options = stored["options"] | (papers if has_them else {})
    for known_by, lacking in _OPTIONS_IT_LACKS.items():
        if known_by in options:
            options = lacking | options
    return stored | {
        "method": stored["method"] or PAPER_METHOD,
        "settings": settings,
        "options": options,
        "keeps": "last",
        "edition": 2,
    }


def spent_in_an_epoch(training_images: int, batch_size: int, stepless: bool) -> dict[str, int]:
    """Epochs did not record this. Each built-in method drew as many images as the training set has."""
    images = 0 if stepless else training_images
    return {"steps": math.ceil(images / batch_size), "images": images}
