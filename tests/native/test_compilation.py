"""What the GPU path needs, shown on a CPU."""

import shutil

import numpy as np
import pytest
import torch
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.testing import CompileCounter
from torch._functorch.compilers import nop
from torch._inductor.exc import InductorError

from skcl.engines import train
from skcl.methods.lookup import built_in
from skcl.methods.variants import PAPER_METHOD, VARIANTS
from skcl.native.batches import epoch_batches
from skcl.native.modes import Mode
from skcl.native.process_group import ProcessGroup
from skcl.native.step import compiled_forward
from skcl.native.training import Training
from skcl.plan.listener import Listener
from tests.support.training import CPU, assert_same_bits

pytestmark = pytest.mark.usefixtures("shallow")
META = torch.device("meta")
EVERYTHING = {"adaptive": True, "adaptive_start": 1, "smoothing": 0.1, "correction_share": 0}
WITH_STEPS = [row for row in VARIANTS if not built_in(row.method).kind.stepless and row.recipe != "finetune"]
# One variant of each method, and of each set of SKCL's branches.
ONE_OF_EACH = [row for row in WITH_STEPS if row.method != PAPER_METHOD or row.name in ("bcl", "cutmixcombo")]


@pytest.fixture(autouse=True)
def nothing_compiled_yet():
    torch.compiler.reset()


def new_run(experiment, device=CPU, seed=0, bf16=False, compiled=False):
    confusions = np.arange(36).reshape(6, 6)
    return Training(experiment, seed, device, Mode(bf16, compiled), ProcessGroup(), Listener(), confusions=confusions)


def batches(run, epoch):
    run.learner.begin_epoch(epoch, 0.1)
    return epoch_batches(run.method, run.inputs["train"], epoch, run.device, run.group)


@pytest.mark.parametrize(
    "variant",
    [
        pytest.param(row, id=f"{row.recipe}-{row.name}", marks=() if row in ONE_OF_EACH else pytest.mark.long)
        for row in WITH_STEPS
    ],
)
def test_an_epoch_reads_nothing_back_and_mixes_no_devices(small, variant):
    # A tensor on the meta device has no values: reading one, or a shape that depends on one, raises.
    experiment = small(variant.name, variant.recipe, batch_size=20)
    if variant.method == PAPER_METHOD and experiment.options.cutmix_probability:
        experiment = small(variant.name, variant.recipe, batch_size=20, cutmix_probability=1)
    run = new_run(experiment, META)
    (batch,) = batches(run, experiment.last_epoch() - 1)
    assert run.learner.step(batch).is_meta
    assert next(run.network.classifier.parameters()).grad.is_meta


@pytest.mark.parametrize(
    ("variant", "changes"),
    [
        ("cutmixcombo", EVERYTHING),
        *(
            pytest.param(name, {}, marks=pytest.mark.long)
            for name in ("pf_graph", "concutmix_linear", *(row.name for row in ONE_OF_EACH))
            if name != "cutmixcombo"
        ),
    ],
)
def test_one_graph_serves_every_batch_epoch_and_seed(small, monkeypatch, variant, changes):
    experiment, counter = small(variant, batch_size=5, **changes), CompileCounter()
    monkeypatch.setattr("skcl.native.learner.compiled_forward", lambda device: compiled_forward(device, counter))
    epochs = sorted({0, 2, experiment.last_epoch() - 1})
    for seed in (0, 1):
        run = new_run(experiment, seed=seed, bf16=bool(changes), compiled=True)
        assert all(np.isfinite(run.train_epoch(epoch)["loss"]) for epoch in epochs)
    # A second stage, with its backbone frozen, is another step.
    assert counter.frame_count == (2 if variant in ("crt", "weight_balancing") else 1)


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_the_compiled_step_is_the_plain_one_and_resumes_exactly(small):
    changes = {"compile": True, "precision": "fp32", **EVERYTHING}
    experiment, paused = (small("cutmixcombo", out=out, **changes) for out in ("unbroken", "paused"))
    plain, compiled = (new_run(experiment, compiled=flag) for flag in (False, True))
    losses = [
        run.learner.step(next(batch for batch in batches(run, 2) if batch.partner_inputs is not None)).item()
        for run in (plain, compiled)
    ]
    assert compiled.method.correction > 0 and losses[1] == pytest.approx(losses[0], rel=1e-5)
    torch.testing.assert_close(*(run.learner.objective.state_dict() for run in (compiled, plain)), rtol=1e-2, atol=1e-3)

    train(paused, 0, CPU, stop_after=1)
    assert_same_bits(train(paused, 0, CPU), train(experiment, 0, CPU))
    assert {row["mode"] for row in paused.folder(0).metrics()} == {"fp32, compiled"}


def test_without_a_compiler_it_runs_uncompiled_and_says_so(small_data, skcl, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    options = ["--data", small_data[0], "--image-size", 8, "--seeds", 0, "--device", "cpu", "--out", tmp_path]
    outcome = skcl("train", "bcl", "--epochs", 1, *options, "--set", "compile=true")
    assert outcome.status == 0
    assert "No C++ compiler was found, so the engine runs uncompiled" in outcome.out


class Notes(Listener):
    def __init__(self):
        self.notes = []

    def note(self, text):
        self.notes.append(text)


@pytest.mark.parametrize("when", ["at once", "for the backward pass"])
def test_a_failed_compilation_gives_the_uncompiled_run_and_says_why(small, monkeypatch, when):
    def at_once(graph, inputs):
        raise RuntimeError("ptxas fatal: no such target")

    def late(graph, inputs):
        # Inductor builds the backward pass at its first use, when the forward pass has already moved the statistics.
        return aot_autograd(fw_compiler=nop, bw_compiler=lower)(graph, inputs)

    def lower(graph, inputs):
        raise InductorError(RuntimeError("ptxas fatal: no such target"), None)

    backend, listener = at_once if when == "at once" else late, Notes()
    monkeypatch.setattr("skcl.native.modes.missing_for_compilation", lambda device: None)
    monkeypatch.setattr("skcl.native.learner.compiled_forward", lambda device: compiled_forward(device, backend))
    fallen = train(small("ce", epochs=1, compile=True), 0, CPU, listener=listener)
    assert "no such target" in listener.notes[0] and "runs uncompiled" in listener.notes[0]
    assert fallen.config().environment["mode"].endswith("uncompiled")
    assert_same_bits(fallen, train(small("ce", epochs=1, out="plain", compile=False), 0, CPU))


def test_an_extra_loss_may_keep_what_it_is_given(small, monkeypatch):
    outputs, kept = [], []

    def like_a_cuda_graph(objective, batch):
        for tensor in outputs:
            tensor.detach().fill_(torch.nan)
        loss, extra = objective(batch)
        outputs[:] = [loss, *extra]
        return loss, extra

    def keeping(*tensors):
        kept.extend(tensors)
        return tensors[0].sum()

    monkeypatch.setattr("skcl.native.learner.compiled_forward", lambda device: like_a_cuda_graph)
    run = new_run(small("bcl", batch_size=10, extra_loss="examples.prototype_spread:spread"), compiled=True)
    run.method._extra_loss = keeping
    kept += [run.learner.step(batch) for batch in batches(run, 0)]
    assert len(kept) == 10 and all(tensor.isfinite().all() for tensor in kept)
