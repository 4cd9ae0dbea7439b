"""What gpu_check.sh runs. Any failed check ends it with status 1."""

import itertools
import os
import sys
import tempfile
import time
import traceback
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median
from unittest import mock

from gpu_steps import Failed, parity, replayed_steps, require
from timing import in_new_process, print_comparison, run_main, time_run

from skcl.cli.results import print_results
from skcl.data.loading import BENCHMARKS
from skcl.data.spec import DataSpec
from skcl.engines import engine, ready, train
from skcl.errors import UserError
from skcl.native.modes import choose_mode
from skcl.options import split_assignments
from skcl.paper.results import paper_runs_like
from skcl.plan.devices import choose_device
from skcl.plan.request import Request
from skcl.plan.run_folders import epochs_to_train
from skcl.plan.selection import FIXED
from skcl.runs.folder import find_runs
from skcl.scoring.summary import summarise
from skcl.settings import settings_of_kind
from tests.support import ROOT
from tests.support.processes import without_times

VARIANT = "skcl_full05"
SHORT_RUN = 3
# Points of best top-1. The paper's seeds have an SD of 0.25 to 0.38, so two runs' difference has one of about 0.5.
MARGIN = 1.5
# A run is begun only if it fits with this much to spare.
SPARE = 1.1


class Skipped(Exception):
    """Why a check cannot be made here."""


class Checks:
    def __init__(self):
        self.outcomes = []

    def run(self, name, check, *arguments):
        try:
            outcome, finding = "ok", check(*arguments)
        except Skipped as reason:
            outcome, finding = "skip", reason
        except Exception as error:
            outcome, finding = "FAIL", error if isinstance(error, Failed | UserError) else traceback.format_exc()
        self.outcomes.append(outcome)
        print(f"{outcome:<5} {name}: {finding}", flush=True)


def two_seeds(request, device):
    return [time_run(request, device, SHORT_RUN, seed=seed) for seed in (1, 0)]


def repeats_and_resumes(request, device, timings):
    """Seed 0 after seed 1 in one process, against seed 0 alone, with nothing cached and with a pause."""
    with tempfile.TemporaryDirectory() as scratch:
        other, unbroken = in_new_process(two_seeds, replace(request, out=Path(scratch, "unbroken")), device)
        timings[request.engine] = [other, unbroken]
        require(other.metrics[0]["loss"] != unbroken.metrics[0]["loss"], "two seeds gave the same loss")
        paused = replace(request, out=Path(scratch, "paused"))
        with mock.patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=scratch, TRITON_CACHE_DIR=scratch):
            for stop_after, fault in ((1, "a new process"), (SHORT_RUN, "a resumed run")):
                metrics = in_new_process(time_run, paused, device, stop_after).metrics
                require(without_times(metrics) == without_times(unbroken.metrics[:stop_after]), f"{fault} differs")
    return f"the same metrics over {len(metrics)} epochs"


def expected_accuracy(config, results):
    """The best top-1 of like runs under `results`, or else of the paper's, and whose it is."""
    # A folder with a benchmark's classes and counts stands for the benchmark.
    free = settings_of_kind("execution") | {"engine"} | ({"data"} if config.data.name in BENCHMARKS else set())
    shipped = [
        summarise(run.metrics()).scores["best"]
        for run in find_runs(results)
        if run.config().data.name == config.data.name
        and run.config().differences(config).keys() <= free
        and len(run.metrics()) == config.rows
    ]
    if shipped:
        return fmean(shipped), f"{results.name}/"
    if paper := paper_runs_like(config):
        return fmean(run["best"] for run in paper), "the paper"
    raise Skipped(f"trained, but neither {results.name}/ nor the paper has a like run to hold it to")


def full_run(experiment, seed, device, results=ROOT / "results"):
    metrics, wanted = train(experiment, seed, device).metrics(), str(choose_mode(experiment.settings, device))
    require({row["mode"] for row in metrics} == {wanted}, f"it was not trained in {wanted} throughout")
    best, (expected, source) = summarise(metrics).scores["best"], expected_accuracy(experiment.config(seed), results)
    finding = f"best top-1 {best:.2f}, and {expected:.2f} ± {MARGIN} is expected from {source}"
    require(abs(best - expected) <= MARGIN, finding)
    return finding


def seeds_that_fit(experiment, deadline, epoch_seconds):
    """Seeds from 0, for the caller to train. Without a `deadline`, only the first. `epoch_seconds` may be a guess."""
    for seed in itertools.count() if deadline else [0]:
        left, began = epochs_to_train(experiment, [seed], None), time.monotonic()
        if deadline and left and began + SPARE * left * epoch_seconds > deadline:
            return
        yield seed
        if epochs_to_train(experiment, [seed], None):
            # It failed, and the next would too.
            return
        if left:
            # The median, because a process's first epoch also compiles.
            epoch_seconds = median(row["seconds"] for row in experiment.folder(seed).metrics()[-left:])


def skip(reason):
    raise Skipped(reason)


def check_engines(checks, request, dataset, device):
    """Gives the seconds of a warm native epoch, or 0."""
    timings = {}
    checks.run("native gives upstream's CPU step", in_new_process, parity, "native", device)
    checks.run("native's step as trained", in_new_process, replayed_steps, request, device)
    checks.run("native repeats and resumes", repeats_and_resumes, request, device, timings)
    try:
        engine("official").check_ready()
    except (UserError, OSError) as error:
        checks.run("the official engine", skip, error)
    else:
        shared = {key: value for key, value in request.changes.items() if key not in FIXED["official"]}
        official = replace(request, engine="official", changes=shared)
        checks.run("official gives its CPU step", in_new_process, parity, "official", device)
        checks.run("official repeats and resumes", repeats_and_resumes, official, device, timings)
    if timings:
        print_comparison(timings, dataset, device)
    return fmean(timings["native"][-1].epochs[1:]) if "native" in timings else 0.0


def main(
    data: str = os.environ.get("SKCL_PACKED_IMAGES", "cifar100-lt"),
    out: Path = Path("runs/gpu_check"),
    minutes: float | None = None,
    only_seeds: bool = False,
    device: str = "cuda",
    epochs: int = 300,
    graph: str | None = None,
    set: tuple[str, ...] = (),
):
    """Check both engines on a GPU, time them, and train whole native runs of skcl_full05.

    Args:
        data: A download, or a folder of images. The pack's images, if there is a pack.
        out: Where the whole runs go. Those that are there already are kept, or resumed.
        minutes: Train as many seeds as end within this time from the start. Without it, seed 0 alone.
        only_seeds: Leave out the checks that come before the whole runs.
        device: With cpu, the script itself can be tried.
        epochs: Of a whole run.
        graph: For data other than CIFAR.
        set: KEY=VALUE, such as precision=fp32.
    """
    # Opening the pack and importing torch count too.
    began = time.monotonic() - (time.time() - float(os.environ.get("SKCL_STARTED", time.time())))
    if epochs < SHORT_RUN or (minutes is not None and not 0 < minutes < float("inf")):
        raise UserError(f"--epochs must be {SHORT_RUN} or more, and --minutes a number above 0.")
    request = Request(
        "native", VARIANT, epochs, data=DataSpec(data), graph=graph, changes=split_assignments(set), out=out
    )
    chosen, experiment, checks, seeds = choose_device(device), ready(request), Checks(), []
    epochs_to_train(experiment, [0], None)
    epoch_seconds = 0.0 if only_seeds else check_engines(checks, request, experiment.dataset, chosen)
    for seed in seeds_that_fit(experiment, minutes and began + 60 * minutes, epoch_seconds):
        checks.run(f"seed {seed}, {epochs} epochs", full_run, experiment, seed, chosen)
        seeds += [seed] if experiment.folder(seed).metrics() else []
    if seeds:
        print_results([experiment.folder(seed) for seed in seeds])
    elif "FAIL" not in checks.outcomes:
        checks.run("a whole run", skip, f"none fits into {minutes:g} minutes; run again with --only-seeds")
    print("{} passed, {} failed, {} skipped".format(*map(checks.outcomes.count, ("ok", "FAIL", "skip"))))
    sys.exit("FAIL" in checks.outcomes)


if __name__ == "__main__":
    run_main(main)
