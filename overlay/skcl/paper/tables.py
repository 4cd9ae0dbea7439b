"""The paper's Tables 1 to 6, filled with whatever runs there are."""

from collections.abc import Iterator, Sequence
from typing import Any

from skcl.comparison.difference import Comparison, paired
from skcl.comparison.groups import Group
from skcl.comparison.results import RESNET32, Arm, context_titles
from skcl.output.table import Kind, Table, filled_table
from skcl.paper.breakdown import Breakdown, GainPart
from skcl.paper.published import METHOD_NAMES, published
from skcl.report.group_tables import best_rule
from skcl.scoring.figures import FIGURES
from skcl.scoring.seeds import mean_sd
from skcl.tables import column_key

# The change, the reference, the changed variant, and the metric if it is not the paper's for that recipe.
CHANGES = (
    ("CutMix branch", "skcl", "cutmixcombo", None),
    ("CutMix branch, on pf_graph", "skcl", "pf_full", None),
    ("Joint member sets", "skcl", "pf_joint", None),
    ("Adaptive graph", "skcl", "adapt", None),
    ("Adaptive graph", "skcl_full", "skcl_adapt", None),
    ("Graph weight 0.5 instead of 1", "skcl_full", "skcl_full05", None),
    ("Graph label smoothing", "concutmix", "skcl_ls", "few@last10"),
)
SCORE_TITLES = {
    "last10": "Last-10", "best": "Best", "a_at_best_b": "A at best B", "balanced": "Balanced", "half_a": "Half A",
    "half_b": "Half B", "many": "Many", "medium": "Medium", "few": "Few",
}  # fmt: skip


def is_official(group: Group) -> bool:
    return group.context.recipe == "official"


def is_papers_kind(group: Group) -> bool:
    """Whether the published figures can stand beside it: they are of ResNet-32 from scratch, at imbalance 100."""
    context = group.context
    return column_key(context.backbone) in ("", RESNET32) and context.imbalance in ("", "100")


def is_papers_setting(group: Group) -> bool:
    """Whether the figures in the paper's text, which are of its own framework on CIFAR-100-LT, can stand beside it."""
    return is_papers_kind(group) and (group.context.dataset, group.context.recipe) == ("cifar100-lt", "own")


def spread(arm: Arm, metric: str) -> tuple[float, float | None] | None:
    return mean_sd(values) if (values := arm.values(metric)) else None


def paper_contrasts(
    groups: Sequence[Group], reference: str, changed: str, metric: str | None = None
) -> Iterator[tuple[Group, Comparison]]:
    """One variant against another, wherever both were run: by best epoch on the official recipe, else by last-10."""
    for group in groups:
        a, b = group.variant(changed), group.variant(reference)
        if a and b and (found := paired(a, b, metric or ("best" if is_official(group) else "last10"))):
            yield group, found


def table1(groups: Sequence[Group]) -> Table | None:
    own = [group for group in groups if not is_official(group)]
    titles = context_titles((group.context for group in own), brief=True)
    rows = []
    for group in own:
        for variant, method in METHOD_NAMES.items():
            if (arm := group.variant(variant)) and (ours := spread(arm, "last10")):
                entry = published(group.context).get(variant)
                theirs = (entry.top1, entry.epochs, ours[0] - entry.top1) if entry else (None,) * 3
                rows.append([titles[group.context], method, group.epochs, len(arm.values("last10")), ours, *theirs])
    columns: dict[str, Kind] = {
        "Data": "text", "Method": "text", "Epochs": "count", "Seeds": "count", "Measured": "spread",
        "Published": "score", "Published epochs": "count", "Measured − published": "gain",
    }  # fmt: skip
    caption = (
        "Top-1 accuracy in percent: mean ± SD over seeds of the last-10 mean. "
        "Published values, where there are any, are SKCL's table, and are best epochs."
    )
    return filled_table("table1", "Table 1: SKCL built on BCL", caption, columns, rows)


def table2(breakdowns: Sequence[Breakdown]) -> Table | None:
    titles = context_titles((breakdown.context for breakdown in breakdowns), brief=True)
    rows: list[list[Any]] = []
    for breakdown in breakdowns:
        where = titles[breakdown.context]
        methods = [("ConCutMix", arm) for arm in breakdown.baselines]
        if breakdown.with_graph:
            methods.append((f"ConCutMix + SKCL ({breakdown.with_graph.label})", breakdown.with_graph))
        for method, arm in methods:
            rows.append(
                [where, method, arm.epochs, len(arm.values("best")), spread(arm, "best"), spread(arm, "last10")]
            )
        if entry := published(breakdown.context).get("skcl"):
            rows.append([where, "SKCL, published", entry.epochs, None, (entry.top1, None), None])
    columns: dict[str, Kind] = {
        "Data": "text", "Method": "text", "Epochs": "count", "Seeds": "count", "Best epoch": "spread",
        "Last-10 mean": "spread",
    }  # fmt: skip
    caption = "The official recipe. Top-1 accuracy in percent, mean ± SD over seeds."
    return filled_table("table2", "Table 2: ConCutMix with and without SKCL", caption, columns, rows)


def table3(breakdowns: Sequence[Breakdown]) -> Table | None:
    def cells(step: GainPart) -> list[Any]:
        result = step.comparison and step.comparison.estimate
        by_seed = (result.n, result.mean, result.ci95) if result else (None,) * 3
        return [step.title, step.source, step.before, step.after, step.gain, *by_seed]

    measured = [breakdown for breakdown in breakdowns if breakdown.schedule or breakdown.graph]
    titles = context_titles((breakdown.context for breakdown in measured), brief=True)
    rows = []
    for breakdown in measured:
        steps = [cells(step) for step in (breakdown.pipeline, breakdown.schedule, breakdown.graph) if step]
        if breakdown.total is not None:
            steps.append(["Sum", None, None, None, breakdown.total, None, None, None])
        if breakdown.claim:
            steps.append(cells(breakdown.claim))
        rows += [[titles[breakdown.context], *step] for step in steps]
    columns: dict[str, Kind] = {
        "Data": "text", "Step": "text", "Source": "text", "From": "score", "To": "score", "Gain": "gain",
        "Pairs": "count", "Paired gain": "gain", "95% interval": "interval",
    }  # fmt: skip
    caption = (
        "Best epoch, as in the original papers. Gain is between the means of all seeds; the paired gain uses the "
        "seeds that both sides have. The steps come from different runs, so they are not exactly additive, "
        "and are summed only at the claim's own 200 and 300 epochs."
    )
    return filled_table("table3", "Table 3: Pipeline, schedule and graph", caption, columns, rows)


def table4(groups: Sequence[Group]) -> Table | None:
    titles = context_titles((group.context for group in groups), brief=True)
    rows = []
    for change, reference, changed, metric in CHANGES:
        for group, found in paper_contrasts(groups, reference, changed, metric):
            result, (after, before) = found.estimate, found.means
            where = [change, f"{found.b.label} → {found.a.label}", titles[group.context], found.figure.label]
            rows.append([*where, group.epochs, result.n, before, after, result.mean, result.ci95])
    columns: dict[str, Kind] = {
        "Change": "text", "Variants": "text", "Data": "text", "Metric": "text", "Epochs": "count", "Pairs": "count",
        "Reference": "score", "Changed": "score", "Gain": "gain", "95% interval": "interval",
    }  # fmt: skip
    caption = (
        "Each change wherever it was run, whether or not it helped there; the paper prints a selection. "
        "Paired by seed, with no correction for the number of rows."
    )
    return filled_table("table4", "Table 4: Changes to SKCL", caption, columns, rows)


def per_seed_table(groups: Sequence[Group], official: bool) -> Table | None:
    """Table 6 for the official recipe, and Table 5 for the rest."""
    chosen = [group for group in groups if is_official(group) == official]
    titles = context_titles((group.context for group in chosen), brief=True)
    rows = [
        [
            run.name or None,
            arm.label,
            titles[group.context],
            arm.epochs or None,
            seed,
            *(run.figures.get(key if FIGURES[key].epoch else f"{key}@last10") for key in SCORE_TITLES),
        ]
        for group in chosen
        for arm in group.arms
        for seed, run in sorted(arm.runs.items())
        if run.config or not run.scores
    ]
    columns: dict[str, Kind] = {"Run": "text", "Variant": "text", "Data": "text", "Epochs": "count", "Seed": "count"}
    columns |= dict.fromkeys(SCORE_TITLES.values(), "score")
    number, recipes = (6, "the official recipe") if official else (5, "every recipe but the official one")
    best = best_rule([arm for group in chosen for arm in group.arms])
    caption = f"Accuracy in percent. {best} Halves and groups are means over the last ten epochs."
    return filled_table(f"table{number}", f"Table {number}: Each run of {recipes}", caption, columns, rows)
