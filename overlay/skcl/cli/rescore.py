"""`skcl rescore`."""

from itertools import groupby
from pathlib import Path
from typing import Annotated

from tyro.conf import UseAppendAction, arg

from skcl.cli.results import print_results
from skcl.options import split_assignments


def run(
    runs: Annotated[tuple[Path, ...], arg(metavar="RUN...")],
    /,
    posthoc: Annotated[str, arg(name="with", metavar="posthoc_la|tau_norm|FILE.py:CLASS")],
    set: Annotated[tuple[tuple[str, ...], ...], UseAppendAction, arg(metavar="KEY=VALUE")] = (),
    name: Annotated[str | None, arg(metavar="NAME")] = None,
    out: Annotated[Path | None, arg(metavar="DIR")] = None,
    method: Annotated[str | None, arg(metavar="FILE.py:CLASS")] = None,
    device: Annotated[str | None, arg(metavar="cpu|cuda|cuda:N")] = None,
) -> None:
    """Apply a post-hoc method to finished runs, with no training. Each gives a new run that compares like any other.

    Args:
        runs: Runs, or folders to search for them.
        posthoc: The post-hoc method. Your own derives from skcl.Method and has `scores`.
        set: Change one of its options, such as tau=0.5.
        name: What to call the new runs, if not ce+tau_norm and the like.
        out: Where they go. By default each goes beside its run.
        method: The runs' own method, if it is yours and gives their scores.
        device: The first GPU, if there is one.
    """
    from skcl.api.rescore import rescore

    changes = split_assignments(assignment for group in set for assignment in group)
    made = rescore(runs, posthoc, set=changes, name=name, out=out, method=method, device=device)
    for _, seeds in groupby(made, key=lambda one: one.path.parent):
        print_results([one.folder for one in seeds])
