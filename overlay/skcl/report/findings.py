"""The sentences that open a report, computed from the groups."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from skcl.comparison.difference import Comparison
from skcl.comparison.groups import Group, choose_variant
from skcl.comparison.results import Problem, context_titles
from skcl.errors import listing
from skcl.output.text import counted, interval, signed
from skcl.paper.breakdown import Breakdown, GainPart
from skcl.report.group_tables import gaps_from_best
from skcl.scoring.figures import figure

_MOST_GROUPS = 4


def findings(groups: Sequence[Group], breakdowns: Sequence[Breakdown]) -> list[str]:
    finished = sorted((group for group in groups if group.size), key=lambda group: not group.contrasts)
    if not finished:
        return ["No run is finished, so there is nothing to compare yet."]
    # A lone variant at another length is there for the schedule, and is no finding of its own.
    telling = [group for group in finished if len(group.finished) > 1] or finished
    sentences = [_claim(breakdown) for breakdown in breakdowns if breakdown.schedule and breakdown.graph][:1]
    for group in telling[:_MOST_GROUPS]:
        sentences.append(" ".join(filter(None, [_group(group), _test_images(group), group.unequal_budgets])))
    if len(telling) > _MOST_GROUPS:
        sentences[-1] += f" The tables below cover {counted(len(telling) - _MOST_GROUPS, 'more group')}."
    if choosing := " ".join(filter(None, [_epoch_choice(finished), _variant_choice(finished)])):
        sentences.append(choosing)
    return sentences


def left_out(problems: Sequence[Problem]) -> str:
    """Empty when nothing is."""
    states = Counter(problem.state for problem in problems)
    return f"Left out: {', '.join(f'{count} {state}' for state, count in states.items())}." if problems else ""


def _difference(found: Comparison, one_of_many: bool = False) -> str:
    result = found.estimate
    bounds = (
        f"{'uncorrected ' * one_of_many}95% interval {interval(result.ci95, found.digits)}, "
        if result.ci95 and result.sd
        else ""
    )
    return f"{signed(result.mean, found.digits)} ({bounds}{counted(result.n, 'seed')})"


def _claim(breakdown: Breakdown) -> str:
    schedule, graph = breakdown.schedule, breakdown.graph
    assert schedule and graph
    where = context_titles([breakdown.context])[breakdown.context]
    if breakdown.total is not None and breakdown.claim and breakdown.pipeline:
        return (
            f"SKCL claims {signed(breakdown.claim.gain)} points over BCL. On {where}, ConCutMix's pipeline accounts "
            f"for {signed(breakdown.pipeline.gain)} (published), the longer schedule for {signed(schedule.gain)}, "
            f"and the graph for {_step(graph)}, by best epoch."
        )
    return (
        f"On {where}, the longer schedule ({schedule.title}) changes ConCutMix's best epoch by "
        f"{signed(schedule.gain)} points, and the graph by {_step(graph)}."
    )


def _step(step: GainPart) -> str:
    return _difference(step.comparison) if step.comparison else f"{signed(step.gain)} (unpaired seeds)"


def _group(group: Group) -> str:
    start, label = f"On {group.title}", figure(group.metric).label
    contrasts = [contrast for contrast in group.contrasts if not contrast.comparison.other_images]
    if group.baseline is None or not contrasts:
        if group.contrasts:
            return f"{start}, there is no verdict: {group.contrasts[0].comparison.other_images}."
        if not (leader := group.leader):
            return f"{start}, no run has a figure for {label}."
        values, scored = leader.values(group.metric), [arm for arm in group.finished if arm.values(group.metric)]
        score = f"{leader.label} scores {fmean(values):.2f} ({label}, {counted(len(values), 'seed')})"
        if len(group.finished) == 1:
            return f"{start}, {score}. No other variant is there to compare with."
        reason = "No variant pairs with the baseline." if group.baseline else "Name a --baseline to compare them."
        chosen = " on the validation images" * all(arm.values("validation") for arm in scored)
        return f"{start}, {score}, the best of {len(scored)} variants{chosen}. {reason}"

    baseline, choice = group.baseline.label, choose_variant(group)
    leading = max((contrast.comparison for contrast in contrasts), key=lambda found: found.gain)
    if choice and choice.on_validation:
        leading = choice.held_out
    difference = f"{_difference(leading, len(contrasts) > 1)} by {leading.figure.label}"
    if len(contrasts) == 1:
        outcome = {
            "better": "better, beyond seed noise",
            "worse": "worse, beyond seed noise",
            "one seed": "one seed cannot tell that from noise",
            "no spread": "the seeds agree exactly, so the noise cannot be judged",
            "needs more seeds": "not resolved in a study to which seeds may be added",
            "chosen on these images": "no verdict, since these images choose among the variants",
        }.get(contrasts[0].verdict, "within seed noise")
        return f"{start}, {leading.a.label} differs from {baseline} by {difference}: {outcome}."

    tested = [contrast for contrast in contrasts if contrast.adjusted_p is not None]
    clauses = []
    for verdict in ("better", "worse"):
        if names := [contrast.comparison.a.label for contrast in tested if contrast.verdict == verdict]:
            clauses.append(f"{listing(names, 4)} {'is' if len(names) == 1 else 'are'} {verdict} than {baseline}")
    scope = f"{counted(len(tested), 'comparison')}, Holm-corrected" if len(tested) > 1 else "1 comparison"
    if clauses:
        text = f"{start}, {' and '.join(clauses)}, beyond seed noise ({scope})."
    elif any(contrast.chosen_here for contrast in contrasts):
        text = f"{start}, these images choose among the variants, so they give no verdict on their winner."
    elif tested:
        text = f"{start}, the seeds cannot tell any variant from {baseline} ({scope})."
    else:
        text = f"{start}, no variant can be tested against {baseline}: that takes two seeds whose differences vary."
    if tested and len(tested) < len(contrasts):
        text += f" {counted(len(contrasts) - len(tested), 'more variant')} had too few seeds, or no spread, for a test."
    chooser = "The validation images choose" if choice and choice.on_validation else "The best is"
    text += f" {chooser} {leading.a.label}, at {difference}"
    for found in (contrast.comparison for contrast in contrasts):
        if found.a is group.variant("skcl") and found.a is not leading.a:
            text += f"; {found.a.label} is at {signed(found.estimate.mean)}" + (
                "" if found.metric == leading.metric else f" by {found.figure.label}"
            )
    return text + "."


def _test_images(group: Group) -> str:
    if not (names := [contrast.comparison.a.label for contrast in group.contrasts if contrast.only_on_these_images]):
        return ""
    return f"The draw of the test images could explain the difference of {listing(names, 4)}."


def _epoch_choice(groups: Sequence[Group]) -> str:
    for metric in ("a_at_best_b", "last10"):
        if gaps := [gap for group in groups for arm in group.finished for gap in gaps_from_best(arm, metric)]:
            gap = fmean(gaps)
            other = ("the " if metric == "last10" else "") + figure(metric).label
            return (
                f"Over {counted(len(gaps), 'run')}, the best epoch is on average {abs(gap):.2f} points "
                f"{'above' if gap >= 0 else 'below'} {other}."
            )
    return ""


def _variant_choice(groups: Sequence[Group]) -> str:
    for group in groups:
        if (choice := choose_variant(group)) and not choice.on_validation:
            return (
                f"Of {choice.candidates} variants on {group.title}, {choice.deciding.a.label} leads on half B, at "
                f"{signed(choice.deciding.estimate.mean)} against {choice.deciding.b.label}; on the held-out half A "
                f"it is at {signed(choice.held_out.estimate.mean)}."
            )
    return ""
