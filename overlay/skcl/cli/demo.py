"""`skcl demo`."""

from pathlib import Path
from typing import Annotated

from tyro.conf import arg

from skcl.cli import compare
from skcl.cli.console import say
from skcl.cli.options import RunOptions


def run(
    out: Annotated[Path, arg(metavar="DIR")] = Path("runs"),
    seeds: tuple[int, ...] = (0, 1, 2),
    epochs: Annotated[int, arg(metavar="N")] = 20,
    device: Annotated[str | None, arg(metavar="cpu|cuda|cuda:N")] = None,
) -> None:
    """Train BCL and SKCL on a long-tailed cut of scikit-learn's digits, and compare them. It downloads nothing.

    Args:
        out: Where run folders go.
        seeds: One run of each method for each.
        epochs: The length of each run.
        device: The first GPU, if there is one.
    """
    from skcl.cli.training import train_and_print

    options = RunOptions(seeds=seeds, data="digits-lt", out=out, device=device)
    groups = []
    for variant in ("bcl", "skcl"):
        groups.append(train_and_print(variant, options, epochs=epochs, recipe="demo")[0].path.parent)
        say()
    compare.run(f"skcl@{epochs}", f"bcl@{epochs}", tuple(groups), metric="balanced")
    say(
        "\nSo small a run cannot tell the methods apart, whichever way the difference falls: "
        "it shows only that the pipeline works.\nNext: `skcl report` on these runs, or `skcl train --help`."
    )
