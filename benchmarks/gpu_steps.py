"""The checks of single steps that gpu_check.py runs. Each gives a line of findings, or raises."""

import json
from unittest import mock

import torch
from precision import step
from torch._dynamo.utils import counters

from skcl.engines import ready
from skcl.native.batches import epoch_batches
from skcl.native.modes import choose_mode
from skcl.native.process_group import ProcessGroup
from skcl.native.runtime import tuned_for
from skcl.native.training import Training
from skcl.plan.listener import Listener
from tests.support.parity import CASES, FIXTURES, digest, native_step, upstream_steps

# Upstream builds its class priors in fp32 on a GPU, whatever the default type.
FLOAT64_BOUND = 1e-5
# Compiled, a step may be this many times as far from float64 as it is uncompiled, plus the floor.
ROUNDING_FACTOR, ROUNDING_FLOOR = 2, 1e-2
# A CUDA graph is warmed up in its first use and recorded in its second. From the third on it is only replayed.
ROUNDS = 3
RATE = 0.01


class Failed(Exception):
    """A check's finding, which needs no traceback."""


def require(condition, finding):
    if not condition:
        raise Failed(finding)


def step_error(step, case):
    """The largest relative difference from the numbers that upstream gave on a CPU."""
    found, expected = digest(step), json.loads(FIXTURES.read_text())[" ".join(case)]
    parts = (
        abs(a - b) / expected[part][0]
        for part in expected.keys() - {"loss"}
        for a, b in zip(found[part], expected[part], strict=True)
    )
    # torch's maximum keeps a NaN, and Python's may drop it.
    return torch.tensor([abs(found["loss"] / expected["loss"] - 1), *parts]).max()


def parity(engine, device):
    theirs = upstream_steps(device.type) if engine == "official" else None
    steps = (theirs[*case, "torch.float64"] if theirs else native_step(*case, torch.float64, device) for case in CASES)
    error = torch.stack(list(map(step_error, steps, CASES))).max()
    require(error <= FLOAT64_BOUND, f"off by {error:.1e}, where {FLOAT64_BOUND:.0e} is allowed")
    return f"within {error:.1e} in {len(CASES)} cases"


def errors_by_part(found, exact):
    """Relative errors of a loss and its gradients, for each part of the network and the method."""
    (loss, gradients), (exact_loss, exact_gradients), parts = found, exact, {}
    for name, gradient in exact_gradients.items():
        squares = torch.stack([(gradients[name] - gradient).square().sum(), gradient.square().sum()])
        part = name.split(".")[1]
        parts[part] = parts.get(part, 0) + squares
    return {"loss": abs(loss / exact_loss - 1)} | {part: (a / b).sqrt().item() for part, (a, b) in parts.items()}


def compare_step(run, batch):
    """Take the step as training does. Gives the largest share of its allowance that any part's error uses."""
    learner, mixed = run.learner, run.method.mix(batch)
    exact = step(learner.objective, mixed, "plain", "float64")
    plain = errors_by_part(step(learner.objective, mixed, "ours", "bf16" if learner.mode.bf16 else "fp32"), exact)
    loss = learner.step(batch).item()
    found = errors_by_part((loss, {name: part.grad for name, part in learner.objective.named_parameters()}), exact)
    shares = {part: error / (ROUNDING_FACTOR * plain[part] + ROUNDING_FLOOR) for part, error in found.items()}
    for part, share in shares.items():
        require(share <= 1, f"{part} is off by {found[part]:.1e} as trained, and by {plain[part]:.1e} uncompiled")
    return max(shares.values())


def kinds_of_batch(run, epoch):
    """The epoch's first mixed batch, its first unmixed one, and its short last one."""
    run.learner.begin_epoch(epoch, RATE)
    found = {}
    for batch in epoch_batches(run.method, run.inputs["train"], epoch, run.device, run.group):
        kind = "unmixed" if batch.partner_inputs is None else "mixed"
        found.setdefault("short" if len(batch.labels) < run.learner.full_batch else kind, batch)
    return found


def replayed_steps(request, device):
    """For two seeds, in the last epochs of a run, where labels are corrected."""
    experiment = ready(request)
    mode, worst, seen, graphs = choose_mode(experiment.settings, device), 0.0, set(), []
    require(not mode.notices, " ".join(mode.notices))
    graphed, real_replay = mode.compiled and device.type == "cuda", torch.cuda.CUDAGraph.replay
    watched = mock.patch.object(torch.cuda.CUDAGraph, "replay", autospec=True, side_effect=real_replay)
    with tuned_for(device), watched as replay:
        for seed in (0, 1):
            run = Training(experiment, seed, device, mode, ProcessGroup(), Listener())
            for turn in range(ROUNDS):
                for kind, batch in kinds_of_batch(run, max(0, experiment.epochs - ROUNDS) + turn).items():
                    replay.reset_mock()
                    try:
                        worst = max(worst, compare_step(run, batch))
                        if turn == ROUNDS - 1:
                            seen.add(kind)
                            require(replay.call_count >= 2 * graphed, "forward and backward are not both replayed")
                    except Failed as error:
                        raise Failed(f"seed {seed}, round {turn + 1}, {kind} batch: {error}") from None
            graphs.append(counters["stats"]["unique_graphs"])
    require(seen >= {"mixed", "unmixed"}, "an epoch is too short to hold a mixed and an unmixed batch")
    require(not counters["inductor"]["cudagraph_skips"], "a CUDA graph was skipped; TORCH_LOGS=cudagraphs says why")
    require(graphs[0] == graphs[1], "the second seed was compiled anew")
    replayed = "replayed from CUDA graphs" if graphed else "without CUDA graphs"
    return f"{mode}, {replayed}; {', '.join(sorted(seen))} batches; the worst error is {worst:.0%} of what is allowed"
