"""What a report says, and in which order."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from skcl.analysis.breakdown import breakdowns
from skcl.analysis.comparison import FOLDER_CAVEAT, usual_metric
from skcl.analysis.groups import Group, make_groups, missing_seeds
from skcl.analysis.output.plot import Plot
from skcl.analysis.output.table import Table
from skcl.analysis.output.text import counted
from skcl.analysis.paper import PAPER_CREDIT
from skcl.analysis.report import group_figures, group_tables, paper_figures, paper_tables
from skcl.analysis.report.findings import findings, left_out
from skcl.analysis.results import PAPER, RUN_FOLDERS, Arm, Problem, Results
from skcl.errors import UserError, listing, unknown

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
    """One source of results. Nothing in it is computed from another's."""

    title: str
    scope: str
    findings: Sequence[str]
    sections: Sequence[Section]


def compose(results: Results, metric: str | None, baseline: str | None) -> list[Part]:
    names = sorted({name for arm in results.arms for name in (arm.name, arm.label) if arm.runs})
    if baseline and baseline.casefold() not in map(str.casefold, names):
        raise unknown("baseline", baseline, names)
    if metric and names and not any(arm.values(metric) for arm in results.arms):
        raise UserError(f"No run has a figure for {metric}. Choose another --metric.")
    sources = dict.fromkeys([RUN_FOLDERS] * bool(results.strays) + [arm.context.source for arm in results.arms])
    parts: list[Part] = []
    prefixes: set[str] = set()
    for source in sources:
        arms = [arm for arm in results.arms if arm.context.source == source]
        strays = results.strays if source == RUN_FOLDERS else []
        # The paper's files always carry its name, and the user's first source never needs one.
        prefix = "paper-" if source == PAPER else _unique(f"csv-{source}", prefixes) + "-" if parts else ""
        parts.append(_part(source, prefix, arms, strays, metric or usual_metric(arms), baseline))
    return parts


def _part(
    source: str, prefix: str, arms: Sequence[Arm], strays: Sequence[Problem], metric: str, baseline: str | None
) -> Part:
    groups = make_groups(arms, metric, baseline)
    split = breakdowns(groups)
    problems = [*strays, *(problem for arm in arms for _, problem in arm.left_out)]
    problems += [problem for group in groups for problem in missing_seeds(group)]

    def section(name: str, title: str, notes: Iterable[str], blocks: Iterable[Block | None]) -> Section:
        credit = " Source: the paper's own runs." if source == PAPER else ""
        named = [replace(block, name=prefix + block.name, caption=block.caption + credit) for block in blocks if block]
        return Section(prefix + name, title, list(notes), named)

    study: dict[str, Block | None] = {
        "Table 1": paper_tables.table1(groups),
        "Figure 1": paper_figures.figure1(groups),
        "Figure 2": paper_figures.figure2(groups),
        "Table 2": paper_tables.table2(split),
        "Table 3": paper_tables.table3(split),
        "Figure 3": paper_figures.figure3(groups, split),
        "Figure 4": paper_figures.figure4(groups),
        "Table 4": paper_tables.table4(groups),
    }
    absent = sorted(title for title, block in study.items() if block is None)
    no_runs = [f"The variants for these are not among the finished runs: {listing(absent)}."] if absent else []
    sections = [
        section("problems", "Missing, unfinished and damaged runs", [], [group_tables.problem_table(problems)]),
        section("study", "The paper's tables and figures", no_runs, study.values()),
    ]
    taken: set[str] = set()
    for rank, group in enumerate(groups):
        name, drawn = _unique(group.title, taken), rank < _GROUPS_DRAWN
        sections.append(section(name, group.title, _group_notes(group, drawn), _group_blocks(group, name, drawn)))
    choosing = [group_tables.variant_choice_table(groups), group_tables.epoch_choice_table(groups)]
    sections.append(section("choosing", "The cost of choosing on the test set", [], choosing))
    every_run = [paper_tables.per_seed_table(groups, official) for official in (False, True)]
    sections.append(section("runs", "Every run", [], every_run))

    scope = [counted(sum(group.size for group in groups), "finished run") + ".", left_out(problems)]
    if source == PAPER:
        scope.append(PAPER_CREDIT)
    if any(arm.config and arm.config.data.is_benchmark_lookalike for arm in arms):
        scope.append(FOLDER_CAVEAT)
    title = {RUN_FOLDERS: "Your runs", PAPER: "The paper's runs"}.get(source, f"Results in {source}")
    shown = [section for section in sections if section.blocks or section.notes]
    return Part(title, " ".join(filter(None, scope)), findings(groups, split), shown)


def _group_blocks(group: Group, name: str, drawn: bool) -> list[Block | None]:
    tables: list[Block | None] = [group_tables.contrast_table(group, name), group_tables.score_table(group, name)]
    if not drawn:
        return tables
    details = (group_figures.curve_figure, group_figures.class_group_figure, group_figures.class_size_figure)
    return [group_figures.contrast_figure(group, name), *tables, *(figure(group, name) for figure in details)]


def _group_notes(group: Group, drawn: bool) -> list[str]:
    notes = []
    compared = [contrast.comparison.a for contrast in group.contrasts]
    if group.baseline is None and len(group.finished) > 1:
        notes.append("No baseline is among these variants. Name one with --baseline.")
    if group.baseline and (unpaired := [arm.label for arm in group.finished[1:] if arm not in compared]):
        notes.append(f"No seed with this metric pairs with {group.baseline.label}: {listing(unpaired)}.")
    if group.unequal_budgets:
        notes.append(group.unequal_budgets)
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
