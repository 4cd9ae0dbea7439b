"""What two arms were given to train with and really spent, and each method's price within that."""

from pathlib import Path
from statistics import fmean
from typing import Any

from skcl.comparison.results import RUN_FOLDERS, Arm, RunResult
from skcl.errors import listing
from skcl.runs.config import RunConfig
from skcl.runs.spending import allowed
from skcl.settings import settings_of_kind

BUDGET_SETTINGS, EXECUTION_SETTINGS = settings_of_kind("budget"), settings_of_kind("execution")
# Dropping each epoch's last batch, or padding it, changes what a run spends by up to this share.
_SAME_SPENDING = 0.05


def changed_settings(a: Arm, b: Arm) -> dict[str, tuple[Any, Any]]:
    """The method, the settings, the options and the code that differ. A CSV file records none."""
    if not (a.config and b.config):
        return {}
    told_elsewhere = {"engine", "recipe", "variant", "name", "epochs", "data", "subset_seed", "backbone", "validation"}
    if a.context.engine != b.context.engine:
        told_elsewhere.update(EXECUTION_SETTINGS)
    if not (a.config.graph and b.config.graph):
        told_elsewhere.add("graph")
    if a.context.backbone != b.context.backbone:
        told_elsewhere.add("input_size")
    methods, differences = {}, a.config.differences(b.config)
    if Path(a.config.method).name != Path(b.config.method).name:
        methods["method"] = a.variant, b.variant
        asked = {*a.config.changes, *b.config.changes}
        told_elsewhere |= {"method_source", *(a.config.method_defaults | b.config.method_defaults) - asked}
        # The defaults of a user's method are part of its code, and so of no identity.
        mine, theirs = a.config.options, b.config.options
        options = {key: (mine.get(key), theirs.get(key)) for key in mine | theirs}
        differences |= {key: (x, y) for key, (x, y) in options.items() if x != y}
    return methods | {key: values for key, values in differences.items() if key not in told_elsewhere}


def budget_differences(a: Arm, b: Arm) -> list[str]:
    """How the two are known to differ in what they were given to train with, or spent."""
    mine, theirs = a.context, b.context
    differing: dict[str, tuple[Any, Any]] = {}
    found = []
    if a.epochs and b.epochs and a.epochs != b.epochs:
        found.append(f"epochs differ ({a.epochs} and {b.epochs})")
    if mine.recipe and theirs.recipe and mine.recipe != theirs.recipe:
        differing["recipe"] = mine.recipe, theirs.recipe
    else:
        given = BUDGET_SETTINGS - _tuned_alike(a, b)
        differing |= {key: values for key, values in changed_settings(a, b).items() if key in given}
    if a.config and b.config:
        if mine.backbone != theirs.backbone:
            differing["backbone"] = mine.backbone, theirs.backbone
        if a.config.data.validation_fingerprint != b.config.data.validation_fingerprint:
            differing["the validation split"] = _validation(a.config), _validation(b.config)
        if a.config.trials != b.config.trials:
            differing["the number of tuning trials"] = a.config.trials, b.config.trials
    else:
        stated, other = _stated(a), _stated(b)
        differing |= {key: (value, other[key]) for key, value in stated.items() if other.get(key, value) != value}
    found += [f"{key} differs ({x} and {y})" for key, (x, y) in differing.items()]
    return found + _spending_differences(a, b) + _data_differences(a, b)


def budget_unknowns(a: Arm, b: Arm) -> list[str]:
    """The parts of the budget that the sources do not show for both sides."""
    if a.config and b.config:
        return [] if _spending(a) and _spending(b) else ["the steps and images that a method of your own spent"]
    shown = {
        "epochs": a.epochs and b.epochs,
        "data set": a.context.dataset and b.context.dataset,
        "recipe": a.context.recipe and b.context.recipe,
    }
    unknown = [part for part, known in shown.items() if not known]
    if a.context.source != b.context.source:
        return [*unknown, "settings", "images"]
    return unknown + sorted(a.stated_budget.keys() ^ b.stated_budget.keys())


def equal_budget(a: Arm, b: Arm) -> bool | None:
    """None when nothing is known to differ, but the sources cannot show that nothing does."""
    return False if budget_differences(a, b) else None if budget_unknowns(a, b) else True


def method_cost(config: RunConfig, with_parameters: bool = False) -> str:
    """A method's price, as the end of a sentence that starts with its name."""
    if config.stepless:
        return "takes no training steps"
    views, extra = config.views, config.extra_epochs
    text = f"takes {views} view{'s' * (views != 1)} of each image a step"
    text += f" in {config.passes} passes" if config.passes > 1 else ""
    text += f" and {extra} extra epoch{'s' * (extra != 1)}" if extra else ""
    return text + (f", and trains {config.parameters:,} parameters" if with_parameters else "")


def _tuned_alike(a: Arm, b: Arm) -> set[str]:
    """The settings that trials chose for each side that has a use for them. The trials are the budget of those."""
    if not (a.config and b.config and a.config.trials and b.config.trials):
        return set()
    sides = a.config, b.config
    return {key for side in sides for key in side.tuned if all(key in one.tuned or one.stepless for one in sides)}


def _spending(arm: Arm) -> tuple[float, float] | None:
    """Steps and images, as multiples of what the schedule gives. None unless it is known of every run."""
    shares = [share for run in arm.runs.values() if (share := _run_spending(run))]
    if not shares or len(shares) < len(arm.runs):
        return None
    return fmean(steps for steps, _ in shares), fmean(images for _, images in shares)


def _run_spending(run: RunResult) -> tuple[float, float] | None:
    if not (config := run.config):
        return None
    # A closed-form method has no use for the steps that it was given.
    if config.stepless:
        return 1, 1
    if run.spent:
        given = allowed(config)
        return run.spent.steps / given.steps, run.spent.images / given.images
    # Older runs did not record it, and a user's method may have drawn any number of images.
    return None if config.code.get("method_source") else (config.rows / config.epochs,) * 2


def _spending_differences(a: Arm, b: Arm) -> list[str]:
    if not ((mine := _spending(a)) and (theirs := _spending(b))):
        return []
    return [
        f"{what} differ ({x:.3g} and {y:.3g} times the schedule's)"
        for what, x, y in zip(("the optimiser's steps", "the images drawn"), mine, theirs, strict=True)
        if abs(x - y) > _SAME_SPENDING * max(x, y)
    ]


def _stated(arm: Arm) -> dict[str, str]:
    """A run's own numbers, in the form in which a CSV file's are kept."""
    if not arm.config:
        return dict(arm.stated_budget)
    settings = {key: arm.config.values.get(key) for key in sorted(BUDGET_SETTINGS)}
    settings["input_size"] = settings["input_size"] or arm.config.data.image_size
    return {key: f"{value:g}" for key, value in settings.items() if type(value) in (int, float)}


def _validation(config: RunConfig) -> str:
    data = config.data
    return (
        f"{data.validation_images:,} images {data.validation_fingerprint:.8}" if data.validation_fingerprint else "none"
    )


def _data_differences(a: Arm, b: Arm) -> list[str]:
    mine, theirs = a.context, b.context
    if mine.source == theirs.source == RUN_FOLDERS and mine.data_fingerprint == theirs.data_fingerprint:
        # Where each seed draws its own long tail, the sides must still share each draw.
        unlike = [
            seed
            for seed in sorted(a.runs.keys() & b.runs.keys())
            if (x := a.runs[seed].config) and (y := b.runs[seed].config) and x.data.fingerprint != y.data.fingerprint
        ]
        return [f"training subset differs (on these seeds: {listing(unlike)})"] if unlike else []
    if mine.dataset and theirs.dataset and mine.dataset != theirs.dataset:
        return [f"data differs ({mine.dataset} and {theirs.dataset})"]
    if not (a.config and b.config):
        return []
    seeds = (a.config.data.subset_seed, b.config.data.subset_seed)
    if None not in seeds and seeds[0] != seeds[1]:
        return [f"training subset differs (subset seed {seeds[0]} and {seeds[1]})"]
    if a.config.data.framing != b.config.data.framing:
        return [f"data differs (the images of {mine.dataset} are resized and cropped otherwise)"]
    return [f"data differs (other images or another subset, both named {mine.dataset})"]
