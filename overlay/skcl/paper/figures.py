"""The paper's Figures 1 to 4, drawn from whatever runs there are."""

from collections.abc import Sequence
from statistics import fmean

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skcl.comparison.groups import Group
from skcl.comparison.results import RUN_FOLDERS, Arm, Context, context_titles
from skcl.output.plot import BAND, BLUE, GREEN, GREY, INK, ORANGE, RED, Plot, plot, plot_label
from skcl.output.text import signed
from skcl.paper.breakdown import Breakdown
from skcl.paper.published import METHOD_NAMES, Published, published, published_entries
from skcl.paper.tables import is_official, paper_contrasts
from skcl.report.figure_layout import (
    MOST_PANELS,
    MOST_ROWS,
    WIDTH,
    band_mark,
    legend,
    line_mark,
    mark,
    open_mark,
    panels,
    shortened,
)
from skcl.report.forest_plot import Effect, draw_forest, draw_seeds, forest_height
from skcl.scoring.seeds import mean_sd

_OWN_METHODS = METHOD_NAMES | {"adapt": "SKCL\n+ adapt."}
_ADDING, _RETRAINING, _CHANGING = "adding the graph", "training again", "changing the graph"
_KINDS = {_ADDING: BLUE, _RETRAINING: GREEN, _CHANGING: INK}
# The label, the reference, the changed variant, and the kind of change.
_EFFECTS = (
    ("SKCL − BCL", "bcl", "skcl", _ADDING),
    ("Graph at weight 1 − ConCutMix", "concutmix", "skcl_full", _ADDING),
    ("Graph at weight 0.5 − ConCutMix", "concutmix", "skcl_full05", _ADDING),
    ("Same graph, trained again", "skcl", "skcl_retrained", _RETRAINING),
    ("Same graph, trained again", "skcl", "edges_all", _RETRAINING),
    ("Known edges only − all", "edges_all", "edges_redundant", _CHANGING),
    ("Unknown edges only − all", "edges_all", "edges_surprising", _CHANGING),
    ("Random edges − all", "edges_all", "edges_random", _CHANGING),
    ("Frequency weights − equal", "cutmixcombo_nowt", "cutmixcombo", _CHANGING),
    ("Adaptive − fixed graph", "skcl", "adapt", _CHANGING),
    ("Adaptive − fixed graph", "skcl_full", "skcl_adapt", _CHANGING),
)


def figure1(groups: Sequence[Group]) -> Plot | None:
    def methods(group: Group) -> list[Arm]:
        return [arm for name in _OWN_METHODS if (arm := group.variant(name)) and arm.values("last10")]

    found = [group for group in groups if not is_official(group) and methods(group)]
    if not (shown := found[:MOST_PANELS]):
        return None

    def draw(figure: Figure) -> None:
        for axes, group in zip(panels(figure, [group.title for group in shown]), shown, strict=True):
            _draw_methods(axes, methods(group))
        key: dict[str, Artist] = {"one seed": open_mark(BLUE), "mean ± SD": mark(BLUE, linestyle="-")}
        if any(published(group.context) for group in shown):
            key["published"] = mark(RED, "D", markersize=5)
        legend(figure, key)

    caption = "The last-10 mean. Any number beside a published value is measured minus published." + shortened(
        len(shown), len(found), "groups"
    )
    inches = (WIDTH if len(shown) > 1 else WIDTH * 0.65, 0.3 + 3.0 * ((len(shown) + 1) // 2))
    return plot("figure1", "Figure 1: SKCL built on BCL", caption, inches, draw)


def _draw_methods(axes: Axes, arms: Sequence[Arm]) -> None:
    for place, arm in enumerate(arms):
        values = arm.values("last10")
        mean, sd = mean_sd(values)
        draw_seeds(axes, [place - 0.16] * len(values), values, BLUE)
        axes.errorbar(place, mean, sd, fmt="o", color=BLUE, capsize=3)
        if entry := published(arm.context).get(arm.variant):
            axes.plot(place, entry.top1, "D", color=RED, markersize=5)
            gap = signed(mean - entry.top1)
            axes.annotate(gap, (place, entry.top1), (6, 0), textcoords="offset points", va="center", color=RED)
    axes.set_xticks(range(len(arms)), [_OWN_METHODS[arm.variant] for arm in arms])
    axes.set(xlim=(-0.5, len(arms) - 0.35), ylabel="Top-1 accuracy (%)")
    axes.grid(axis="y")


def figure2(groups: Sequence[Group]) -> Plot | None:
    def variants(group: Group) -> list[Arm]:
        arms = [arm for arm in group.finished if arm.values("best")]
        return sorted(arms, key=lambda arm: (arm is not group.baseline, -fmean(arm.values("best"))))

    found = [group for group in groups if is_official(group) and len(variants(group)) > 1]
    if not (shown := {group: variants(group)[: MOST_ROWS // 2] for group in found[:MOST_PANELS]}):
        return None
    heights = [forest_height(len(arms)) for arms in shown.values()]

    def draw(figure: Figure) -> None:
        rows = panels(figure, [group.title for group in shown], columns=1)
        if grid := rows[0].get_gridspec():
            grid.set_height_ratios([len(arms) + 0.2 for arms in shown.values()])
        for axes, (group, arms) in zip(rows, shown.items(), strict=True):
            effects = []
            for arm in arms:
                values, colour = arm.values("best"), INK if arm is group.baseline else BLUE
                effects.append(Effect(plot_label(arm.label), fmean(values), None, colour, values))
                if arm is group.baseline:
                    axes.axvspan(min(values), max(values), color=BAND, zorder=0)
            draw_forest(axes, effects, zero=False)
            axes.use_sticky_edges = False
        # One scale for the lengths of one context, so that the schedule's effect shows.
        first: dict[Context, Axes] = {}
        for axes, group in zip(rows, shown, strict=True):
            if (other := first.setdefault(group.context, axes)) is not axes:
                axes.sharex(other)
                axes.autoscale(axis="x")
        rows[-1].set_xlabel("Best-epoch top-1 accuracy (%)")
        key: dict[str, Artist] = {"one seed": open_mark(BLUE), "mean": mark(BLUE)}
        if any(group.baseline in arms for group, arms in shown.items()):
            key |= {"baseline": mark(INK), "its seeds' range": band_mark(BAND)}
        legend(figure, key)

    total = sum(len(variants(group)) for group in found)
    caption = "Each variant's best epoch, beside the baseline's."
    caption += shortened(sum(map(len, shown.values())), total, "variants")
    return plot("figure2", "Figure 2: Variants on the official recipe", caption, (WIDTH, sum(heights) + 0.3), draw)


def figure3(groups: Sequence[Group], breakdowns: Sequence[Breakdown]) -> Plot | None:
    if not (shown := breakdowns[:MOST_PANELS]):
        return None
    titles = context_titles(breakdown.context for breakdown in shown)
    colours = {"concutmix": BLUE, "skcl": ORANGE, "bcl": GREY}

    def draw(figure: Figure) -> None:
        for axes, breakdown in zip(panels(figure, list(titles.values()), columns=1), shown, strict=True):
            series = [("concutmix", "ConCutMix", breakdown.baselines)]
            if chosen := breakdown.with_graph:
                alike = [group.variant(chosen.name) for group in groups if group.context == breakdown.context]
                arms = sorted((arm for arm in alike if arm and arm.values("best")), key=lambda arm: arm.epochs)
                series.append(("skcl", f"ConCutMix + SKCL ({chosen.name})", arms))
            lengths = {arm.epochs for _, _, lengthening in series for arm in lengthening}
            lengths.update(entry.epochs for entry in published_entries(breakdown.context))
            span = max(lengths) - min(lengths) or max(lengths)
            for method, label, lengthening in series:
                if lengthening:
                    epochs = [arm.epochs for arm in lengthening]
                    means, sds = zip(*(mean_sd(arm.values("best")) for arm in lengthening), strict=True)
                    errors = [sd or 0 for sd in sds]
                    # A little apart, so that neither hides the other's bars.
                    places = [length + (-1 if method == "concutmix" else 1) * span / 80 for length in epochs]
                    axes.errorbar(
                        places, means, errors, fmt="o-", color=colours[method], capsize=3, label=f"{label},\nmean ± SD"
                    )
            _draw_published(axes, published_entries(breakdown.context), colours)
            if len(lengths) <= 8:
                axes.set_xticks(sorted(lengths))
            axes.set(xlabel="Training epochs", ylabel="Best-epoch top-1 accuracy (%)")
            axes.set_xlim(min(lengths) - span / 10, max(lengths) + span / 10)
            axes.grid(axis="y")
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))

    caption = (
        "Filled markers: mean ± SD of the measured runs. Open markers, where there are any: published values, "
        "from SKCL's table and ConCutMix's logs." + shortened(len(shown), len(breakdowns), "panels")
    )
    return plot("figure3", "Figure 3: Accuracy against training epochs", caption, (WIDTH, 3.2 * len(shown)), draw)


def _draw_published(axes: Axes, entries: Sequence[Published], colours: dict[str, str]) -> None:
    for method, note in dict.fromkeys((entry.method, entry.note) for entry in entries):
        points = [(entry.epochs, entry.top1) for entry in entries if (entry.method, entry.note) == (method, note)]
        label = f"{METHOD_NAMES[method]}, published" + (f" ({note})" if note else "")
        marker = "s" if note else "D"
        axes.plot(*zip(*points, strict=True), marker, color=colours[method], markerfacecolor="none", label=label)


def figure4(groups: Sequence[Group]) -> Plot | None:
    titles = context_titles((group.context for group in groups), brief=True)
    effects, datasets = [], {}
    for label, reference, changed, kind in _EFFECTS:
        for group, found in paper_contrasts(groups, reference, changed):
            # The paper's `edges_all` is a second training. Ours repeats `skcl` bit for bit, and measures nothing.
            if changed == "edges_all" and group.context.source == RUN_FOLDERS:
                continue
            mean, error = found.estimate.mean, found.estimate.standard_error
            bounds = (mean - error, mean + error) if error else None
            where = f"{plot_label(titles[group.context])}, {group.epochs} epochs"
            half = ", half A" if found.figure.is_held_out else ""
            effects.append(Effect(f"{label}\n{where}{half}", mean, bounds, _KINDS[kind]))
            if table := published(group.context):
                datasets[group.context.dataset] = table
    if not (measured := effects[:MOST_ROWS]):
        return None
    claims = [
        Effect(f"SKCL − BCL, published\n{dataset}", table["skcl"].top1 - table["bcl"].top1, None, RED, marker="D")
        for dataset, table in datasets.items()
    ]
    shown = claims + measured

    def draw(figure: Figure) -> None:
        axes = figure.add_subplot()
        axes.axvspan(-1, 1, color=BAND, zorder=0, alpha=0.6)
        draw_forest(axes, shown)
        axes.use_sticky_edges = False
        axes.tick_params(axis="y", labelsize=8)
        axes.set_xlabel("Difference in top-1 accuracy (points), mean ± 1 SE")
        key: dict[str, Artist] = {"published claim": mark(RED, "D")} if claims else {}
        used = {effect.colour for effect in measured}
        key |= {f"{kind}, ± 1 SE": mark(colour, linestyle="-") for kind, colour in _KINDS.items() if colour in used}
        key |= {"the paper's seed noise": band_mark(BAND, 0.6), "no difference": line_mark(GREY, linewidth=0.8)}
        legend(figure, key)

    caption = (
        "Mean ± 1 SE of the difference, paired by seed: best epoch on the official recipe, otherwise the last-10 mean. "
        "The band marks ±1 point, which is the paper's figure for seed noise on CIFAR-100-LT."
    )
    if any(effect.colour == _KINDS[_RETRAINING] for effect in measured):
        caption += " Training the same graph again is the yardstick: a change no larger than that is noise."
    if len(measured) < len(effects):
        caption += f" There is room for the first {len(measured)} of {len(effects)} effects."
    inches = (WIDTH, 1.3 + 0.36 * len(shown))
    return plot("figure4", "Figure 4: The graph, and interventions on it", caption, inches, draw)
