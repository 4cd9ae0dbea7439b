"""Whole epochs of both engines on the same data: python benchmarks/engines.py --data FOLDER"""

import tempfile
from pathlib import Path

import tyro
from timing import ENGINES, in_new_process, print_comparison, time_run

from skcl.settings import parse_assignments
from skcl.training.devices import choose_device
from skcl.training.experiment import Request, prepare


def main(
    data: str = "cifar100-lt",
    variant: str = "skcl_full05",
    epochs: int = 2,
    device: str | None = None,
    engines: tuple[str, ...] = tuple(ENGINES),
    set: tuple[str, ...] = (),
):
    """Time the first epochs of a 300-epoch run. `--set KEY=VALUE` changes the native engine's settings."""
    timings = {}
    with tempfile.TemporaryDirectory() as out:
        for engine in engines:
            changes = parse_assignments(set) if engine == "native" else {}
            request = Request(engine, variant, 300, "official", data, changes=changes, out=Path(out))
            dataset = prepare(request).dataset
            timings[engine] = in_new_process(time_run, request, choose_device(device), epochs)
    print_comparison(timings, dataset, choose_device(device))


if __name__ == "__main__":
    tyro.cli(main)
