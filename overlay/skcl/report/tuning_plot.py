"""What tuning tried and what it chose, on validation images."""

import contextlib
from collections.abc import Iterable, Mapping
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from skcl.comparison.results import Arm
from skcl.errors import UserError, listing
from skcl.output.plot import BLUE, GREEN, GREY, INK, ORANGE, PINK, RED, SKY, Plot, plot, plot_label
from skcl.output.table import Kind, Table
from skcl.report.figure_layout import WIDTH, legend, mark, panels
from skcl.runs.trials import TRIALS_FILE, Trials, load_trials
from skcl.scoring.metrics import METRICS

_COLOURS, _MARKERS = (BLUE, ORANGE, GREEN, PINK, SKY, RED), "osD^v"
# Where the panel's height is 1, this is the row of the trials that have no score.
_DIVERGED_AT = 0.04


def tuning_blocks(arms: Iterable[Arm], name: str) -> list[Table | Plot]:
    """Nothing unless a tuned arm has the file of its trials beside it. `name` starts the names of their files."""
    by_metric: dict[str, dict[str, Trials]] = {}
    for arm in arms:
        if arm.config and arm.config.trials and arm.runs:
            # The test scores do not depend on that file, so its loss is no reason to withhold them.
            with contextlib.suppress(UserError):
                if found := load_trials(Path(next(iter(arm.runs.values())).where).parent):
                    by_metric.setdefault(found.metric, {})[arm.label] = found
    return [
        block(f"{name}-tuning-{metric}", methods)
        for metric, methods in by_metric.items()
        for block in (choice_table, tuning_plot)
    ]


def choice_table(name: str, methods: Mapping[str, Trials]) -> Table:
    """`methods` were all chosen by one metric."""
    rows, at_an_end = [], []
    for label, found in methods.items():
        chosen = ", ".join(f"{key}={_shown(value)}" for key, value in found.winner.values.items())
        rows.append([label, chosen, len(found.trials), found.validation_images, found.winner.score])
        at_an_end += [f"{key} of {label}" for key in found.winner.values if _is_at_an_end(found, key)]
    columns: dict[str, Kind] = {"Variant": "text", "Chosen": "text", "Trials": "count", "Validation images": "count"}
    caption = (
        f"The score is {_metric(methods)} on validation images. As the best of its trials, it flatters the winner."
    )
    if at_an_end:
        caption += f" A better value may lie beyond these, which are the least or most tried: {listing(at_an_end)}."
    return Table(name, "What tuning chose", caption, columns | {"Validation score": "score"}, rows)


def tuning_plot(name: str, methods: Mapping[str, Trials]) -> Plot:
    """A panel for each option, with every trial of the methods that tuned it."""
    options = list(dict.fromkeys(key for found in methods.values() for key in found.winner.values))
    looks = dict(zip(methods, zip(cycle(_COLOURS), cycle(_MARKERS)), strict=False))
    diverged = any(trial.score is None for found in methods.values() for trial in found.trials)
    columns = 2 if len(options) in (1, 2, 4) else 3

    def draw(figure: Figure) -> None:
        every = panels(figure, [""] * len(options), columns)
        for index, (axes, key) in enumerate(zip(every, options, strict=True)):
            if index:
                axes.sharey(every[0])
            if index % columns == 0:
                axes.set_ylabel(f"Validation {_metric(methods)}")
            axes.margins(x=0.08, y=0.15 if diverged else 0.08)
            _draw_option(axes, key, {label: one for label, one in methods.items() if key in one.winner.values}, looks)
        entries = [(plot_label(label), mark(*look)) for label, look in looks.items()]
        entries.append(("chosen", mark(INK, markerfacecolor="none", markersize=11)))
        legend(figure, entries + [("diverged", mark(GREY, "x"))] * diverged)

    caption = (
        "Each mark is a trial, scored on validation images. A method's options vary together, so a panel shows their "
        f"effects too. The figures are in {TRIALS_FILE}, beside each winner's runs."
    )
    inches = WIDTH, 0.6 + 2.3 * -(-len(options) // columns)
    return plot(f"{name}-trials", "Validation score against each tuned option", caption, inches, draw)


def _draw_option(axes: Axes, key: str, methods: Mapping[str, Trials], looks: Mapping[str, tuple[str, str]]) -> None:
    values = [trial.values[key] for found in methods.values() for trial in found.trials]
    names = [] if all(map(_is_number, values)) else sorted({_shown(value) for value in values})
    for label, found in methods.items():
        colour, marker = looks[label]
        for trial in found.trials:
            x = names.index(_shown(trial.values[key])) if names else trial.values[key]
            if trial.score is None:
                axes.plot(x, _DIVERGED_AT, "x", color=colour, transform=axes.get_xaxis_transform())
                continue
            axes.plot(x, trial.score, marker, color=colour, markersize=5, alpha=0.85)
            if trial is found.winner:
                axes.plot(x, trial.score, "o", color=INK, markerfacecolor="none", markersize=11)
    if names:
        axes.set_xticks(range(len(names)), map(plot_label, names))
        axes.set_xlim(-0.5, len(names) - 0.5)
    elif min(values) > 0 and (
        max(values) > 30 * min(values) or any(key in one.logarithmic for one in methods.values())
    ):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if max(values) > 100 * min(values) else (1, 2, 5)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=all(isinstance(value, int) for value in values)))
    axes.set_xlabel(plot_label(key))
    axes.grid(axis="y")


def _metric(methods: Mapping[str, Trials]) -> str:
    name = next(iter(methods.values())).metric
    return METRICS[name].label if name in METRICS else name


def _is_at_an_end(found: Trials, key: str) -> bool:
    values = [trial.values[key] for trial in found.trials]
    is_a_scale = all(map(_is_number, values)) and len(set(values)) > 2
    return is_a_scale and found.winner.values[key] in {min(values), max(values)} - {0}


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_shown, value))
    return f"{value:g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)
