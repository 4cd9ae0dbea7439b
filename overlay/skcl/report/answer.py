"""The one sentence that opens a report."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from skcl.comparison.budget import budget_differences
from skcl.comparison.groups import Contrast, Group, choose_variant
from skcl.output.text import counted
from skcl.report.group_chart import over_images
from skcl.report.names import method_names, place_name
from skcl.scoring.figures import figure

_NAMED = 2


def answer(groups: Sequence[Group]) -> str:
    finished = [group for group in groups if group.size]
    if not finished:
        return "No run is finished, so there is nothing to compare yet."
    rivalled = [group for group in finished if len(group.finished) > 1]
    compared = [group for group in rivalled if _comparable(group)]
    if len(compared) > 1:
        return _over_groups(compared)
    if rivalled or len(finished) == 1:
        return group_answer((compared or rivalled or finished)[0])
    return "No two variants share their data and budget, so each is scored alone and none is ranked."


def group_answer(group: Group) -> str:
    """For a group with a finished run."""
    place = place_name(group.arms[0])
    text = _leading_contrast(group) if _comparable(group) else _uncompared(group)
    return f"On {place}, {text}." if place else f"{text}."


def _comparable(group: Group) -> list[Contrast]:
    return [contrast for contrast in group.contrasts if not contrast.comparison.other_images]


def _is_fair(contrast: Contrast) -> bool:
    return not budget_differences(contrast.comparison.a, contrast.comparison.b)


def _leading_contrast(group: Group) -> str:
    """Of the variant that validation chooses. Failing that, of the best that shares the reference's budget."""
    contrasts, names, choice = _comparable(group), method_names(group.finished), choose_variant(group)
    chosen = choice.deciding.a if choice and choice.on_validation else None
    leading = max(
        contrasts,
        key=lambda one: (_is_fair(one), one.comparison.a is chosen, one.outcome == "better", one.comparison.gain),
    )
    found, outcome = leading.comparison, leading.outcome
    first, second = names[found.a], names[found.b]
    ahead = found.gain >= 0
    if len(contrasts) > 1 and found.a is chosen:
        first += " (the best on validation images)"
    elif ahead and (points := sum(one.comparison.a.variant == found.a.variant for one in contrasts)) > 1:
        first += f" (the best of {points} by its test score, which flatters it)"
    elif len(contrasts) > 1 and not ahead and leading.comparison.gain == max(c.comparison.gain for c in contrasts):
        first += " (the runner-up)"
    if not ahead:
        first, second = second, first
    unit = {"percent": " points", "nats": " nats", "": ""}[found.figure.definition.unit]
    gap = f"{abs(found.estimate.mean):.{found.digits}f}{unit}"
    if found.figure.metric not in ("balanced", "top1") or found.figure.split != "test":
        gap += f" of {found.figure.label}"
    lead = f"{first} leads {second} by {gap}" if found.gain else f"{first} is level with {second}"

    doubts = ["their budgets differ"] * (not _is_fair(leading))
    if outcome in ("better", "worse"):
        doubts += ["the draw of the test images could explain it"] * leading.only_on_these_images
        doubts += ["runs that diverged are not counted"] * bool(found.a.diverged or found.b.diverged)
        return f"{first} beats {second} by {gap}, beyond seed noise" + f", but {' and '.join(doubts)}" * bool(doubts)
    if outcome == "unresolved":
        doubt = f"{counted(found.estimate.n, 'seed')} cannot tell that from noise"
        doubt += f" among {len(contrasts)} comparisons" * leading.only_alone
    elif found.estimate.p is not None:
        doubt = "these images choose among the variants, so they give no verdict"
    elif found.estimate.n == 1:
        doubt = "one seed cannot show the noise of training"
    else:
        doubt = "the seeds agree exactly, so their noise cannot be judged"
    if outcome == "none" and found.estimate.p is None and (images := over_images(found)):
        if not images.sign:
            return f"{lead}, but {', and '.join(['the draw of the test images could explain that', *doubts])}"
        lead += ", beyond the noise of the test images"
    return f"{lead}, but {', and '.join([doubt, *doubts])}"


def _uncompared(group: Group) -> str:
    measure = figure(group.metric)
    if group.contrasts:
        return f"there is no verdict, since {group.contrasts[0].comparison.other_images}"
    if not (leader := group.leader):
        return f"no run has a figure for {measure.label}"
    value = fmean(leader.values(group.metric))
    score = f"{value:.2f}%" if measure.definition.unit == "percent" else f"{value:.4f}"
    reason = "there is no other variant" if len(group.finished) == 1 else "there is no run of the same seed"
    name = method_names(group.finished)[leader]
    return f"{name} scores {score} ({measure.label}), and {reason} to compare it with"


def _over_groups(groups: Sequence[Group]) -> str:
    wins: Counter[str] = Counter()
    entered: Counter[str] = Counter()
    doubted = unfair = False
    for group in groups:
        names, contrasts = method_names(group.finished), _comparable(group)
        fair = [contrast for contrast in contrasts if _is_fair(contrast)]
        unfair |= len(fair) < len(contrasts)
        # Without a baseline, the leader wins by beating every other variant.
        rounds = [(one.comparison.a, [one]) for one in fair] if group.baseline else [(group.reference, fair)]
        for arm, met in rounds:
            if arm and met:
                entered[names[arm]] += 1
                if all(one.outcome == ("better" if group.baseline else "worse") for one in met):
                    wins[names[arm]] += 1
                    doubted |= any(one.only_on_these_images for one in met)
    rival = "the baseline" if all(group.baseline for group in groups) else "the others"
    how = "beyond seed noise" + " and at equal budget" * unfair
    if not wins:
        if all(one.comparison.estimate.n == 1 for group in groups for one in _comparable(group)):
            return f"One seed gives no verdict, in any of these {len(groups)} settings."
        return f"No method is shown to beat {rival} {how}, in any of these {len(groups)} settings."
    name, count = max(wins.items(), key=lambda item: (item[1], -entered[item[0]]))
    leaders = [other for other in wins if (wins[other], entered[other]) == (count, entered[name])][:_NAMED]
    who = f"{name} beats {rival}" if len(leaders) == 1 else f"{' and '.join(leaders)} each beat {rival}"
    share = f"all {count}" if count == entered[name] > 2 else f"{count} of {entered[name]}"
    text = f"{who} {how} in {share} setting{'s' * (entered[name] > 1)}"
    if others := [other for other in wins if other not in leaders]:
        counts = [f"{other} in {wins[other]}" for other in others]
        text += f", {' and '.join(counts)}" if len(others) <= _NAMED else f", and {len(others)} other methods in some"
    return text + ", though chance could explain some of these wins" * bool(doubted) + "."
