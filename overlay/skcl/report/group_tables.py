"""Each group's contrasts and scores, every run, and the runs that are left out."""

from collections.abc import Mapping, Sequence

from skcl.comparison.difference import paired
from skcl.comparison.groups import Group
from skcl.comparison.results import Arm, Problem, describe_figure
from skcl.output.table import Kind, Table, filled_table
from skcl.report.group_chart import OUTCOMES, over_images
from skcl.report.names import method_names
from skcl.scoring.figures import FIGURES, figure, under_rule_of
from skcl.scoring.seeds import mean_sd

_SCORE_TITLES = {
    "last10": "Last-10", "best": "Best", "a_at_best_b": "A at best B", "balanced": "Balanced", "top1": "Top-1",
    "half_a": "Half A", "half_b": "Half B", "many": "Many", "medium": "Medium", "few": "Few", "top5": "Top-5",
    "macro_f1": "Macro-F1", "nll": "NLL", "ece": "Calibration error", "validation": "Validation",
}  # fmt: skip


def contrast_table(group: Group, name: str) -> Table | None:
    if group.reference is None:
        return None
    mixed = any(group.has_own_figure(contrast.comparison) for contrast in group.contrasts)
    with_images = [contrast.comparison for contrast in group.contrasts if contrast.comparison.with_images]
    other_weights = not all(map(over_images, with_images))
    rows = []
    for contrast in group.contrasts:
        found, result, verdict = contrast.comparison, contrast.comparison.estimate, contrast.verdict
        level = None if verdict.outcome == "none" else f"{verdict.level:.2g}"
        figures = [result.n, result.mean, result.ci95, result.p, level, contrast.adjusted_p, verdict.seeds_needed]
        words = OUTCOMES[verdict.outcome] + ", on these images" * contrast.only_on_these_images
        words += ", other budget" * (found.a in group.with_other_budgets)
        both = (images.mean if other_weights else None, images.ci95) if (images := found.with_images) else (None, None)
        start = [found.a.label, describe_figure([found.a, found.b], found.metric) if mixed else None, words]
        rows.append([*start, *([None] * 9 if found.other_images else [*figures, *both])])
    columns: dict[str, Kind] = {
        "Variant": "text", "Metric": "text", "Verdict": "text", "Pairs": "count", "Difference": "gain",
        "95% interval": "interval", "p": "p", "p needed": "figure", "Holm p": "p", "Seeds needed": "count",
        "Kept weights": "gain", "Over seeds and images": "interval",
    }  # fmt: skip
    caption = (
        f"{group.title}; {describe_figure(group.arms, group.metric)}. Each variant minus {group.reference.label}, "
        "paired by seed, with the verdict of skcl compare after Holm's correction over the rows."
    )
    if any(contrast.comparison.estimate.p is not None for contrast in group.contrasts):
        caption += " The interval and p cover seed noise, for that pair alone."
        caption += " The p that a verdict needs allows for adding seeds." * (not group.contrasts[0].verdict.planned)
        caption += " The seeds needed are for 80% power."
    caption += " Lower is better." * (figure(group.metric).sign < 0)
    if other_weights:
        caption += " The last interval is of the weights that were kept, which are those of one epoch."
    if with_images and all(found.estimate.n == 1 for found in with_images):
        caption += " With one seed, the last interval covers the test images alone."
    return filled_table(f"{name}-contrasts", f"Against {group.reference.label}", caption, columns, rows, _digits(group))


def ablation_table(group: Group, name: str, published: Mapping[Arm, float]) -> Table | None:
    """Each changed variant against its unchanged form, which need not be the group's baseline."""
    rows = []
    for arm in group.finished:
        plain = group.variant(arm.variant)
        if plain and plain is not arm and (found := paired(arm, plain, group.metric)):
            result, paper = found.estimate, published.get(arm)
            metric = None if found.metric == group.metric else found.figure.label
            rows.append([arm.label, plain.label, metric, result.n, result.mean, result.ci95, paper])
    columns: dict[str, Kind] = {
        "Changed": "text", "Against": "text", "Metric": "text", "Pairs": "count", "Difference": "gain",
        "95% interval": "interval", "The paper's": "gain",
    }  # fmt: skip
    caption = (
        f"{group.title}; {describe_figure(group.arms, group.metric)}. Paired by seed, with no correction for the "
        "number of rows."
    )
    return filled_table(
        f"{name}-ablations", "Each change against its own variant", caption, columns, rows, _digits(group)
    )


def score_table(group: Group, name: str) -> Table | None:
    keys, names = _score_keys(group), method_names(group.finished)
    rows = [
        [
            arm.label,
            names[arm] if names[arm] != arm.label else None,
            len(arm.runs),
            *(mean_sd(values) if (values := arm.values(key)) else None for key in keys),
        ]
        for arm in group.finished
    ]
    columns: dict[str, Kind] = {"Variant": "text", "Method": "text", "Seeds": "count"}
    columns |= dict.fromkeys(_SCORE_TITLES.values(), "spread")
    caption = f"{group.title}. Mean ± SD over seeds, in percent but for NLL." + _best_note(group.finished)
    if any(arm.used_half_b for arm in group.finished):
        caption += " Only half A is held out for a variant whose edges were chosen on half B."
    return filled_table(f"{name}-scores", "Scores", caption, columns, rows)


def run_table(groups: Sequence[Group]) -> Table | None:
    rows = [
        [group.title if len(groups) > 1 else None, arm.label, seed, *map(run.figures.get, _score_keys(group))]
        for group in groups
        for arm in group.arms
        for seed, run in sorted(arm.runs.items())
    ]
    columns: dict[str, Kind] = {"Group": "text", "Variant": "text", "Seed": "count"}
    columns |= dict.fromkeys(_SCORE_TITLES.values(), "score")
    caption = "In percent but for NLL." + _best_note([arm for group in groups for arm in group.finished])
    return filled_table("runs", "Each finished run", caption, columns, rows)


def best_rule(arms: Sequence[Arm]) -> str:
    """The sentence that a column of best epochs needs."""
    on_test = [arm.selects_on_test for arm in arms if arm.runs]
    if all(on_test):
        return "Best selects on the test set."
    return "Best is chosen on validation images" + (
        " where a run has them, else on the test set." if any(on_test) else "."
    )


def _score_keys(group: Group) -> list[str]:
    has_rule = "@" in group.metric
    return [under_rule_of(group.metric, key) if has_rule and not FIGURES[key].epoch else key for key in _SCORE_TITLES]


def _best_note(arms: Sequence[Arm]) -> str:
    return f" {best_rule(arms)}" if any(arm.values("best") for arm in arms) else ""


def problem_table(problems: Sequence[Problem]) -> Table | None:
    rows = [[problem.state, problem.where, problem.detail] for problem in problems]
    columns: dict[str, Kind] = {"State": "text", "Where": "text", "Detail": "text"}
    return filled_table("left-out", "Left out", "No mean or interval counts these.", columns, rows)


def _digits(group: Group) -> int:
    return max((contrast.comparison.digits for contrast in group.contrasts), default=2)
