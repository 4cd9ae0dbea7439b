"""Sharing a machine among runs. Seeds are independent, so several at once fill it better than one on many threads."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from skcl.data.limits import cores, machine_memory
from skcl.data.streaming import image_bytes, image_memory
from skcl.model.backbones.resnet32 import RESNET32
from skcl.plan.listener import Listener
from skcl.plan.run_folders import stored_epochs
from skcl.plan.step_memory import LIBRARY_BYTES, MEMORY_SHARE, step_memory, weight_bytes
from skcl.runs.config import RunConfig
from skcl.runs.folder import RunFolder

# A step with fewer pixels is faster on one thread than on several.
_SMALL_STEP = 32 * 32 * 32
# A run that draws fewer pixels is over before another process has started. A smaller image counts as one of 32 × 32.
_SHORT_RUN = 5_000 * 32 * 32
_RUNS_ON_A_GPU = 3


def available_threads() -> int:
    """The cores that this process may use, or `OMP_NUM_THREADS` if that is fewer."""
    return min(torch.get_num_threads(), cores())


def runs_at_once(configs: Sequence[RunConfig], device: torch.device, devices: int = 1) -> int:
    """How many of these runs each of so many like `devices` should train side by side."""
    threads, runs = max(1, available_threads() // devices), math.ceil(len(configs) / devices)
    # Upstream's loader processes fill the cores already.
    if runs < 2 or threads < 2 or any(config.engine != "native" for config in configs):
        return 1
    memory = machine_memory() / devices
    if device.type == "cpu":
        # Three runs that share two cores end sooner than two runs followed by one.
        wanted = math.ceil(runs / max(1, runs // threads))
    elif all(config.backbone is None or _is_frozen(config) for config in configs):
        wanted = min(runs, threads, _RUNS_ON_A_GPU)
        memory = min(memory, torch.cuda.get_device_properties(device).total_memory)
    else:
        return 1
    unlike = {(config.backbone and config.backbone.fingerprint, *_sizes(config)): config for config in configs}
    return max(1, min(wanted, int(MEMORY_SHARE * memory / max(map(run_bytes, unlike.values())))))


def is_short(config: RunConfig, epochs: int) -> bool:
    """Whether so many epochs are too little work to start a process for."""
    return _is_frozen(config) or epochs * sum(config.data.class_counts) * max(_side(config), 32) ** 2 < _SHORT_RUN


def run_bytes(config: RunConfig) -> float:
    """Roughly the most memory that a process takes for this run."""
    record, (frozen, side, views, images) = config.backbone or RESNET32, _sizes(config)
    # A cut or a held-out split is a copy.
    held = 2 * min(image_bytes(images, config.data.image_size), image_memory())
    if frozen:
        features = 4 * record.feature_dim * images * (1 + config.settings.cached_views)
        return held + LIBRARY_BYTES + 2 * weight_bytes(record) + features
    step = step_memory(record, side)
    return held + step.fixed + views * step.per_view


def threads_for(
    config: RunConfig, folder: RunFolder, device: torch.device, share: int | None, listener: Listener
) -> int:
    """The number changes the rounding on a CPU, so a run goes on with the threads that it had, if they are there."""
    available = torch.get_num_threads()
    if device.type != "cpu":
        return share or available
    if stored_epochs(folder) and (last := folder.metrics()[-1]).get("device", "").startswith("CPU"):
        if (had := last.get("threads", available)) > available:
            listener.note(f"This run had {had} threads and goes on with {available}, which changes its rounding.")
        return min(had, available)
    frozen, side, views, _ = _sizes(config)
    return 1 if not frozen and views * side**2 < _SMALL_STEP else share or available


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _sizes(config: RunConfig) -> tuple[bool, int, int, int]:
    """Whether the backbone is frozen, the side of an image in front of it, the views in a step, and all images."""
    data, training = config.data, sum(config.data.class_counts)
    views = config.views * min(config.settings.batch_size, training)
    return _is_frozen(config), _side(config), views, training + data.test_images + data.validation_images


def _side(config: RunConfig) -> int:
    return config.settings.input_size or config.data.image_size


def _is_frozen(config: RunConfig) -> bool:
    return config.settings.backbone_weights == "frozen"
