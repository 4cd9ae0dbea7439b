"""The machine under a run: whether a step fits, and process-wide settings."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from skcl.data.streaming import machine_memory
from skcl.errors import UserError
from skcl.model.backbones.resnet32 import RESNET32
from skcl.native.modes import choose_mode
from skcl.plan.experiment import Experiment
from skcl.plan.freed_memory import keeping_freed_memory
from skcl.plan.step_memory import MEMORY_SHARE, step_memory

# Each variant that one process trains is a compilation of the same function.
_COMPILED_VARIANTS = 256


def check_step_fits(experiment: Experiment, device: torch.device) -> None:
    """A GPU that runs out of memory raises an error. On a CPU the system kills the process without a word."""
    if device.type != "cpu" or experiment.settings.backbone_weights == "frozen":
        return
    batch_size = min(experiment.settings.batch_size, len(experiment.dataset.train))
    record = experiment.backbone.record if experiment.backbone else RESNET32
    side = experiment.settings.input_size or experiment.dataset.image_size
    step = step_memory(record, side, choose_mode(experiment.settings, device).bf16)
    per_image = len(experiment.method.kind.views) * step.per_view
    if (needed := step.fixed + batch_size * per_image) > (memory := machine_memory()):
        fitting = int((MEMORY_SHARE * memory - step.fixed) / per_image)
        remedy = f"--batch-size {fitting} or a smaller --image-size" if fitting > 1 else "a smaller --backbone"
        raise UserError(
            f"Training with a batch of {batch_size} needs about {needed / 1e9:.1f} GB, and this machine has "
            f"{memory / 1e9:.1f}. Use {remedy}."
        )


@contextmanager
def tuned_for(device: torch.device) -> Iterator[None]:
    """Process-wide settings for speed and for repeatable bits, which are put back afterwards."""
    with ExitStack() as stack:
        stack.enter_context(torch.enable_grad())
        stack.enter_context(torch._dynamo.config.patch(recompile_limit=_COMPILED_VARIANTS))
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
            for name, value in (("benchmark", False), ("deterministic", True)):
                stack.callback(setattr, torch.backends.cudnn, name, getattr(torch.backends.cudnn, name))
                setattr(torch.backends.cudnn, name, value)
            # The compiler advises TF32 for the heads and losses, which are meant to be in full fp32.
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", message="TensorFloat32 tensor cores")
        else:
            stack.enter_context(keeping_freed_memory())
        yield
