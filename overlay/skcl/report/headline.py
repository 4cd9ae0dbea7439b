"""The table that a paper needs: each variant's accuracy overall and on Many, Medium and Few, with intervals."""

from skcl.comparison.caveats import cost_notes, divergence_notes
from skcl.comparison.groups import Group
from skcl.comparison.intervals import arm_figure
from skcl.comparison.results import Arm, describe_figure
from skcl.errors import listing
from skcl.output.table import Kind, Table, filled_table
from skcl.scoring.figures import figure, under_rule_of
from skcl.scoring.shots import FEW_BELOW, GROUPS, MANY_ABOVE


def headline_table(group: Group) -> Table | None:
    """None without a finished run. `skcl.output.table` gives its text, Markdown, CSV and LaTeX."""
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
    rows = [[arm.label, len(arm.runs), *(_with_margin(arm, metric) for metric in metrics.values())] for arm in arms]
    columns: dict[str, Kind] = {"Variant": "text", "Seeds": "count", **dict.fromkeys(metrics, "margin")}
    caption = [f"Accuracy in percent ({describe_figure(arms, overall)}), as the mean over seeds"]
    if any(arm.scores() for arm in arms):
        caption[0] += " ± the longer side of its 95% interval over seeds and test images."
        caption += ["With one seed, that covers the images alone."] * any(len(arm.runs) == 1 for arm in arms)
    else:
        caption[0] += " ± half of its 95% interval over seeds. One seed, or seeds that agree exactly, give no interval."
    if any(arm.values(part) for arm in arms for part in GROUPS):
        caption.append(f"Many is more than {MANY_ABOVE} training images a class, and Few is fewer than {FEW_BELOW}.")
    if saw_half_b := [arm.label for arm in arms if arm.used_half_b]:
        caption.append(
            f"These chose their edges on half B of the test set, which flatters them: {listing(saw_half_b)}."
        )
    caption += [group.unequal_budgets, *cost_notes(arms), *divergence_notes(group.arms)]
    return filled_table("accuracy", f"Accuracy on {group.title}", " ".join(filter(None, caption)), columns, rows)


def _differ(arm: Arm, first: str, second: str) -> bool:
    others = arm.by_seed(second)
    return any(abs(others.get(seed, value) - value) > 0.005 for seed, value in arm.by_seed(first).items())


def _with_margin(arm: Arm, metric: str) -> tuple[float, float | None] | None:
    if not (found := arm_figure(arm, metric)):
        return None
    return found.value, max(abs(bound - found.value) for bound in found.ci95) if found.ci95 else None
