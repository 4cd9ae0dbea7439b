"""`skcl probe`."""

import sys
import textwrap
from contextlib import redirect_stdout
from json import dumps
from pathlib import Path
from typing import Annotated

from tyro.conf import FlagCreatePairsOff, UseAppendAction, arg

from skcl.api.sweep import Machines, probe
from skcl.cli.console import say
from skcl.cli.data_options import DataOptions
from skcl.cli.sweep_views import SweepDisplay
from skcl.options import split_assignments
from skcl.output.table import as_text
from skcl.output.text import printable
from skcl.paper.probe.answers import ProbeAnswers, as_json
from skcl.paper.probe.page import accuracy_table
from skcl.plan.request import Request
from skcl.sweep.probe import SEEDS

_LINE = 100


def run(
    folder: Annotated[str, arg(metavar="FOLDER")],
    /,
    data: DataOptions,
    graph: Annotated[str | None, arg(metavar="FILE")] = None,
    descriptions: Annotated[Path | None, arg(metavar="FILE")] = None,
    encoder: Annotated[str | None, arg(metavar="MODEL|tfidf")] = None,
    backbone: Annotated[str | None, arg(metavar="NAME|FOLDER|RUN")] = None,
    seeds: tuple[int, ...] = SEEDS,
    epochs: Annotated[int | None, arg(metavar="N")] = None,
    set: Annotated[tuple[tuple[str, ...], ...], UseAppendAction, arg(metavar="KEY=VALUE")] = (),
    out: Annotated[Path, arg(metavar="DIR")] = Path("probe"),
    device: Annotated[tuple[str, ...], arg(metavar="cpu|cuda|cuda:N")] = (),
    runs_per_device: Annotated[int | None, arg(metavar="N")] = None,
    json: FlagCreatePairsOff[bool] = False,
) -> None:
    """Would a language graph help on these images? Three answers, from a pretrained backbone's frozen features.

    Args:
        folder: A folder of images.
        graph: A graph from `skcl graph`, or cifar100 or cifar10.
        descriptions: Instead of a graph, a CSV file with the columns name, superclass (optional) and description.
        encoder: What makes a graph of the descriptions, as in `skcl graph`.
        backbone: As in `skcl train`. The frozen recipe's own if not given.
        seeds: Each is six runs.
        epochs: Of bcl and skcl. The frozen recipe's usual length if not given.
        set: Change any setting in docs/settings.md, or a method's option, in the variants that read it.
        out: Where the runs go. The page goes to reports/ there.
        device: One or more. Every GPU if not given, or the CPU if there is none.
        runs_per_device: How many runs share each device. By default as many as pay, within the memory.
        json: Print one JSON object. Progress then goes to standard error.
    """
    changes = split_assignments(assignment for group in set for assignment in group)
    request = Request("native", "", epochs, None, data.spec(folder), backbone, graph, changes, out=out.expanduser())
    with redirect_stdout(sys.stderr if json else sys.stdout), SweepDisplay() as display:
        answers, page = probe(
            request, seeds, Machines("local", device, runs_per_device), display, descriptions, encoder
        )
    if json:
        say(dumps(as_json(answers) | {"page": str(page)}, indent=1))
    else:
        _print(answers)
        say(f"Wrote {page}")


def _print(answers: ProbeAnswers) -> None:
    for number, (question, answer) in enumerate(answers.in_words().items(), start=1):
        say(f"{number}. {question}\n" + textwrap.indent(textwrap.fill(answer, _LINE), "   ") + "\n")
    say(as_text(accuracy_table(answers)) + "\n")
    for note in answers.notes():
        say(printable(f"Note: {note}"))
