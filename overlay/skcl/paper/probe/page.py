"""The probe's page: its answers, and the tables and figures behind them."""

from matplotlib.figure import Figure

from skcl.output.plot import BLUE, GREY, INK, ORANGE, Plot, plot
from skcl.output.table import Kind, Table
from skcl.output.text import counted
from skcl.paper.probe.answers import ALREADY_KNOWN, QUESTIONS, ProbeAnswers
from skcl.paper.probe.evidence import LOSS, Trio
from skcl.paper.probe.gains import MAIN_GROUPS, balanced_accuracy
from skcl.report.document import Part, Section
from skcl.report.figure_layout import WIDTH, legend, line_mark, mark
from skcl.report.forest_plot import Effect, draw_forest, forest_height

TITLE = "Would a language graph help on these data?"


def compose(answers: ProbeAnswers) -> Part:
    made, accuracy = answers.setup, accuracy_table(answers)
    sections = [Section("known", ALREADY_KNOWN, [], [_knowledge_figure(answers), _knowledge_table(answers)])]
    for trio, question in QUESTIONS.items():
        sections.append(Section(trio.method, question, [], [_gain_figure(answers, trio), _gain_table(answers, trio)]))
    sections.append(Section("accuracy", "Each method's accuracy", [], [accuracy]))
    findings = [f"{question} {answer}" for question, answer in answers.in_words().items()]
    scope = f"{counted(len(made.seeds), 'seed')}, and {counted(len(answers.evidence.labels), 'test image')}."
    return Part(f"On {made.title}", scope, findings, answers.notes(), [accuracy], sections)


def accuracy_table(answers: ProbeAnswers) -> Table:
    evidence, groups = answers.evidence, answers.evidence.groups
    columns: dict[str, Kind] = {"Variant": "text", **dict.fromkeys(map(str.title, groups), "score")}
    rows = [
        [arm, *(balanced_accuracy(evidence, arm, part) for part in groups.values())] for arm in evidence.predictions
    ]
    caption = "The mean over classes and seeds, in percent, after the last epoch."
    return Table("accuracy", "Balanced accuracy", caption, columns, rows)


def _label(answers: ProbeAnswers, group: str) -> str:
    fewest, most = answers.sizes(group)
    images = f"{fewest:,} to {most:,} images" if fewest < most else counted(most, "image")
    return f"{group.title()} ({counted(int(answers.evidence.groups[group].sum()), 'class', 'classes')} of {images})"


def _knowledge_table(answers: ProbeAnswers) -> Table:
    found, rows = answers.knowledge, []
    for name, part in found.groups.items():
        on_edges = (part.errors_on_edges.mean, part.errors_on_edges.ci95) if part.errors_on_edges else (None, None)
        rows.append(
            [_label(answers, name), *on_edges, found.chance, part.overlap.mean, part.overlap.ci95, part.ceiling]
        )
    columns: dict[str, Kind] = {
        "Classes": "text", "Errors on edges": "score", "Over seeds and images": "range", "Chance": "score",
        "Overlap": "score", "Over seeds": "range", "Ceiling": "score",
    }  # fmt: skip
    caption = (
        f"In percent, with 95% intervals. An edge joins a class to one of its {found.k} nearest in the graph. Overlap "
        f"is the share of edges that are among their class's top-{found.k} confusions, and the ceiling the highest "
        "that the errors allow."
    )
    return Table("known", f"What {LOSS.baseline} knows of the graph", caption, columns, rows)


def _knowledge_figure(answers: ProbeAnswers) -> Plot:
    found = answers.knowledge
    shares = {name: part.errors_on_edges for name, part in found.groups.items()}
    effects = [
        Effect(_label(answers, name), share.mean if share else float("nan"), share.ci95 if share else None, BLUE)
        for name, share in shares.items()
    ]

    def draw(figure: Figure) -> None:
        axes = figure.add_subplot()
        draw_forest(axes, effects, zero=False)
        axes.axvline(found.chance, color=INK, linestyle="--", linewidth=1)
        axes.set(xlabel="Errors that fall on an edge of the graph (%)", xlim=(0, None))
        key = {"mean and 95% interval": mark(BLUE, linestyle="-"), "a random graph": line_mark(INK, "--", linewidth=1)}
        legend(figure, key)

    caption = f"{LOSS.baseline} trained without the graph. The intervals are over seeds and test images."
    return plot("known", "Errors on the graph's edges", caption, (WIDTH, forest_height(len(effects))), draw)


def _gain_table(answers: ProbeAnswers, trio: Trio) -> Table:
    rows = []
    for name, gain in answers.gains[trio].items():
        verdict = "not a main comparison" if name not in MAIN_GROUPS else "gain" if gain.is_shown else "not shown"
        figures = (gain.over_baseline.mean, gain.over_baseline.ci95, gain.over_control.mean, gain.over_control.ci95)
        rows.append([_label(answers, name), *figures, gain.adjusted_p, verdict])
    columns: dict[str, Kind] = {
        "Classes": "text", f"Against {trio.baseline}": "gain", "Over seeds and images": "interval",
        "Against shuffled": "gain", "Over seeds, images and classes": "interval", "Holm p": "p", "Verdict": "text",
    }  # fmt: skip
    caption = (
        "Points of balanced accuracy after the last epoch, paired by seed, with 95% intervals that are not corrected. "
        "A gain must hold against both, after Holm's correction over the main comparisons of both methods."
    )
    return Table(trio.method, f"What {trio.method} gains from the graph", caption, columns, rows)


def _gain_figure(answers: ProbeAnswers, trio: Trio) -> Plot:
    gains = answers.gains[trio]
    kinds = {ORANGE: "main comparison, gain shown", BLUE: "main comparison, not shown", GREY: "other group"}
    colours = {name: ORANGE if gain.is_shown else BLUE if name in MAIN_GROUPS else GREY for name, gain in gains.items()}
    sides = {
        f"Against {trio.baseline}": [gain.over_baseline for gain in gains.values()],
        "Against a shuffled graph": [gain.over_control for gain in gains.values()],
    }

    def draw(figure: Figure) -> None:
        for axes, (title, results) in zip(figure.subplots(1, 2, sharex=True, sharey=True), sides.items(), strict=True):
            rows = zip(gains, results, strict=True)
            draw_forest(axes, [Effect(_label(answers, name), x.mean, x.ci95, colours[name]) for name, x in rows])
            axes.set(title=title, xlabel="Points, with 95% interval")
        key = {label: mark(colour, linestyle="-") for colour, label in kinds.items() if colour in colours.values()}
        legend(figure, key | {"no difference": line_mark(GREY, linewidth=0.8)})

    caption = "Balanced accuracy. A shuffled graph has the same shape, with the classes in random places."
    return plot(
        trio.method, f"{trio.method} with the real graph", caption, (WIDTH, forest_height(len(gains)) + 0.4), draw
    )
