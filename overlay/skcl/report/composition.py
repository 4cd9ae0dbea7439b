"""What a report says, and in which order."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from skcl.comparison.groups import Group, make_groups, missing_seeds
from skcl.comparison.results import GIVEN, PAPER, RUN_FOLDERS, Results
from skcl.comparison.run_folders import arms_beside
from skcl.errors import UserError, unknown
from skcl.output.text import counted
from skcl.report import choosing, group_figures, group_tables
from skcl.report.accuracy_table import accuracy_table
from skcl.report.answer import answer, group_answer
from skcl.report.caveats import fold_caveats
from skcl.report.class_table import class_table
from skcl.report.document import Block, Part, Section, Supplement
from skcl.report.group_chart import group_chart
from skcl.report.names import data_name, place_name, setting_name
from skcl.report.results_table import column_order, results_table
from skcl.report.tuning_plot import tuning_blocks

# A group's figures take seconds to draw. Smaller groups past this many have their tables alone.
_GROUPS_DRAWN = 6
_OPENING_CHARTS = 4
_TITLES = {RUN_FOLDERS: "Your runs", PAPER: "The paper's runs", GIVEN: "Your scores"}
Study = Callable[[Sequence[Group]], Supplement]


def compose(
    results: Results, metric: str | None, baseline: str | None, planned: bool, study: Study | None
) -> list[Part]:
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
        arms = [arm for arm in results.arms if arm.context.source == source]
        groups = make_groups(arms, metric, baseline, planned, beside=arms_beside(*arms))
        # The paper's files always carry its name, and the user's first source never needs one.
        prefix = "paper-" if source == PAPER else _unique(f"csv-{source}", prefixes) + "-" if parts else ""
        parts.append(_part(source, prefix, results, groups, study(groups) if study else Supplement()))
    return parts


def _part(source: str, prefix: str, results: Results, groups: Sequence[Group], supplement: Supplement) -> Part:
    arms = [arm for group in groups for arm in group.arms]
    problems = [*results.strays.get(source, ()), *(problem for arm in arms for _, problem in arm.left_out)]
    problems += [problem for group in groups for problem in missing_seeds(group)]
    credit = " Source: the paper's own runs." * (source == PAPER)

    def section(name: str, title: str, notes: Iterable[str], blocks: Iterable[Block | None]) -> Section:
        named = [replace(block, name=prefix + block.name, caption=block.caption + credit) for block in blocks if block]
        return Section(prefix + name, title, list(notes), named)

    taken = {"results", "choosing", "runs", *(one.name for one in supplement.sections)}
    names = {group: _unique(group.title, taken) for group in groups}
    titles = _titles(groups)
    scope = counted(sum(group.size for group in groups), "finished run") + "."
    if supplement.answer:
        sentence, opening, in_front = supplement.answer[0], [supplement.answer[1]], []
    else:
        telling = [group for group in groups if group.contrasts] or [group for group in groups if group.size]
        in_front = sorted(telling[:_OPENING_CHARTS], key=lambda group: column_order(data_name(group.arms[0])))
        if len(telling) > len(in_front):
            scope += f" These are the largest {len(in_front)} of {len(telling)} settings, and the rest follow."
        charts = (group_chart(group, names[group], titles[group]) for group in in_front)
        sentence, opening = answer(groups), [chart for chart in charts if chart]

    overview, accuracies = results_table(groups), {group: accuracy_table(group, names[group]) for group in groups}
    sections = [section("results", "All results", [], [overview])]
    sections += [section(one.name, one.title, one.notes, one.blocks) for one in supplement.sections]
    for rank, group in enumerate(groups):
        name, drawn = names[group], rank < _GROUPS_DRAWN
        notes = [text for text in [group_answer(group)] if text != sentence] if len(group.finished) > 1 else []
        notes += [f"Figures are drawn for the {_GROUPS_DRAWN} largest groups only."] * (not drawn)
        chart = group_chart(group, name, titles[group]) if drawn and group not in in_front else None
        blocks = [chart, accuracies[group], *_group_blocks(group, name, drawn, supplement)]
        sections.append(section(name, titles[group], notes, blocks))
    costs = [choosing.variant_choice_table(groups), choosing.epoch_choice_table(groups)]
    sections.append(section("choosing", "The cost of choosing", choosing.sentences(groups), costs))
    runs = [group_tables.problem_table(problems), group_tables.run_table(groups) if source != PAPER else None]
    sections.append(section("runs", "Every run", [], runs))

    notes = results.notes.get(source, [])
    return Part(
        _TITLES.get(source, f"Results in {source}"),
        scope,
        [sentence],
        notes * (source == PAPER),
        [table for table in [overview if len(groups) > 1 else None, *accuracies.values()] if table and source != PAPER],
        [one for one in sections if one.blocks or one.notes],
        [replace(chart, name=prefix + chart.name, caption=chart.caption + credit) for chart in opening],
        fold_caveats(groups, problems, notes * (source != PAPER)),
    )


def _titles(groups: Sequence[Group]) -> dict[Group, str]:
    """The readable ones, but for groups that would share theirs."""
    firsts = [group.arms[0] for group in groups]
    titles = [", ".join(filter(None, [place_name(arm), setting_name(arm, firsts)])) for arm in firsts]
    return {
        group: title or "The test images" if titles.count(title) == 1 else group.title
        for group, title in zip(groups, titles, strict=True)
    }


def _group_blocks(group: Group, name: str, drawn: bool, supplement: Supplement) -> list[Block | None]:
    blocks: list[Block | None] = [
        group_tables.contrast_table(group, name),
        group_tables.ablation_table(group, name, supplement.gains),
        group_tables.score_table(group, name),
        *tuning_blocks(group.arms, name),
    ]
    if drawn:
        blocks.append(group_figures.curve_figure(group, name, *supplement.curves.get(group, ("", ()))))
        blocks += [group_figures.class_group_figure(group, name), group_figures.class_size_figure(group, name)]
    return [*blocks, class_table(group, name)]


def _unique(title: str, taken: set[str]) -> str:
    """A name that suits a file, a link and a LaTeX label."""
    words = re.findall("[a-z0-9]+", title.lower().replace(" recipe", "").replace(" engine", ""))
    name = stem = "-".join(words)[-80:].lstrip("-") or "data"
    copies = 1
    while name in taken:
        copies += 1
        name = f"{stem}-{copies}"
    taken.add(name)
    return name
