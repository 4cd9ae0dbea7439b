"""What a reader of a difference should know, a sentence each. `compare` and the report share them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from skcl.comparison.budget import (
    EXECUTION_SETTINGS,
    budget_differences,
    budget_unknowns,
    changed_settings,
    method_cost,
)
from skcl.comparison.difference import Comparison
from skcl.comparison.results import PAPER, Arm, Results
from skcl.errors import listing
from skcl.paper.results import PAPER_CREDIT
from skcl.runs.config import RunConfig


def caveats(comparison: Comparison, results: Results) -> list[str]:
    """`results` are those among which the two sides were found."""
    a, b = comparison.a, comparison.b
    notes = [*_budget_notes(a, b), *_execution_notes(a, b)]
    if not comparison.is_paired:
        notes.append("The runs are taken as unpaired (Welch's test), which needs more of them than pairs would.")
    for side, arm, counted in zip("AB", (a, b), comparison.scores, strict=True):
        if others := sorted(arm.runs.keys() - counted.keys()):
            why = "Unpaired seeds" if comparison.is_paired else "Runs without this metric"
            notes.append(f"{why} of {side}, {arm}, are left out: {listing(others)}.")
        notes += [str(problem) for _, problem in arm.left_out]
    notes += [str(problem) for strays in results.strays.values() for problem in strays]
    notes += [*divergence_notes([a, b]), *precision_notes([a, b]), *cost_notes([a, b])]
    if a.used_half_b or b.used_half_b:
        notes.append("Edges were chosen from confusions on half B, so only half A is compared.")
    if comparison.metric == "best" and (flattered := [arm for arm in (a, b) if arm.selects_on_test]):
        whom = "both sides" if len(flattered) == 2 else f"{flattered[0]} alone"
        notes.append(f"The best epoch is chosen on the test set, which flatters {whom}.")
    notes += data_notes(arm.config for arm in (a, b))
    for source in dict.fromkeys((a.context.source, b.context.source)):
        notes += [PAPER_CREDIT] if source == PAPER else results.notes.get(source, [])
    return notes


def data_notes(configs: Iterable[RunConfig | None]) -> list[str]:
    """What was found wrong with the data when it was read for training, each thing once."""
    notes = []
    for data in (config.data for config in configs if config):
        notes += [f"{data.name}: {warning}" for warning in data.warnings]
        notes += [data.benchmark_note] * bool(data.benchmark_note)
    return list(dict.fromkeys(notes))


def divergence_notes(arms: Iterable[Arm]) -> list[str]:
    return [
        f"{arm} diverged in {len(arm.diverged)} of {len(arm.diverged) + len(arm.runs)} runs. "
        "Leaving those out flatters it."
        for arm in arms
        if arm.diverged
    ]


def precision_notes(arms: Sequence[Arm]) -> list[str]:
    """Runs that changed precision on the way, and seeds or arms that did not all train in one."""
    notes = []
    by_precision = defaultdict(list)
    for arm in arms:
        seeds = defaultdict(list)
        for seed, run in sorted(arm.runs.items()):
            if len(run.precisions) > 1:
                course = ", then ".join(f"{precision} from epoch {epoch}" for epoch, precision in run.precisions)
                notes.append(f"Seed {seed} of {arm} changed precision on the way: {course}.")
            if run.precisions:
                seeds[" and ".join(sorted({precision for _, precision in run.precisions}))].append(seed)
        if len(seeds) > 1:
            parts = "; ".join(f"{precision} for {listing(members)}" for precision, members in seeds.items())
            notes.append(f"The seeds of {arm} differ in precision, and are averaged all the same: {parts}.")
        if used := {precision for run in arm.runs.values() for _, precision in run.precisions}:
            by_precision[" and ".join(sorted(used))].append(arm)
    if len(by_precision) > 1:
        parts = "; ".join(f"{precision} for {listing(members, 4)}" for precision, members in by_precision.items())
        notes.append(f"The precision differs ({parts}), so rounding is part of the difference.")
    return notes


def cost_notes(arms: Iterable[Arm]) -> list[str]:
    """One sentence, if the methods do not all spend the same within their budget."""
    by_cost = defaultdict(list)
    for arm in arms:
        if arm.config and arm.runs:
            by_cost[method_cost(arm.config)].append(arm.label)
    parts = [f"{'each of ' * (len(names) > 1)}{listing(names)} {cost}" for cost, names in by_cost.items()]
    return [f"The methods differ in cost: {'; '.join(parts)}."] if len(parts) > 1 else []


def _budget_notes(a: Arm, b: Arm) -> list[str]:
    notes = []
    if budget := budget_differences(a, b):
        notes.append(f"The budgets differ: {'; '.join(budget)}.")
    if a.context.source != b.context.source:
        notes.append(
            f"The sources differ ({a.context.source} and {b.context.source}): settings and images cannot be checked, "
            "and a shared seed need not mean a shared start."
        )
    elif not budget and (unknown := budget_unknowns(a, b)):
        notes.append(f"Whether the budgets are equal is unknown: {a.context.source} does not give {listing(unknown)}.")
    return notes


def _execution_notes(a: Arm, b: Arm) -> list[str]:
    notes = []
    if a.context.engine and b.context.engine and a.context.engine != b.context.engine:
        notes.append(
            f"The engine differs ({a.context.engine} and {b.context.engine}), so a shared seed is not a shared start."
        )
    for key, (x, y) in changed_settings(a, b).items():
        # `auto` may have meant either precision, so the epochs' own record tells of that.
        if key in EXECUTION_SETTINGS and key != "precision":
            notes.append(f"The setting {key} differs ({x} and {y}), which adds noise to each pair.")
    return notes
