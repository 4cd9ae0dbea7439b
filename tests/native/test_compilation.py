"""What the GPU path needs, shown on a CPU."""

import shutil

import pytest
import torch
from torch._dynamo.testing import CompileCounter

from skcl.native.batches import Batches
from skcl.native.learner import Learner
from skcl.native.modes import Mode
from skcl.native.runtime import compiled_forward
from skcl.native.trainer import train
from skcl.recipes import VARIANTS
from tests.support.processes import without_times

CPU, META = torch.device("cpu"), torch.device("meta")
EVERYTHING = {"adaptive": True, "adaptive_start": 1, "smoothing": 0.1, "correction_share": 0}


@pytest.fixture(autouse=True)
def shallow(monkeypatch):
    """One block a stage has every kind of operation, and compiles far sooner."""
    monkeypatch.setattr("skcl.model.resnet.BLOCKS_PER_STAGE", 1)
    torch.compiler.reset()


def batches(experiment, device, seed=0):
    return Batches(experiment.dataset.train, experiment.settings, seed, experiment.epochs, device)


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda row: f"{row.recipe}-{row.name}")
def test_an_epoch_reads_nothing_back_and_mixes_no_devices(small, variant):
    # A tensor on the meta device has no values: reading one, or a shape that depends on one, raises.
    experiment = small(variant.name, variant.recipe, batch_size=20)
    learner = Learner(experiment, 0, META, Mode(bf16=False, compiled=False))
    (batch,) = batches(experiment, META).epoch(2)
    assert learner.step(batch).is_meta
    assert learner.network.encoder.stem.conv.weight.grad.is_meta


@pytest.mark.parametrize(
    ("variant", "changes", "bf16"),
    [("cutmixcombo", EVERYTHING, True), ("pf_graph", {}, False), ("concutmix_linear", {}, False)],
)
def test_one_graph_serves_every_batch_epoch_and_seed(small, variant, changes, bf16):
    experiment, counter = small(variant, batch_size=5, **changes), CompileCounter()
    forward = compiled_forward("cpu", counter)
    for seed in (0, 1):
        learner = Learner(experiment, seed, CPU, Mode(bf16, compiled=True))
        for epoch in (0, 2):
            for batch in batches(experiment, CPU, seed).epoch(epoch):
                assert forward(learner.objective, batch).loss.dtype == torch.float32
            if experiment.settings.adaptive:
                learner.guide.refresh(1)
    assert counter.frame_count == 1


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_the_compiled_step_is_the_plain_one_and_resumes_exactly(small):
    experiment = small("cutmixcombo", compile=True, **EVERYTHING)
    batch = next(batch for batch in batches(experiment, CPU).epoch(2) if batch.correcting)
    plain, compiled = (Learner(experiment, 0, CPU, Mode(False, flag)) for flag in (False, True))
    assert compiled.step(batch).item() == pytest.approx(plain.step(batch).item(), rel=1e-5)
    torch.testing.assert_close(compiled.objective.state_dict(), plain.objective.state_dict(), rtol=1e-2, atol=1e-3)

    paused = small("cutmixcombo", out="paused", compile=True, **EVERYTHING)
    train(paused, 0, CPU, stop_after=1)
    assert without_times(train(paused, 0, CPU).metrics()) == without_times(train(experiment, 0, CPU).metrics())
    assert paused.folder(0).config().environment["mode"].endswith(", compiled")


def test_without_a_compiler_it_runs_uncompiled_and_says_so(small_data, skcl, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    options = ["--data", small_data[0], "--image-size", 8, "--seeds", 0, "--device", "cpu", "--out", tmp_path]
    outcome = skcl("train", "bcl", "--epochs", 1, *options, "--set", "compile=true")
    assert outcome.status == 0
    assert "No C++ compiler was found, so the engine runs uncompiled" in outcome.out
