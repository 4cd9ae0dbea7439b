"""The figures of one group: learning curves, Many/Medium/Few, and accuracy against class size."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from skcl.comparison.groups import Group
from skcl.comparison.results import Arm, describe_figure
from skcl.output.plot import BLUE, GREEN, GREY, INK, ORANGE, PINK, RED, SKY, Plot, plot, plot_label
from skcl.report.class_table import aligned_scores, class_accuracy, class_sizes
from skcl.report.figure_layout import (
    MOST_ROWS,
    WIDTH,
    band_mark,
    legend,
    line_mark,
    mark,
    open_mark,
    shortened,
)
from skcl.report.forest_plot import Effect, draw_forest, forest_height
from skcl.scoring.figures import figure as figure_of
from skcl.scoring.figures import under_rule_of
from skcl.scoring.shots import FEW_BELOW, GROUPS, MANY_ABOVE

_COLOURS = (INK, BLUE, ORANGE, GREEN, PINK, SKY, RED)
_SIZE_BINS = 8


def class_group_figure(group: Group, name: str) -> Plot | None:
    keys = [under_rule_of(group.metric, part) if "@" in group.metric else part for part in GROUPS]
    parts = [part for part in keys if any(arm.values(part) for arm in group.arms)]
    arms = [arm for arm in group.arms if any(arm.values(part) for part in parts)]
    if not (shown := arms[:MOST_ROWS]):
        return None

    def draw(figure: Figure) -> None:
        for axes, part in zip(figure.subplots(1, len(parts), sharey=True, squeeze=False)[0], parts, strict=True):
            effects = []
            for arm in shown:
                values, colour = arm.values(part), INK if arm is group.baseline else BLUE
                effects.append(Effect(plot_label(arm.label), fmean(values or [np.nan]), None, colour, values))
                if arm is group.baseline and values:
                    axes.axvline(fmean(values), color=GREY, linewidth=0.8, zorder=1)
            draw_forest(axes, effects, zero=False)
            axes.set(title=figure_of(part).label, xlabel="Accuracy (%)")
        key: dict[str, Artist] = {"one seed": open_mark(BLUE), "mean": mark(BLUE)}
        if group.baseline in shown:
            key |= {"baseline": mark(INK), "baseline's mean": line_mark(GREY, linewidth=0.8)}
        legend(figure, key)

    caption = (
        f"{describe_figure(shown, parts[0]).replace(figure_of(parts[0]).label, 'Accuracy', 1)}. "
        f"Many is more than {MANY_ABOVE} training images, "
        f"and Few is fewer than {FEW_BELOW}. Each panel has its own scale."
    ) + shortened(len(shown), len(arms), "variants")
    return plot(f"{name}-groups", "Many, Medium and Few", caption, (WIDTH, forest_height(len(shown)) + 0.3), draw)


def curve_figure(group: Group, name: str, source: str = "", logs: Sequence[Sequence[float]] = ()) -> Plot | None:
    """`logs` are published curves of the same schedule, and `source` says whose."""

    def curves(arm: Arm) -> list[np.ndarray]:
        # A method without steps has one point, which is no curve.
        runs = [] if arm.config and arm.config.stepless else arm.runs.values()
        return [run.curve for run in runs if run.curve is not None]

    arms = [arm for arm in group.arms if curves(arm) or arm.unfinished]
    if not (shown := arms[: len(_COLOURS)]):
        return None
    colours = _colours(group, shown)
    # More than three bands hide each other.
    banded = shown if len(shown) <= 3 else shown[:1]
    # The differences that matter are a point wide, and come after the last drop in the learning rate.
    zoomed = group.epochs >= 40 and group.size > 0
    windows = [0, group.epochs * 4 // 5] if zoomed else [0]

    def draw(figure: Figure) -> None:
        row = figure.subplots(1, len(windows), squeeze=False, width_ratios=[3, 2][: len(windows)])[0]
        for axes, start in zip(row, windows, strict=True):

            def line(values: Sequence[float] | np.ndarray, start: int = start) -> tuple[np.ndarray, np.ndarray]:
                return np.arange(1, len(values) + 1)[start:], np.asarray(values)[start:]

            marker = "." if group.epochs <= 20 else ""
            for log in logs:
                axes.plot(*line(log), "--", color=GREY, linewidth=0.9)
            for arm, colour in colours.items():
                if seeds := curves(arm):
                    epochs, mean = line(np.mean(seeds, axis=0))
                    axes.plot(epochs, mean, color=colour, linewidth=1.2, marker=marker)
                    if arm in banded:
                        low, high = np.min(seeds, axis=0)[start:], np.max(seeds, axis=0)[start:]
                        axes.fill_between(epochs, low, high, color=colour, alpha=0.12, linewidth=0)
                for curve in (run.curve for run in arm.unfinished if run.curve is not None):
                    axes.plot(*line(curve), ":", color=colour, linewidth=1.1, marker="." if len(curve) <= 20 else "")
            axes.set(xlabel="Epoch", title="The last fifth" if start else "")
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
            axes.grid(axis="y")
        row[0].set_ylabel("Top-1 accuracy (%)")
        key = _variant_key(colours)
        if any(len(curves(arm)) > 1 for arm in banded):
            key.append(("range of seeds", band_mark(INK, 0.12)))
        if any(arm.unfinished for arm in shown):
            key.append(("unfinished or diverged", line_mark(INK, ":")))
        if logs:
            key.append((source, line_mark(GREY, "--")))
        legend(figure, key)

    caption = "Test accuracy: the mean over finished seeds, and their range"
    caption += "." if banded == shown else f" for {banded[0].label}."
    caption += shortened(len(shown), len(arms), "variants")
    return plot(f"{name}-curves", "Learning curves", caption, (WIDTH, 3.6), draw)


def class_size_figure(group: Group, name: str) -> Plot | None:
    scores = {arm: aligned_scores(arm) for arm in group.arms[: len(_COLOURS)]}
    counts = {arm: sizes for arm, found in scores.items() if (sizes := class_sizes(found)) is not None}
    accuracies = {arm: class_accuracy(scores[arm]) for arm in counts}
    if not (shown := _colours(group, list(accuracies))):
        return None

    def draw(figure: Figure) -> None:
        axes = figure.add_subplot()
        for arm, colour in shown.items():
            tested = ~np.isnan(accuracies[arm])
            sizes, by_class = counts[arm][tested], accuracies[arm][tested]
            axes.plot(sizes, by_class, ".", color=colour, alpha=0.35, markersize=4, markeredgewidth=0)
            bins = np.digitize(sizes, np.geomspace(max(1, sizes.min()), sizes.max() + 1, _SIZE_BINS + 1))
            means = [(sizes[bins == index].mean(), by_class[bins == index].mean()) for index in np.unique(bins)]
            axes.plot(*zip(*means, strict=True), "o-", color=colour, linewidth=1.3, markersize=3)
        key = _variant_key(shown)
        key += [("one class", mark(GREY, ".")), ("classes of like size", mark(GREY, linestyle="-", markersize=3))]
        if borders := [border for border in (FEW_BELOW, MANY_ABOVE) if sizes.min() < border < sizes.max()]:
            key.append(("Few | Medium | Many", line_mark(GREY, ":")))
        for border in borders:
            axes.axvline(border, color=GREY, linewidth=0.8, linestyle=":")
        axes.set(xscale="log", ylim=(-3, 103), xlabel="Training images in the class", ylabel="Accuracy (%)")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.grid(axis="y")
        legend(figure, key)

    caption = "Of the weights that were kept, averaged over seeds." + shortened(
        len(shown), len(group.finished), "variants"
    )
    return plot(f"{name}-class-size", "Accuracy against class size", caption, (WIDTH, 3.6), draw)


def _colours(group: Group, arms: Sequence[Arm]) -> dict[Arm, str]:
    """An arm has one colour in every figure of its group, as far as the colours go."""
    fixed = {arm: colour for arm, colour in zip(group.arms, _COLOURS, strict=False) if arm in arms}
    spare = (colour for colour in _COLOURS if colour not in fixed.values())
    return {arm: fixed.get(arm) or next(spare) for arm in arms}


def _variant_key(colours: Mapping[Arm, str]) -> list[tuple[str, Artist]]:
    return [(plot_label(arm.label), line_mark(colour)) for arm, colour in colours.items()]
