"""A group's chart: each variant against the reference, or its scores where nothing can be compared."""

from skcl.comparison.budget import budget_differences
from skcl.comparison.difference import Comparison
from skcl.comparison.groups import Group
from skcl.comparison.intervals import arm_figure
from skcl.comparison.results import describe_figure
from skcl.comparison.verdict import Verdict
from skcl.output.text import counted, signed
from skcl.report.chart import Chart, ChartRow
from skcl.report.figure_layout import MOST_ROWS, shortened
from skcl.report.names import method_names
from skcl.scoring.figures import figure, under_rule_of
from skcl.scoring.seeds import ALPHA, Estimate, mean_sd
from skcl.scoring.shots import GROUPS

OUTCOMES = {"better": "better", "worse": "worse", "unresolved": "not resolved", "none": "no verdict"}


def group_chart(group: Group, name: str, title: str) -> Chart | None:
    verdicts = [contrast.verdict for contrast in group.contrasts if not contrast.comparison.other_images]
    return _differences(group, verdicts, name, title) if verdicts else _scores(group, name, title)


def _difference_row(label: str, verdict: Verdict, digits: int) -> ChartRow:
    found = verdict.comparison
    result, is_fair = found.estimate, not budget_differences(found.a, found.b)
    return ChartRow(
        label,
        result.mean,
        verdict.outcome if is_fair else "none",
        f"{mean_sd(found.a.values(found.metric))[0]:.{digits}f} ({signed(result.mean, digits)})",
        OUTCOMES[verdict.outcome] + ", other budget" * (not is_fair),
        result.ci95 or (images.ci95 if (images := over_images(found)) else None),
        result.interval(verdict.level) if verdict.outcome != "none" and verdict.level < ALPHA else None,
        [a - b for a, b in found.pairs.values()] if result.n > 1 else (),
    )


def over_images(found: Comparison) -> Estimate | None:
    """The very same difference, with its interval over images. Stored scores say nothing of a mean over epochs."""
    images = found.with_images
    return images if images and abs(images.mean - found.estimate.mean) < 1e-4 else None


def _differences(group: Group, verdicts: list[Verdict], name: str, title: str) -> Chart:
    names, reference, shown = method_names(group.finished), verdicts[0].comparison.b, verdicts[:MOST_ROWS]
    digits, rows = max(verdict.comparison.digits for verdict in shown), []
    for verdict in shown:
        found = verdict.comparison
        own = describe_figure([found.a, found.b], found.metric)
        label = names[found.a] + f" ({own})" * group.has_own_figure(found)
        rows.append(_difference_row(label, verdict, digits))
    score = f"{mean_sd(values)[0]:.{digits}f}" if (values := reference.values(group.metric)) else ""
    rows.append(ChartRow(names[reference], 0.0, "reference", score, "baseline" if group.baseline else "leader"))
    rows.sort(key=lambda row: -figure(group.metric).sign * row.value)

    seeds = [verdict.comparison.estimate for verdict in shown]
    caption = [f"{_seeds([result.n for result in seeds])}, paired." if max(r.n for r in seeds) > 1 else "One seed."]
    if any(result.ci95 for result in seeds):
        caption.append("Rings are seeds, and a bar is the 95% interval over them.")
    if sum(bool(row.bounds) for row in rows) > sum(bool(result.ci95) for result in seeds):
        start = "Where seeds show no spread, a" if any(result.n > 1 for result in seeds) else "A"
        caption.append(f"{start} bar is the 95% interval over {figure(group.metric).split} images.")
    if any(row.deciding for row in rows):
        caption.append("For a verdict, the thin line must stay clear of zero too.")
    axis = f"Difference from {names[reference]} in {_measure(group)}"
    text = " ".join(caption) + shortened(len(shown), len(verdicts), "variants")
    return Chart(f"{name}-contrasts", title, text, axis, rows)


def _scores(group: Group, name: str, title: str) -> Chart | None:
    arms = [arm for arm in group.finished if arm.values(group.metric)]
    if not (shown := arms[:MOST_ROWS]):
        return None
    names, measure = method_names(shown), figure(group.metric)
    wanted = [(names[arm], arm, group.metric) for arm in shown]
    if len(shown) == 1 and measure.metric in ("balanced", "top1") and measure.split == "test":
        wanted = [(f"{names[shown[0]]}, all classes", shown[0], group.metric)]
        wanted += [(f"{part.title()}-shot classes", shown[0], under_rule_of(group.metric, part)) for part in GROUPS]
    digits, rows = 2 if measure.definition.unit == "percent" else 4, []
    for label, arm, key in wanted:
        if found := arm_figure(arm, key):
            seeds = arm.values(key) if len(arm.values(key)) > 1 else ()
            rows.append(ChartRow(label, found.value, "score", f"{found.value:.{digits}f}", "", found.ci95, None, seeds))
    covered = ["seeds"] * any(row.seeds for row in rows)
    covered += [f"{measure.split} images"] * any(arm.scores(measure.split) for arm in shown)
    caption = f"{_seeds([len(arm.values(group.metric)) for arm in shown])}."
    caption += f" A bar is the 95% interval over {' and '.join(covered)}." * any(row.bounds for row in rows)
    axis, caption = _measure(group), caption + shortened(len(shown), len(arms), "variants")
    return Chart(f"{name}-overview", title, caption, axis[0].upper() + axis[1:], rows, is_of_differences=False)


def _measure(group: Group) -> str:
    return describe_figure(group.arms, group.metric) + "; lower is better" * (figure(group.metric).sign < 0)


def _seeds(counts: list[int]) -> str:
    return f"{min(counts)} to " * (min(counts) < max(counts)) + counted(max(counts), "seed")
