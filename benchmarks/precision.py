"""Rounding error of one training step, against float64: python benchmarks/precision.py --data FOLDER

The step is `skcl_full05`'s first, on a CPU. At batch 256 the float64 step needs about 8 GB.
"""

import copy
import tempfile
from pathlib import Path
from typing import Literal

import torch
import tyro

from skcl.data.spec import DataSpec
from skcl.model.batch_norm import BatchNorm
from skcl.native.batches import epoch_batches
from skcl.native.modes import Mode
from skcl.native.process_group import ProcessGroup
from skcl.native.training import Training
from skcl.plan.listener import Listener
from skcl.plan.preparation import prepare
from skcl.plan.request import Request

CPU = torch.device("cpu")
LAYOUTS = ("plain", "torch's channels-last", "ours")


def step(objective, batch, layout, precision):
    """The loss and the gradients, from a copy of `objective`."""
    dtype = torch.float64 if precision == "float64" else torch.float32
    objective = copy.deepcopy(objective).to(dtype).train()
    objective.bf16, encoder = precision == "bf16", objective.network.encoder
    for module in encoder.modules():
        if isinstance(module, BatchNorm) and layout != "ours":
            module.__class__ = torch.nn.BatchNorm2d
        if isinstance(module, torch.nn.Conv2d) and layout == "plain":
            module.weight.data = module.weight.data.contiguous()
            module.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
    loss, _ = objective(batch._replace(target=batch.target.to(dtype)))
    loss.backward()
    return loss.item(), {name: parameter.grad.double() for name, parameter in objective.named_parameters()}


def main(
    data: str = "cifar100-lt", batch_size: int = 256, precisions: tuple[Literal["fp32", "bf16"], ...] = ("fp32", "bf16")
):
    with tempfile.TemporaryDirectory() as out:
        changes = {"batch_size": batch_size}
        experiment = prepare(Request("native", "skcl_full05", 300, data=DataSpec(data), changes=changes, out=Path(out)))
    run = Training(experiment, 0, CPU, Mode(bf16=False, compiled=False), ProcessGroup(), Listener())
    run.learner.begin_epoch(0, 0)
    batch = run.method.mix(next(epoch_batches(run.method, run.inputs["train"], 0, CPU, run.group)))
    exact_loss, exact = step(run.learner.objective, batch, "plain", "float64")
    length = torch.stack([gradient.norm() for gradient in exact.values()]).norm()
    # A bias in front of a batch normalisation has a true gradient of 0, and so no relative error.
    live = [name for name, gradient in exact.items() if gradient.norm() > 1e-9 * length]
    print(f"Relative errors at batch {batch_size}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    for precision in precisions:
        for layout in LAYOUTS:
            loss, found = step(run.learner.objective, batch, layout, precision)
            errors = {name: (found[name] - gradient).norm() for name, gradient in exact.items()}
            print(
                f"{precision}, {layout}: loss {abs(loss / exact_loss - 1):.1e}, "
                f"gradient {torch.stack(list(errors.values())).norm() / length:.1e}, "
                f"worst tensor {max(errors[name] / exact[name].norm() for name in live):.1e}",
                flush=True,
            )


if __name__ == "__main__":
    tyro.cli(main)
