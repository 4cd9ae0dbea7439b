"""What a release has stored opens in every later one. Never regenerate `format1/`: migrate it.

It is a one-epoch run of the demo. To keep it small, every float tensor of its checkpoint is one shared zero.
"""

import shutil
from pathlib import Path

import torch

from skcl import load
from skcl.data.spec import DataSpec
from skcl.graph.storage import load_graph
from skcl.native.modes import Mode
from skcl.native.process_group import ProcessGroup
from skcl.native.training import Training
from skcl.plan.listener import Listener
from skcl.plan.preparation import prepare
from skcl.plan.request import Request
from skcl.runs.checkpoint import load_checkpoint
from skcl.runs.folder import RunFolder

STORED = RunFolder(Path(__file__).with_name("format1"))


def test_its_command_still_knows_the_run_and_restores_its_files(tmp_path, skcl):
    folder = shutil.copytree(STORED.path, tmp_path / "digits-lt/native-demo/skcl@1/seed0")
    outcome = skcl(
        "train", "skcl", "--recipe", "demo", "--data", "digits-lt", "--epochs", 1, "--seeds", 0, "--out", tmp_path
    )
    assert "finished, skipped" in outcome.out
    (folder / "metrics.jsonl").unlink()
    skcl("train", "skcl", "--recipe", "demo", "--data", "digits-lt", "--epochs", 1, "--seeds", 0, "--out", tmp_path)
    assert RunFolder(folder).metrics() == STORED.metrics()


def test_its_graph_predictions_and_checkpoint_open():
    assert load_graph(STORED.graph_file).fingerprint == STORED.config().graph.fingerprint
    assert len(STORED.scores().labels) == STORED.config().data.test_images == 500
    assert not load(STORED.path).network.classifier.weight.any()
    experiment = prepare(Request("native", "skcl", 1, "demo", DataSpec("digits-lt")))
    mode = Mode(bf16=False, compiled=False)
    learner = Training(
        experiment, 0, torch.device("cpu"), mode, ProcessGroup(), Listener(), load_checkpoint(STORED)
    ).learner
    assert all(state["momentum_buffer"].shape == weight.shape for weight, state in learner.optimizer.state.items())
    assert len(learner.optimizer.state) == len(list(learner.objective.parameters()))
