"""The table that a paper needs: each variant's accuracy overall and on Many, Medium and Few, with intervals."""

from skcl.comparison.caveats import cost_notes, divergence_notes
from skcl.comparison.groups import Group
from skcl.comparison.results import METRICS, Arm, Run
from skcl.errors import listing
from skcl.output.table import Kind, Table, filled_table
from skcl.scoring.seeds import estimate
from skcl.scoring.shots import FEW_BELOW, GROUPS, MANY_ABOVE


def headline_table(group: Group) -> Table | None:
    """None without a finished run. `skcl.output.table` gives its text, Markdown, CSV and LaTeX."""
    arms = group.finished
    overall = next((metric for metric in ("last10", "best") if any(arm.values(metric) for arm in arms)), group.metric)
    metrics = {"Overall": overall}
    # On a balanced test set it would repeat the column before.
    if any(abs(run.scores.get("balanced", x) - x) > 0.005 for arm in arms for run, x in _scored(arm, overall)):
        metrics["Balanced"] = "balanced"
    metrics |= {METRICS[part]: part for part in GROUPS}
    rows = [[arm.label, len(arm.runs), *(_with_margin(arm, metric) for metric in metrics.values())] for arm in arms]
    columns: dict[str, Kind] = {"Variant": "text", "Seeds": "count", **dict.fromkeys(metrics, "margin")}
    caption = [
        f"Accuracy in percent ({METRICS[overall]}), as the mean over seeds ± half of its 95% interval over seeds. "
        "One seed, or seeds that agree exactly, give no interval."
    ]
    if any(arm.values(part) for arm in arms for part in GROUPS):
        caption.append(f"Many is more than {MANY_ABOVE} training images a class, and Few is fewer than {FEW_BELOW}.")
    if saw_half_b := [arm.label for arm in arms if arm.used_half_b]:
        caption.append(
            f"These chose their edges on half B of the test set, which flatters them: {listing(saw_half_b)}."
        )
    caption += [group.unequal_budgets, *cost_notes(arms), *divergence_notes(group.arms)]
    return filled_table("accuracy", f"Accuracy on {group.title}", " ".join(filter(None, caption)), columns, rows)


def _scored(arm: Arm, metric: str) -> list[tuple[Run, float]]:
    return [(run, run.scores[metric]) for run in arm.runs.values() if metric in run.scores]


def _with_margin(arm: Arm, metric: str) -> tuple[float, float | None] | None:
    if not (values := arm.values(metric)):
        return None
    result = estimate(values)
    return result.mean, result.ci95[1] - result.mean if result.ci95 else None
