"""One run on two processes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from skcl.runs.folder import find_runs
from tests.support.processes import processes_naming, wait_until
from tests.support.training import assert_same_bits

pytestmark = pytest.mark.long
TORCHRUN = [
    sys.executable,
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--local-addr=127.0.0.1",
    "--nproc-per-node=2",
]
METHOD = """import pathlib, time, skcl
class Stalling(skcl.ConCutMix):
    def mix(self, batch):
        while batch.step == 1 and self.corrects and pathlib.Path("stall").exists():
            pathlib.Path("stalled").touch()
            time.sleep(0.05)
        return super().mix(batch)
"""


@pytest.fixture
def options(small_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    Path("mine.py").write_text(METHOD)
    data, graph = map(str, small_data)
    # Batches of 9, 9 and 2, so that the shares are uneven.
    return ["--data", data, "--graph", graph, "--image-size=8", "--batch-size=9", "--seeds=0", "--device=cpu"]


def test_the_gradients_are_those_of_one_process(options, skcl, tiny_backbone):
    # A pretrained backbone keeps its batch statistics, which are all that differs between processes.
    # With a momentum of 1 and a tiny rate, the optimiser's state is the sum of the epoch's gradients.
    settings = ["--set", "momentum=1", "weight_decay=0", "learning_rate=1e-9", "precision=fp32"]
    command = ["train", "cutmixcombo", "--epochs=1", "--recipe=finetune", f"--backbone={tiny_backbone}", *options]
    assert skcl(*command, "--out=one", *settings).status == 0
    subprocess.run([*TORCHRUN, "-m", "skcl", *command, "--out=two", *settings], check=True)
    (one,), (two,) = find_runs(Path("one")), find_runs(Path("two"))
    assert two.metrics()[0]["processes"] == 2
    assert two.metrics()[0]["loss"] == pytest.approx(one.metrics()[0]["loss"], rel=1e-5)
    assert two.scores().predictions.tolist() == one.scores().predictions.tolist()
    ours, theirs = (torch.load(run.checkpoint_file)["optimizer"] for run in (two, one))
    largest = max(slot["momentum_buffer"].norm() for slot in theirs.values())
    for index, slot in theirs.items():
        error = (ours[index]["momentum_buffer"] - slot["momentum_buffer"]).norm()
        assert error <= 1e-3 * slot["momentum_buffer"].norm() + 1e-6 * largest, index


def test_a_kill_resumes_to_the_same_bits(options, tmp_path):
    def command(out):
        training = ["train", "mine.py:Stalling", "--epochs=2", *options, "--set", "correction_share=0"]
        return [*TORCHRUN, "-m", "skcl", *training, f"--out={tmp_path / out}"]

    subprocess.run(command("unbroken"), check=True)
    Path("stall").touch()
    with subprocess.Popen(command("killed")) as launcher:
        wait_until(lambda: Path("stalled").exists() or launcher.poll() is not None)
        os.kill(max(processes_naming(tmp_path / "killed")), signal.SIGKILL)
    (killed,) = find_runs(Path("killed"))
    assert launcher.returncode != 0 and len(killed.metrics()) == 1
    Path("stall").unlink()
    subprocess.run(command("killed"), check=True)
    assert_same_bits(killed, find_runs(Path("unbroken"))[0])


WITHIN_AN_EPOCH = """import dataclasses, sys, torch
from skcl import engines
from skcl.data.spec import DataSpec
from skcl.plan.listener import Listener
from skcl.plan.request import Request
from pathlib import Path

class Counting(Listener):
    def __init__(self, most):
        self.most, self.steps = most, 0

    def step(self, steps_done, loss):
        self.steps += 1
        if self.steps == self.most:
            raise KeyboardInterrupt

def train(out, most=0):
    data = DataSpec(sys.argv[1], image_size=8)
    request = Request("native", "sam", 1, data=data, changes={"batch_size": 9}, out=Path(out))
    experiment, listener = dataclasses.replace(engines.ready(request), checkpoint_seconds=0), Counting(most)
    try:
        engines.train(experiment, 0, torch.device("cpu"), listener=listener)
    except KeyboardInterrupt:
        torch.distributed.barrier()
    return listener.steps

import skcl.native.progress
skcl.native.progress._STEPS_BETWEEN_ASKING = 2
assert [train("unbroken"), train("broken", 2), train("broken")] == [3, 2, 1]
"""


def test_a_long_epoch_goes_on_with_the_statistics_of_each_process(options, small_data):
    Path("script.py").write_text(WITHIN_AN_EPOCH)
    subprocess.run([*TORCHRUN, "script.py", small_data[0]], check=True)
    assert_same_bits(*(find_runs(Path(out))[0] for out in ("broken", "unbroken")))
