"""How long an epoch will take on this CPU, from timing a few images."""

import time

import torch

from skcl.model.resnet import ResNet32
from skcl.training.experiment import Experiment

_PIXELS_TIMED = 96 * 32 * 32
# A forward pass alone, as a share of a training step.
_EVALUATION_COST = 0.3
# A whole epoch on each engine over this cold sample of it, as measured on two x86 cores.
_OVERHEAD = {"official": 1.4, "native": 0.75}


def cpu_epoch_seconds(experiment: Experiment) -> float:
    """A rough figure, for use until there are real steps to time."""
    dataset = experiment.dataset
    size = dataset.image_size
    with torch.random.fork_rng(devices=[]):
        encoder = ResNet32()
        images = torch.rand(max(2, min(_PIXELS_TIMED // size**2, 3 * experiment.settings.batch_size)), 3, size, size)
    timings = []
    for _ in range(2):
        began = time.perf_counter()
        encoder(images).sum().backward()
        timings.append(time.perf_counter() - began)
    passes = 3 * len(dataset.train) + _EVALUATION_COST * len(dataset.test)
    return min(timings) / len(images) * passes * _OVERHEAD[experiment.request.engine]
