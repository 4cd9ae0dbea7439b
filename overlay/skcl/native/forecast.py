"""The data that a request would train on, and what that would cost on this CPU. No weights are downloaded."""

import copy
import time
from dataclasses import dataclass

import torch
from torch import nn

from skcl.data.dataset import Dataset
from skcl.data.loading import load_dataset
from skcl.data.streaming import image_bytes, machine_memory
from skcl.model.backbones.resnet32 import RESNET32, ResNet32
from skcl.model.pixels import encode
from skcl.native.modes import choose_mode
from skcl.native.runtime import tuned_for
from skcl.plan.preparation import data_and_backbone
from skcl.plan.request import Request
from skcl.plan.selection import select
from skcl.plan.step_memory import step_memory
from skcl.plan.threads import threads_apart

_CPU = torch.device("cpu")
_FORWARD_PIXELS = 4 * 224 * 224
_TRAINING_PIXELS = 96 * 32 * 32
# A forward pass alone, as a share of a training step.
_EVALUATION_COST = 0.3
_TRIES = 3
_FLOAT_BYTES = 4


@dataclass(frozen=True)
class Forecast:
    """Times leave out decoding and augmentation. `epochs` is None for a recipe with no usual length.

    `features_seconds` is spent once, and `epoch_seconds` is None for a frozen backbone, whose epochs do not run it.
    `memory_bytes` has the parts that follow from the data and the backbone, without the libraries' own.
    """

    variant: str
    recipe: str
    backbone: str
    input_size: int
    batch_size: int
    epochs: int | None
    features_seconds: float | None
    epoch_seconds: float | None
    memory_bytes: dict[str, int]
    machine_bytes: int


@tuned_for(_CPU)
def forecast(request: Request) -> tuple[Dataset, Forecast]:
    """The images are decoded as training decodes them, so it finds them in the cache."""
    selection = select(request)
    # Random weights cost as much to run as trained ones.
    spec, backbone, _ = data_and_backbone(request, selection, download=False)
    settings, dataset = selection.settings, load_dataset(spec)

    record, encoder = (backbone.record, backbone.encoder) if backbone else (RESNET32, ResNet32())
    side = record.input_size if backbone else settings.input_size or dataset.image_size
    kind, bf16 = selection.method.kind, choose_mode(settings, _CPU).bf16
    training, every = len(dataset.train), sum(map(len, dataset.splits.values()))
    batch_size = min(settings.batch_size, training)
    weights = _FLOAT_BYTES * sum(tensor.numel() for tensor in encoder.parameters())
    # A cut is a copy, and is held beside the images that it was drawn from.
    held = every + (len(dataset.uncut) if dataset.spec.is_cut else 0)
    memory = {"images": image_bytes(held, dataset.image_size) if dataset.train.in_memory else 0}
    features_seconds = epoch_seconds = None
    if settings.backbone_weights == "frozen":
        augmented = 0 if kind.stepless else settings.cached_views * training
        plain = forward_seconds(encoder, side, bf16=False)
        features_seconds = every * plain + augmented * (forward_seconds(encoder, side, True) if bf16 else plain)
        # Features are computed by a copy of the backbone.
        memory |= {"weights": 2 * weights, "features": _FLOAT_BYTES * record.feature_dim * (every + augmented)}
    else:
        views = len(kind.views)
        seconds = training_seconds(encoder, side, views * batch_size, bf16)
        epoch_seconds = seconds * (views * training + _EVALUATION_COST * (every - training))
        step = views * batch_size * step_memory(record, side, bf16).per_view
        # With their gradients and momentum.
        memory |= {"weights": 3 * weights, "step": round(step)}
    return dataset, Forecast(
        variant=selection.variant.name,
        recipe=selection.recipe,
        backbone=record.source,
        input_size=side,
        batch_size=batch_size,
        epochs=selection.epochs,
        features_seconds=features_seconds,
        epoch_seconds=epoch_seconds,
        memory_bytes=memory,
        machine_bytes=machine_memory(),
    )


def forward_seconds(encoder: nn.Module, side: int, bf16: bool) -> float:
    """For one image."""
    images = torch.zeros(max(2, _FORWARD_PIXELS // side**2), side, side, 3).permute(0, 3, 1, 2)
    encoder = copy.deepcopy(encoder).to(memory_format=torch.channels_last)
    timings = []
    for _ in range(_TRIES):
        began = time.perf_counter()
        with torch.inference_mode():
            encode(encoder, images, bf16)
        timings.append(time.perf_counter() - began)
    return min(timings) / len(images)


def training_seconds(encoder: nn.Module, side: int, most_images: int, bf16: bool) -> float:
    """For one image, forward and back."""
    count = max(2, min(_TRAINING_PIXELS // side**2, most_images))
    encoder = copy.deepcopy(encoder).to(memory_format=torch.channels_last).train().requires_grad_()
    with torch.random.fork_rng(devices=[]), threads_apart(bf16):
        images, timings = torch.rand(count, side, side, 3).permute(0, 3, 1, 2), []
        for _ in range(_TRIES):
            began = time.perf_counter()
            encode(encoder, images, bf16).sum().backward()
            timings.append(time.perf_counter() - began)
    return min(timings) / count
