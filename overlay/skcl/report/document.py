"""What a report says, and in which order."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from skcl.comparison.caveats import (
    cost_notes,
    data_notes,
    divergence_notes,
    epoch_rule_notes,
    precision_notes,
    process_notes,
)
from skcl.comparison.difference import usual_metric
from skcl.comparison.groups import Group, make_groups, missing_seeds
from skcl.comparison.results import PAPER, RUN_FOLDERS, Results
from skcl.errors import UserError, listing, unknown
from skcl.output.plot import Plot
from skcl.output.table import Table
from skcl.output.text import counted
from skcl.paper import figures as paper_figures
from skcl.paper import graph_tables
from skcl.paper import tables as paper_tables
from skcl.paper.breakdown import breakdowns
from skcl.paper.tables import is_papers_kind
from skcl.report import group_figures, group_tables
from skcl.report.class_table import class_table
from skcl.report.findings import findings, left_out
from skcl.report.headline import headline_table
from skcl.scoring.figures import figure

# A group's figures take seconds to draw. Smaller groups past this many have their tables alone.
_GROUPS_DRAWN = 6
Block = Table | Plot


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    notes: Sequence[str]
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Part:
    """One source of results. Nothing in it is computed from another's.

    `notes` are the caveats on its findings, and `headlines` the main tables of the user's own groups.
    """

    title: str
    scope: str
    findings: Sequence[str]
    notes: Sequence[str]
    headlines: Sequence[Table]
    sections: Sequence[Section]


def compose(results: Results, metric: str | None, baseline: str | None, planned: bool = False) -> list[Part]:
    names = sorted({name for arm in results.arms for name in (arm.name, arm.label) if arm.runs})
    if baseline and baseline.casefold() not in map(str.casefold, names):
        raise unknown("baseline", baseline, names)
    if metric and names and not any(arm.values(metric) for arm in results.arms):
        raise UserError(f"No run has a figure for {metric}. Choose another --metric or --epoch.")
    sources = dict.fromkeys(
        [RUN_FOLDERS] * bool(results.strays.get(RUN_FOLDERS)) + [arm.context.source for arm in results.arms]
    )
    parts: list[Part] = []
    prefixes: set[str] = set()
    for source in sources:
        # The paper's files always carry its name, and the user's first source never needs one.
        prefix = "paper-" if source == PAPER else _unique(f"csv-{source}", prefixes) + "-" if parts else ""
        parts.append(_part(source, prefix, results, metric, baseline, planned))
    return parts


def _part(source: str, prefix: str, results: Results, metric: str | None, baseline: str | None, planned: bool) -> Part:
    arms = [arm for arm in results.arms if arm.context.source == source]
    groups = make_groups(arms, metric or usual_metric(arms), baseline, planned)
    like_the_paper = [group for group in groups if is_papers_kind(group)]
    split = breakdowns(like_the_paper)
    problems = [*results.strays.get(source, ()), *(problem for arm in arms for _, problem in arm.left_out)]
    problems += [problem for group in groups for problem in missing_seeds(group)]

    def section(name: str, title: str, notes: Iterable[str], blocks: Iterable[Block | None]) -> Section:
        credit = " Source: the paper's own runs." if source == PAPER else ""
        named = [replace(block, name=prefix + block.name, caption=block.caption + credit) for block in blocks if block]
        return Section(prefix + name, title, list(notes), named)

    headlines = {group: headline_table(group) for group in groups}
    study: dict[str, Block | None] = {
        "Table 1": paper_tables.table1(like_the_paper),
        "Figure 1": paper_figures.figure1(like_the_paper),
        "Figure 2": paper_figures.figure2(like_the_paper),
        "Table 2": paper_tables.table2(split),
        "Table 3": paper_tables.table3(split),
        "Figure 3": paper_figures.figure3(like_the_paper, split),
        "Figure 4": paper_figures.figure4(like_the_paper),
        "Table 4": paper_tables.table4(like_the_paper),
    }
    absent = sorted(title for title, block in study.items() if block is None)
    no_runs = [f"The variants for these are not among the finished runs: {listing(absent)}."]
    on_the_graph = [graph_tables.overlap_table(groups), graph_tables.rewiring_table(groups)]
    sections = [
        section("problems", "Runs that are left out", [], [group_tables.problem_table(problems)]),
        section("study", "The paper's tables and figures", no_runs * (0 < len(absent) < len(study)), study.values()),
        section("graph", "What the models know of the graph", [], on_the_graph),
    ]
    taken: set[str] = set()
    for rank, group in enumerate(groups):
        name, drawn = _unique(group.title, taken), rank < _GROUPS_DRAWN
        headline = headlines[group]
        blocks = [headline and replace(headline, name=f"{name}-{headline.name}"), *_group_blocks(group, name, drawn)]
        sections.append(section(name, group.title, _group_notes(group, drawn), blocks))
    choosing = [group_tables.variant_choice_table(groups), group_tables.epoch_choice_table(groups)]
    sections.append(section("choosing", "The cost of choosing on the test set", [], choosing))
    every_run = [paper_tables.per_seed_table(groups, official) for official in (False, True)]
    sections.append(section("runs", "Every run", [], every_run))

    scope = [counted(sum(group.size for group in groups), "finished run") + ".", left_out(problems)]
    notes = data_notes(arm.config for arm in arms)
    (scope if source == PAPER else notes).extend(results.notes.get(source, ()))
    for group in groups:
        start = f"{group.title}: " if len(groups) > 1 else ""
        found = [
            note for notes_on in (divergence_notes, precision_notes, process_notes) for note in notes_on(group.arms)
        ]
        notes += [start + note for note in (*found, *epoch_rule_notes(group.arms, figure(group.metric).epoch))]
    mine = [table for table in headlines.values() if table and source != PAPER]
    title = {RUN_FOLDERS: "Your runs", PAPER: "The paper's runs"}.get(source, f"Results in {source}")
    shown = [section for section in sections if section.blocks or section.notes]
    return Part(title, " ".join(filter(None, scope)), findings(groups, split), notes, mine, shown)


def _group_blocks(group: Group, name: str, drawn: bool) -> list[Block | None]:
    makers = (group_tables.contrast_table, group_tables.ablation_table, group_tables.score_table)
    tables: list[Block | None] = [table(group, name) for table in makers]
    classes = class_table(group, name)
    if not drawn:
        return [*tables, classes]
    details = (group_figures.curve_figure, group_figures.class_group_figure, group_figures.class_size_figure)
    return [group_figures.contrast_figure(group, name), *tables, *(draw(group, name) for draw in details), classes]


def _group_notes(group: Group, drawn: bool) -> list[str]:
    notes = []
    compared = [contrast.comparison.a for contrast in group.contrasts]
    if group.baseline is None and len(group.finished) > 1:
        notes.append("No baseline is among these variants. Name one with --baseline.")
    if group.baseline and (unpaired := [arm.label for arm in group.finished[1:] if arm not in compared]):
        notes.append(f"No seed with this metric pairs with {group.baseline.label}: {listing(unpaired)}.")
    if group.unequal_budgets:
        notes.append(group.unequal_budgets)
    notes += cost_notes(group.arms)
    if not drawn:
        notes.append(
            f"Figures are drawn for the {_GROUPS_DRAWN} largest groups. Report on this one alone to see its own."
        )
    return notes


def _unique(title: str, taken: set[str]) -> str:
    """A name that suits a file, a link and a LaTeX label."""
    name = stem = "-".join(re.findall("[a-z0-9]+", title.lower().replace(" recipe", "").replace(" engine", "")))[-80:]
    copies = 1
    while name in taken:
        copies += 1
        name = f"{stem}-{copies}"
    taken.add(name)
    return name
