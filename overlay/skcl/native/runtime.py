"""The machine under a run: whether a step fits, how long an epoch takes, and process-wide settings."""

import ctypes
import platform

import torch

from skcl.data.streaming import machine_memory
from skcl.errors import UserError
from skcl.model.backbones.resnet32 import RESNET32
from skcl.native.modes import choose_mode
from skcl.plan.experiment import Experiment
from skcl.plan.step_cost import ImageCost, image_cost

# glibc's names for the options of mallopt.
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
# A whole epoch over the cold sample of it, as measured on x86.
_OVERHEAD = 1.0


def check_step_fits(experiment: Experiment, device: torch.device) -> None:
    """A GPU that runs out of memory raises an error. On a CPU the system kills the process without a word."""
    if device.type != "cpu" or experiment.settings.backbone_weights == "frozen":
        return
    batch_size = min(experiment.settings.batch_size, len(experiment.dataset.train))
    per_image = len(experiment.method.kind.views) * _cost(experiment, most_images=3, tries=1).kept_bytes
    if batch_size * per_image > (memory := machine_memory()):
        raise UserError(
            f"A batch of {batch_size} needs about {batch_size * per_image / 1e9:.0f} GB, and this machine has "
            f"{memory / 1e9:.0f}. Use --batch-size {max(1, int(memory / 2 / per_image))} or a smaller --image-size."
        )


def cpu_epoch_seconds(experiment: Experiment) -> float:
    """A rough figure, for use until there are real steps to time."""
    configure(torch.device("cpu"))
    views, splits = len(experiment.method.kind.views), experiment.dataset.splits
    cost, training = _cost(experiment, views * experiment.settings.batch_size, tries=3), len(splits.pop("train"))
    return _OVERHEAD * cost.epoch_seconds(views * training, sum(map(len, splits.values())))


def configure(device: torch.device) -> None:
    """Process-wide settings for speed and for repeatable bits."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark, torch.backends.cudnn.deterministic = False, True
    elif platform.libc_ver()[0] == "glibc":
        # By default every activation is mapped afresh and zeroed by the kernel, step after step. Keep the memory.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def _cost(experiment: Experiment, most_images: int, tries: int) -> ImageCost:
    record = experiment.backbone.record if experiment.backbone else RESNET32
    side = experiment.settings.input_size or experiment.dataset.image_size
    return image_cost(record, side, most_images, choose_mode(experiment.settings, torch.device("cpu")).bf16, tries)
