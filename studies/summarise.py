"""Gathers the probes of fine-grained.sh into the scores, tables and figure of docs/results.md.

    python studies/summarise.py PROBES OUT

Each finished probe under PROBES leaves its answers (.json) and each seed's scores (.csv) in OUT. The tables and the
figure are of all the answers in OUT, so probes that ran on different machines can be gathered one after another.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from draws import gain_cell, seed_scores
from matplotlib.figure import Figure

from skcl.output.plot import BLUE, GREY, INK, ORANGE, plot
from skcl.output.table import Kind, Table, as_csv, as_markdown
from skcl.paper.probe.answers import JSON_FORMAT
from skcl.paper.probe.evidence import read_probe
from skcl.paper.probe.gains import MAIN_GROUPS
from skcl.report.figure_layout import legend, line_mark, mark
from skcl.runs.folder import RunFolder, find_runs

Probe = dict[str, Any]
# The order of the rows. Any other comes after these.
ORDER = ("cifar", "groceries", "butterflies")
BACKBONES = {"resnet18": "ResNet-18", "dinov2-small": "DINOv2-small"}
GAINS = ("graph_adds", "loss_uses_it")


def probe_scores(runs: Path, probe: Probe) -> Table:
    folders: dict[str, list[RunFolder]] = defaultdict(list)
    for run in find_runs(runs / probe["dataset"]):
        config = run.config()
        backbone = config.backbone and {key: getattr(config.backbone, key) for key in probe["backbone"]}
        if backbone == probe["backbone"] and config.seed in probe["seeds"] and config.epochs == probe["epochs"]:
            folders[config.name].append(run)
    evidence, made = read_probe({arm: folders[arm] for arm in probe["accuracy"]})
    return seed_scores(evidence, made.seeds)


def gather(probes: Path, out: Path) -> None:
    for file in sorted(probes.glob("*/reports/*/probe.json")):
        runs, probe = file.parents[2], json.loads(file.read_bytes())
        name = f"{runs.name}_{probe['backbone']['name']}"
        out.mkdir(parents=True, exist_ok=True)
        (out / f"{name}.csv").write_text(as_csv(probe_scores(runs, probe)), encoding="utf-8")
        (out / f"{name}.json").write_bytes(file.read_bytes())


def read_answers(out: Path) -> dict[str, Probe]:
    """By the label of their row, with the weaker backbone first."""
    found = {tuple(file.stem.split("_", 1)): json.loads(file.read_bytes()) for file in out.glob("*_*.json")}
    if any(probe["format"] > JSON_FORMAT for probe in found.values()):
        sys.exit(f"{out} holds answers of a newer skcl. Upgrade skcl.")
    if len(baselines := {probe["graph_adds"]["baseline"] for probe in found.values()}) > 1:
        sys.exit(f"{out} holds answers against {' and '.join(sorted(baselines))}. Give each kind its own folder.")
    rank = {name: place for place, name in enumerate((*ORDER, *BACKBONES))}
    keys = sorted(found, key=lambda key: [(rank.get(part, len(rank)), part) for part in key])
    return {f"{data}, {BACKBONES.get(backbone, backbone)}": found[data, backbone] for data, backbone in keys}


def knowledge_table(answers: dict[str, Probe]) -> Table:
    rows = []
    for label, probe in answers.items():
        known = probe["already_known"]
        overall = known["groups"]["all"]
        shares = (overall["errors_on_edges"]["percent"], known["chance"], overall["overlap"]["percent"])
        rows.append([label, probe["accuracy"]["bcl"]["all"], *shares, overall["ceiling"], known["answer"]])
    scores = ("Accuracy", "Errors on edges", "Chance", "Overlap", "Ceiling")
    columns: dict[str, Kind] = {"Data": "text", **dict.fromkeys(scores, "score"), "Known": "text"}
    return Table("known", "What bcl knows of the graph", "In percent.", columns, rows)


def gain_table(answers: dict[str, Probe], question: str) -> Table:
    rows = []
    for label, probe in answers.items():
        found = probe[question]
        gains = (found["groups"][group] for group in MAIN_GROUPS)
        sides = (gain[side] for gain in gains for side in ("over_baseline", "over_control"))
        cells = [gain_cell(side["difference"], side["ci95"]) for side in sides]
        rows.append([label, *cells, ", ".join(found["shown_on"]) or "none"])
    titles = ["Data", f"All: against {found['baseline']}", "All: against shuffled"]
    titles += [f"Rarest: against {found['baseline']}", "Rarest: against shuffled", "Gain shown on"]
    caption = "In points, with 95% intervals."
    return Table(question, f"What {found['method']} gains", caption, dict.fromkeys(titles, "text"), rows)


def draw(figure: Figure, answers: dict[str, Probe]) -> None:
    known, *gains = figure.subplots(1, 3, sharey=True)
    gains[1].sharex(gains[0])
    for row, probe in enumerate(answers.values()):
        share = probe["already_known"]["groups"]["all"]["errors_on_edges"]
        known.plot(share["ci95"] or [], [row] * len(share["ci95"] or []), color=INK)
        known.plot(share["percent"], row, "o", color=INK)
        known.plot(probe["already_known"]["chance"], row, "x", color=GREY)
        for axes, question in zip(gains, GAINS, strict=True):
            for group, colour, y in zip(MAIN_GROUPS, (BLUE, ORANGE), (row - 0.16, row + 0.16), strict=True):
                gain = probe[question]["groups"][group]["over_baseline"]
                fill = colour if group in probe[question]["shown_on"] else "white"
                axes.plot(gain["ci95"] or [], [y] * len(gain["ci95"] or []), color=colour)
                axes.plot(gain["difference"], y, "o", color=colour, markerfacecolor=fill)
    known.set(title="bcl's errors on the graph's edges", xlabel="Percent", xlim=(0, None))
    known.set_yticks(range(len(answers)), answers)
    known.set_ylim(len(answers) - 0.4, -0.6)
    for axes, question in zip(gains, GAINS, strict=True):
        axes.axvline(0, color=GREY, linewidth=0.8, zorder=1)
        axes.set(title="{method} against {baseline}".format(**probe[question]), xlabel="Points of balanced accuracy")
    for axes in (known, *gains):
        axes.grid(axis="x")
        axes.tick_params(axis="y", length=0)
    key = {
        "errors on edges, with 95% interval": mark(INK, linestyle="-"),
        "a random graph": mark(GREY, "x"),
        "all classes, with 95% interval": line_mark(BLUE),
        "the rarest third, with 95% interval": line_mark(ORANGE),
        "gain shown, also against a shuffle": mark(GREY),
        "not shown": mark(GREY, markerfacecolor="white"),
        "no difference": line_mark(GREY, linewidth=0.8),
    }
    legend(figure, key)


def main(arguments: list[str]) -> None:
    if len(arguments) != 2:
        sys.exit(__doc__)
    probes, out = map(Path, arguments)
    gather(probes, out)
    if not (answers := read_answers(out)):
        sys.exit(f"Found no finished probe in {probes}. Name the folder `probe` that fine-grained.sh wrote.")
    tables = [knowledge_table(answers), *(gain_table(answers, question) for question in GAINS)]
    (out / "tables.md").write_text("\n".join(map(as_markdown, tables)), encoding="utf-8")
    figure = plot("findings", "", "", (9.5, 1.4 + 0.42 * len(answers)), lambda figure: draw(figure, answers))
    (out / "findings.png").write_bytes(figure.png)
    print(f"Wrote the scores, tables.md and findings.png to {out}")


if __name__ == "__main__":
    main(sys.argv[1:])
