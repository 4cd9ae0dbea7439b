"""What it costs to choose the epoch, or the variant, on the images that score it."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from skcl.comparison.groups import Group, choose_variant
from skcl.comparison.results import Arm
from skcl.output.table import Kind, Table, filled_table
from skcl.output.text import counted, signed
from skcl.scoring.figures import figure


def sentences(groups: Sequence[Group]) -> list[str]:
    found = []
    for metric in ("a_at_best_b", "last10"):
        if gaps := [gap for group in groups for arm in group.finished for gap in _gaps_from_best(arm, metric)]:
            gap, other = fmean(gaps), "the " * (metric == "last10") + figure(metric).label
            found.append(
                f"Over {counted(len(gaps), 'run')}, the best epoch is on average {abs(gap):.2f} points "
                f"{'above' if gap >= 0 else 'below'} {other}."
            )
            break
    for group in groups:
        if (choice := choose_variant(group)) and not choice.on_validation:
            found.append(
                f"Of {choice.candidates} variants on {group.title}, {choice.deciding.a.label} leads on half B, at "
                f"{signed(choice.deciding.estimate.mean)} against {choice.deciding.b.label}; on the held-out half A "
                f"it is at {signed(choice.held_out.estimate.mean)}."
            )
            break
    return found


def _gaps_from_best(arm: Arm, metric: str) -> list[float]:
    """How far each run's best epoch lies above its `metric`, where the test set chose that epoch."""
    best = arm.by_seed("best") if arm.selects_on_test else {}
    return [best[seed] - score for seed, score in arm.by_seed(metric).items() if seed in best]


def epoch_choice_table(groups: Sequence[Group]) -> Table | None:
    rows = []
    for group in groups:
        for arm in group.finished:
            cells: list[Any] = []
            for metric in ("a_at_best_b", "last10"):
                gaps = _gaps_from_best(arm, metric)
                cells += [fmean(arm.values(metric)), fmean(gaps)] if gaps else [None, None]
            if any(cell is not None for cell in cells):
                rows.append([group.title, arm.label, len(arm.runs), fmean(arm.values("best")), *cells])
    columns: dict[str, Kind] = {
        "Group": "text", "Variant": "text", "Seeds": "count", "Best": "score", "A at best B": "score",
        "Best − A at best B": "gain", "Last-10": "score", "Best − last-10": "gain",
    }  # fmt: skip
    caption = "The best epoch is chosen on the images that score it. "
    if any(row[4] is not None for row in rows):
        caption += (
            "“A at best B” chooses the epoch on half B and scores it on half A. "
            "Its gap to the best epoch also holds any chance difference between the halves."
        )
    else:
        caption += "These results do not record half A at the epoch chosen on B, so the last-10 mean stands beside it."
    return filled_table("choosing-epoch", "Choosing the epoch", caption, columns, rows)


def variant_choice_table(groups: Sequence[Group]) -> Table | None:
    rows = []
    for group in groups:
        if choice := choose_variant(group):
            by_best = (choice.by_best.a.label, choice.by_best.estimate.mean) if choice.by_best else (None, None)
            deciding, result = choice.deciding, choice.held_out.estimate
            figures = [deciding.a.label, deciding.estimate.mean, result.mean, result.ci95]
            held_out = [None] * 4 + figures if choice.on_validation else figures + [None] * 4
            rows.append([group.title, choice.candidates, *by_best, *held_out])
    columns: dict[str, Kind] = {
        "Group": "text", "Variants": "count", "Leader by best epoch": "text", "Its gain": "gain",
        "Leader on B": "text", "Gain on B": "gain", "Gain on A": "gain", "95% interval on A": "interval",
        "Leader on validation": "text", "Gain on validation": "gain", "Gain on test": "gain",
        "95% interval on test": "interval",
    }  # fmt: skip
    caption = (
        "Gains over the baseline, paired by seed. A leader's gain is inflated on the images that chose it. "
        "The gain on half A, of the variant that leads on half B, is the one to report."
    )
    if any(row[-4] for row in rows):
        caption += " With validation images, it is the gain on the test set of the variant that leads on those."
    return filled_table("choosing-variant", "Choosing the variant", caption, columns, rows)
