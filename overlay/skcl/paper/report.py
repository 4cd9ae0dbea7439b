"""The report with what this one study adds to it: its tables and figures, wherever its variants were run."""

from collections.abc import Callable, Sequence
from pathlib import Path

from skcl.comparison.groups import Group
from skcl.comparison.loading import load_results
from skcl.comparison.score_table import TableOptions
from skcl.comparison.verdict import judge
from skcl.errors import listing
from skcl.methods.variants import PAPER_METHOD, VARIANTS
from skcl.output.text import counted, signed
from skcl.paper import figures, graph_tables, tables
from skcl.paper.breakdown import Breakdown, GainPart, breakdowns
from skcl.paper.published import published_curves
from skcl.paper.results import paper_results
from skcl.report import write_results
from skcl.report.chart import Chart, ChartRow
from skcl.report.document import Block, Section, Supplement
from skcl.report.group_chart import OUTCOMES
from skcl.report.names import place_name
from skcl.scoring.figures import figure_key
from skcl.scoring.seeds import ALPHA

_VARIANTS = {row.name for row in VARIANTS if row.method == PAPER_METHOD}
# What the two largest fixes of the paper's section 3 were worth, as the cost of undoing each.
_ABLATIONS = {"bcl+cutout=0": -2.10, "concutmix+cutmix_probability=1": -2.89}


def write_report(
    paths: Sequence[Path],
    out: Path,
    *,
    paper: bool = False,
    metric: str | None = None,
    epoch: str | None = None,
    planned: bool = False,
    baseline: str | None = None,
    expected: Sequence[Path] = (),
    options: TableOptions | None = None,
    say: Callable[[str], None] | None = None,
) -> Path:
    """Report on folders of runs and CSV files, and return the HTML page.

    `paper` adds the paper's own runs, in a part of their own. `expected` names run folders that are listed as missing
    if they are not found, and `options` say how to read CSV files.
    """
    key = figure_key(metric, epoch)
    results = load_results(paths, paper_results() if paper else None, expected=expected, options=options)
    return write_results(
        results, out, metric=key, planned=planned, baseline=baseline, study=supplement, inputs=paths, say=say
    )


def supplement(groups: Sequence[Group]) -> Supplement:
    """Empty unless the groups hold some of the paper's variants."""
    groups = [group for group in groups if any(arm.variant in _VARIANTS for arm in group.arms)]
    like_the_paper = [group for group in groups if tables.is_papers_kind(group)]
    split = breakdowns(like_the_paper)
    numbered: dict[str, Block | None] = {
        "Table 1": tables.table1(like_the_paper),
        "Figure 1": figures.figure1(like_the_paper),
        "Figure 2": figures.figure2(like_the_paper),
        "Table 2": tables.table2(split),
        "Table 3": tables.table3(split),
        "Figure 3": figures.figure3(like_the_paper, split),
        "Figure 4": figures.figure4(like_the_paper),
        "Table 4": tables.table4(like_the_paper),
    }
    absent = sorted(title for title, block in numbered.items() if block is None)
    notes = [f"The variants for these are not among the finished runs: {listing(absent)}."]
    blocks = [*numbered.values(), graph_tables.overlap_table(groups), graph_tables.rewiring_table(groups)]
    blocks += [tables.per_seed_table(groups, official) for official in (False, True)]
    shown = [block for block in blocks if block]
    logs = {group: published_curves(group.context, group.epochs) for group in groups}
    changed = [arm for group in groups if tables.is_papers_setting(group) for arm in group.arms]
    return Supplement(
        [Section("study", "The paper's tables and figures", notes * (0 < len(absent) < len(numbered)), shown)],
        next((_answer(one, groups) for one in split if one.schedule and one.graph), None),
        {group: ("ConCutMix's logs, best so far", curves) for group, curves in logs.items()},
        {arm: _ABLATIONS[arm.name] for arm in changed if arm.name in _ABLATIONS},
    )


def _answer(breakdown: Breakdown, groups: Sequence[Group]) -> tuple[str, Chart]:
    """Where the claimed gain comes from, which is the study's question."""
    schedule, graph = breakdown.schedule, breakdown.graph
    assert schedule and graph and breakdown.with_graph
    group = next(group for group in groups if breakdown.with_graph in group.arms)

    def row(label: str, step: GainPart) -> ChartRow:
        if not (found := step.comparison):
            return ChartRow(label, step.gain, "none", signed(step.gain), step.source)
        result, verdict = found.estimate, judge(found, group.tried, group.planned)
        deciding = result.interval(verdict.level) if verdict.level < ALPHA else None
        label, remark = f"{label} ({counted(result.n, 'seed')})", OUTCOMES[verdict.outcome]
        seeds = [a - b for a, b in found.pairs.values()]
        return ChartRow(label, step.gain, verdict.outcome, signed(step.gain), remark, result.ci95, deciding, seeds)

    rows = [row(schedule.title, schedule), row("The language graph", graph)]
    noise = {"better": "beyond", "worse": "beyond", "unresolved": "within"}.get(rows[-1].kind)
    ending = f"the graph for {signed(graph.gain)}, " + (
        f"which is {noise} seed noise." if noise else "with no verdict."
    )
    place = place_name(breakdown.with_graph)
    if breakdown.total is not None and breakdown.claim and breakdown.pipeline:
        claim, pipeline = breakdown.claim, breakdown.pipeline
        rows = [row("SKCL's claim over BCL", claim), row("ConCutMix's pipeline", pipeline), *rows]
        start = (
            f"Of the {signed(claim.gain)} points that SKCL claims over BCL, ConCutMix's pipeline accounts for "
            f"{signed(pipeline.gain)}, the longer schedule for {signed(schedule.gain)}, and"
        )
    else:
        start = f"The longer schedule accounts for {signed(schedule.gain)} points of ConCutMix's score, and"
    caption = (
        "Dots are differences between the means of all seeds. Rings are the seeds that pair, and a bar is the 95% "
        "interval over those. The steps come from different runs, so they need not add up."
    )
    caption += " For a verdict, the thin line must stay clear of zero too." * any(row.deciding for row in rows)
    title = ", ".join(filter(None, [place, "official recipe"]))
    return f"{start} {ending}", Chart("claim", title, caption, "Gain in top-1 accuracy at the best epoch", rows)
