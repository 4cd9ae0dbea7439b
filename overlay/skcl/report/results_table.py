"""The table of a paper: methods by data sets and imbalances, with the best in bold and ties marked."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from skcl.comparison.budget import budget_differences, equal_budget
from skcl.comparison.groups import Group, merit
from skcl.comparison.results import Arm, describe_figure
from skcl.output.table import Kind, Standing, Table
from skcl.report.accuracy_table import margin_caption, with_margin
from skcl.report.names import data_name, method_names, setting_name
from skcl.scoring.figures import figure

Column = tuple[str, str]  # a data set and its imbalance
_MEANINGS: dict[Standing, str] = {
    "best": "Bold is the best.",
    "tie": "† ties with it: paired by seed, the difference is not resolved.",
    "no verdict": "? has no verdict against it, as with one seed.",
    "not ranked": "‡ is not ranked, since its budget or its images are not those of the rest.",
}


def standings(group: Group) -> dict[Arm, Standing]:
    """Each variant against the best, by the verdict of `skcl compare`. Only those of one budget are ranked."""
    arms = [arm for arm in group.finished if arm.values(group.metric)]
    if len(arms) < 2:
        return {}

    def is_like(arm: Arm, other: Arm) -> bool:
        # Training that saw half B is flattered on any figure that counts it.
        return not budget_differences(arm, other) and (not arm.used_half_b or figure(group.metric).is_held_out)

    usual = group.baseline if group.baseline in arms else max(arms, key=lambda one: sum(is_like(x, one) for x in arms))
    assert usual
    ranked = [arm for arm in arms if is_like(arm, usual)]
    found: dict[Arm, Standing] = dict.fromkeys(arms, "not ranked")
    if not (best := max(ranked, key=lambda arm: merit(arm, group.metric), default=None)):
        return found
    for arm in ranked:
        verdict = None if arm is best else group.judge(best, arm)
        if verdict and verdict.comparison.other_images:
            continue
        outcome = verdict.outcome if verdict else "none"
        found[arm] = "no verdict" if outcome == "none" else "beaten" if outcome == "better" else "tie"
        if merit(arm, group.metric) == merit(best, group.metric):
            found[arm] = "best"
    # The best of one is no finding.
    if sum(standing != "not ranked" for standing in found.values()) == 1:
        del found[best]
    return found


def results_table(groups: Sequence[Group]) -> Table | None:
    """A block of rows for each setting, so that a group is one column of one block. Nothing is ranked across them."""
    scored = {group: arms for group in groups if (arms := [arm for arm in group.finished if arm.values(group.metric)])}
    if not (every := [arm for arms in scored.values() for arm in arms]):
        return None
    blocks: dict[str, dict[Column, Group]] = defaultdict(dict)
    for group, (arm, *_) in scored.items():
        setting, column = setting_name(arm, every), data_name(arm)
        if column in blocks[setting]:
            setting = ", ".join(filter(None, [setting, f"other images ({group.title})"]))
        blocks[setting][column] = group
    columns = sorted(dict.fromkeys(column for block in blocks.values() for column in block), key=column_order)
    rows: list[list[Any]] = []
    titles = {}
    for setting, block in blocks.items():
        titles[len(rows)] = setting or "Setting not recorded"
        rows += _block_rows(block, columns)

    headings = {name + f", imbalance {ratio}" * bool(ratio): (name, ratio) for name, ratio in columns}
    # A data set may be called Seeds.
    headings = {heading + " (data)" * (heading in ("Method", "Seeds")): parts for heading, parts in headings.items()}
    spans = {heading: (name, ratio and f"IF {ratio}") for heading, (name, ratio) in headings.items()}
    kinds: dict[str, Kind] = {"Method": "text", "Seeds": "figure", **dict.fromkeys(headings, "ranked")}
    metric = next(iter(scored)).metric
    return Table(
        "results",
        "Methods by data set",
        _caption(scored, {cell[2] for row in rows for cell in row[2:] if cell}, len(blocks), columns),
        kinds,
        rows,
        digits=2 if figure(metric).definition.unit == "percent" else 4,
        spans=spans if any(ratio for _, ratio in columns) else {},
        blocks=titles if any(blocks) else {},
    )


def column_order(column: Column) -> tuple[str, float]:
    name, ratio = column
    return name.casefold(), -float(ratio) if ratio.replace(".", "", 1).isdecimal() else 0


def _block_rows(block: dict[Column, Group], columns: Sequence[Column]) -> list[list[Any]]:
    """The baseline comes first, and then the weakest, as in a paper."""
    cells: dict[str, dict[Column, Any]] = defaultdict(dict)
    seeds = defaultdict(list)
    for column, group in block.items():
        names, standing = method_names(group.finished), standings(group)
        for arm in sorted(group.finished, key=lambda arm: (arm is not group.baseline, merit(arm, group.metric))):
            if found := with_margin(arm, group.metric):
                cells[names[arm]][column] = (*found, standing.get(arm))
                seeds[names[arm]].append(len(arm.values(group.metric)))
    return [
        [name, "–".join(map(str, dict.fromkeys((min(seeds[name]), max(seeds[name]))))), *map(row.get, columns)]
        for name, row in cells.items()
    ]


def _caption(scored: dict[Group, list[Arm]], used: set[Standing], blocks: int, columns: Iterable[Column]) -> str:
    every, metric = [arm for arms in scored.values() for arm in arms], next(iter(scored)).metric
    described = {describe_figure(arms, group.metric) for group, arms in scored.items()}
    measure = described.pop() if len(described) == 1 else f"{figure(metric).label}, each setting by its own epoch rule"
    unit = figure(metric).definition.unit
    sentences = [
        f"{measure[0].upper()}{measure[1:]}{f', in {unit}' * bool(unit)}.",
        "Lower is better." * (figure(metric).sign < 0),
        margin_caption(every, figure(metric).split),
        "IF is the largest class over the smallest." * any(ratio for _, ratio in columns),
        "Each block has its own budget, and is ranked alone." * (blocks > 1),
        *(meaning for standing, meaning in _MEANINGS.items() if standing in used),
    ]
    if any(equal_budget(arm, arms[0]) is None for arms in scored.values() for arm in arms[1:]):
        sentences.append("The source cannot show that the budgets are equal.")
    if any(arm.diverged for arm in every):
        sentences.append("Runs that diverged are not counted.")
    return " ".join(filter(None, sentences))
