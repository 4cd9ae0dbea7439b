"""One group's accuracy overall and on Many, Medium and Few, with intervals, and each method's price beside it."""

from collections.abc import Sequence

from skcl.comparison.groups import Group
from skcl.comparison.intervals import arm_figure
from skcl.comparison.results import Arm, describe_figure
from skcl.errors import listing
from skcl.output.table import Kind, Table, filled_table
from skcl.scoring.figures import figure, under_rule_of
from skcl.scoring.shots import FEW_BELOW, GROUPS, MANY_ABOVE

_PRICES = {"Views": "views", "Extra epochs": "extra_epochs", "Parameters": "parameters"}


def accuracy_table(group: Group, name: str) -> Table | None:
    """None without a finished run."""
    arms = group.finished

    def key(name: str) -> str:
        return under_rule_of(group.metric, name) if "@" in group.metric else name

    choices = (key("balanced"), key("top1"), "last10", "best")
    overall = next((metric for metric in choices if any(arm.values(metric) for arm in arms)), group.metric)
    metrics = {"Overall": overall}
    # On a balanced test set it would repeat the column before.
    plain = next((metric for metric in choices[1:3] if any(arm.values(metric) for arm in arms)), overall)
    if any(_differ(arm, overall, plain) for arm in arms):
        metrics["Top-1"] = plain
    metrics |= {figure(part).label: key(part) for part in GROUPS}
    counts = {"Diverged": [len(arm.diverged) or None for arm in arms]}
    for title, field in _PRICES.items():
        prices = [getattr(arm.config, field) if arm.config and not arm.config.stepless else None for arm in arms]
        if len(set(prices) - {None}) > 1:
            counts[title] = prices
    rows = [
        [arm.label, len(arm.runs), *(with_margin(arm, metric) for metric in metrics.values()), *own]
        for arm, *own in zip(arms, *counts.values(), strict=True)
    ]
    columns: dict[str, Kind] = {"Variant": "text", "Seeds": "count", **dict.fromkeys(metrics, "margin")}
    columns |= dict.fromkeys(counts, "count")
    caption = [f"In percent: {describe_figure(arms, overall)}.", margin_caption(arms)]
    if any(arm.values(part) for arm in arms for part in GROUPS):
        caption.append(f"Many is more than {MANY_ABOVE} training images a class, and Few is fewer than {FEW_BELOW}.")
    if "Views" in counts:
        caption.append("Views are of each image, in each step.")
    if saw_half_b := [arm.label for arm in arms if arm.used_half_b]:
        caption.append(
            f"These chose their edges on half B of the test set, which flatters them: {listing(saw_half_b)}."
        )
    if unequal := [arm.label for arm in group.with_other_budgets]:
        caption.append(f"These had another budget: {listing(unequal)}.")
    return filled_table(f"{name}-accuracy", f"Accuracy on {group.title}", " ".join(caption), columns, rows)


def with_margin(arm: Arm, metric: str) -> tuple[float, float | None] | None:
    """The mean over seeds, and the longer side of its 95% interval."""
    if not (found := arm_figure(arm, metric)):
        return None
    return found.value, max(abs(bound - found.value) for bound in found.ci95) if found.ci95 else None


def margin_caption(arms: Sequence[Arm], split: str = "test") -> str:
    if not any(arm.scores(split) for arm in arms):
        return "Mean ± half of the 95% interval over seeds, where there are two that differ."
    if all(len(arm.runs) == 1 for arm in arms):
        return f"± is the longer side of the 95% interval over {split} images."
    return f"Mean ± the longer side of the 95% interval over {split} images and, given two or more, over seeds."


def _differ(arm: Arm, first: str, second: str) -> bool:
    others = arm.by_seed(second)
    return any(abs(others.get(seed, value) - value) > 0.005 for seed, value in arm.by_seed(first).items())
