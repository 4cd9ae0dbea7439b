"""A sweep that is killed again and again ends as one that never was. SKCL_TEST_KILLS sets how often."""

import os
import random
import signal
import time
from collections import Counter
from pathlib import Path
from statistics import median

import pytest

from skcl.runs.folder import RunFolder, find_runs
from tests.support.processes import wait_until

# The signal that the sweep gets, and when. The first few cover each signal and each moment.
KILLS = [
    (signal.SIGKILL, "checkpoint"),
    (signal.SIGINT, "training"),
    (signal.SIGTERM, "start-up"),
    (signal.SIGKILL, "training"),
    (signal.SIGINT, "checkpoint"),
    (signal.SIGTERM, "training"),
    (signal.SIGKILL, "start-up"),
    (signal.SIGTERM, "checkpoint"),
    (signal.SIGINT, "start-up"),
]
STATUS = {signal.SIGKILL: -9, signal.SIGINT: 130, signal.SIGTERM: 143}
EPOCHS_A_KILL = 4
ADAPTIVE = {"adaptive_start": 1, "adaptive_every": 1}


def epochs_done():
    return sum(len(RunFolder(file.parent).metrics()) for file in Path("runs").glob("*/*/*/*/metrics.jsonl"))


def partial_checkpoints():
    return set(Path("runs").glob("*/*/*/*/.checkpoint.pt.*.partial"))


def freeze_a_writer(sweep, leftovers):
    """Stop a process while its checkpoint is half written, so that the kill is sure to land there."""
    while sweep.poll() is None:
        for file in partial_checkpoints() - leftovers:
            writer = int(file.name.split(".")[-2])
            os.kill(writer, signal.SIGSTOP)
            wait_until(lambda writer=writer: Path(f"/proc/{writer}/stat").read_text().rpartition(") ")[2][0] == "T")
            if file.exists():
                return writer, file
            os.kill(writer, signal.SIGCONT)
        time.sleep(0.0002)
    pytest.fail("The sweep ended with no checkpoint caught half written.")


def campaign(project, kills):
    """Kill the project's sweep at moments spread over all of its epochs, and then let it finish."""
    draw, tally = random.Random(0), Counter()
    seconds = median(row["seconds"] for run in find_runs(Path("reference")) for row in run.metrics())
    for number in range(kills):
        kind, moment = KILLS[number % len(KILLS)]
        before, leftovers = epochs_done(), partial_checkpoints()
        # A job that a shell puts in the background would pass on its deafness to Ctrl-C.
        sweep = project.start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler))
        if moment == "start-up":
            project.wait_for(sweep, lambda: "started" in project.output)
            time.sleep(draw.uniform(0, 1))
        else:
            target = max(before + 1, number * EPOCHS_A_KILL + draw.randrange(EPOCHS_A_KILL))
            project.wait_for(sweep, lambda target=target: epochs_done() >= target)
            time.sleep(draw.uniform(0, seconds))
        if moment == "checkpoint":
            writer, file = freeze_a_writer(sweep, leftovers)
            sweep.send_signal(kind)
            if kind == signal.SIGKILL:
                os.kill(writer, signal.SIGKILL)
        else:
            sweep.send_signal(kind)
        assert sweep.wait() == STATUS[kind], project.output
        wait_until(lambda: not project.processes(), seconds=20)
        assert "Traceback" not in project.output and epochs_done() >= before
        assert moment != "checkpoint" or file.exists()
        tally[f"{kind.name} in {moment}"] += 1
    print(f"{kills} kills, the last after {epochs_done()} epochs: {dict(tally)}")
    assert project.start().wait() == 0, project.output
    assert not partial_checkpoints()
    project.assert_equal("runs", "reference")


def epochs_for(kills, runs):
    """Enough that the last kill still finds work."""
    return (kills * EPOCHS_A_KILL + 4) // runs + 1


@pytest.mark.long
def test_native(project, train):
    kills = int(os.environ.get("SKCL_TEST_KILLS", 3))
    # Each process takes seconds to start, so only a long campaign has an edges run and its baseline too.
    edges = [{"variants": "edges_surprising"}] if kills > len(KILLS) else []
    epochs = epochs_for(kills, runs=3 if edges else 1)
    adaptive = {"variants": "cutmixcombo", "set": {"adaptive": True, **ADAPTIVE}}
    project.study(epochs=epochs, runs=[adaptive, *edges])
    settings = (f"{key}={value}" for key, value in adaptive["set"].items())
    assert train("cutmixcombo", "--set", *settings, epochs=epochs).status == 0
    assert not edges or train("edges_surprising", epochs=epochs).status == 0
    campaign(project, kills)


@pytest.mark.upstream
@pytest.mark.skipif("SKCL_TEST_KILLS" not in os.environ, reason="takes minutes: set SKCL_TEST_KILLS=10")
def test_official(project, skcl):
    kills = int(os.environ["SKCL_TEST_KILLS"])
    epochs, seeds, settings = epochs_for(kills, runs=2), [0, 1], {"workers": 2, **ADAPTIVE}
    keys = {"engine": "official", "recipe": None, "image_size": None}
    project.study(variants="skcl_adapt", epochs=epochs, seeds=seeds, set=settings, **keys)
    options = ["--data", "data", "--graph", "graph.json", "--batch-size", 8, "--device", "cpu", "--out", "reference"]
    options += ["--seeds", *seeds, "--set", *(f"{key}={value}" for key, value in settings.items())]
    assert skcl("official", "skcl_adapt", epochs, *options).status == 0
    campaign(project, kills)
