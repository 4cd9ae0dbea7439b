"""Where a step's inputs come from: images that are augmented as they are needed, or cached features."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from skcl.augment.program import run_program, to_device
from skcl.augment.views import draw_view
from skcl.data.dataset import Split
from skcl.data.streaming import prefetched
from skcl.settings import Settings

# Pixels augmented at once: a CPU does best within its cache, and a GPU with the whole of a CIFAR epoch.
CHUNK_PIXELS = {"cpu": 1024 * 32 * 32, "cuda": 16384 * 32 * 32}
_CHUNK_FEATURES = 4096
# Images stay on a GPU if they take no more than this share of its memory.
_RESIDENT_SHARE = 0.2


class Inputs(Protocol):
    """One split. `chunk` is the number of images that it is best asked for at once."""

    labels: np.ndarray
    chunk: int

    def fetch(self, chunks: Iterable[np.ndarray]) -> Iterator[Any]:
        """The originals of each chunk of indices, in the form that `render` and `plain` take."""

    def draw(self, view: str, generator: np.random.Generator, count: int) -> Any:
        """A plan for `count` images, drawn on the host."""

    def render(self, plan: Any, originals: Any, rows: np.ndarray) -> Tensor:
        """The view of `originals`, which are the plan's images number `rows`."""

    def plain(self, originals: Any) -> Tensor:
        """As they are evaluated."""


class ImageInputs:
    """uint8 [N, 3, S, S]. They stay on the device if they fit, and `workers` read ahead those that are on disk."""

    def __init__(self, split: Split, settings: Settings, device: torch.device, workers: int = 0) -> None:
        self.split, self.labels, self.settings, self.device, self.workers = (
            split,
            split.labels,
            settings,
            device,
            workers,
        )
        self.chunk = max(1, CHUNK_PIXELS.get(device.type, CHUNK_PIXELS["cpu"]) // split.size**2)
        fits = split.in_memory and (
            device.type != "cuda"
            or split.images.nbytes <= _RESIDENT_SHARE * torch.cuda.get_device_properties(device).total_memory
        )
        self.resident = torch.from_numpy(split.images).to(device) if fits else None

    def fetch(self, chunks: Iterable[np.ndarray]) -> Iterator[Tensor]:
        if self.resident is not None:
            parts = (self.resident.index_select(0, to_device(indices, self.device)) for indices in chunks)
        else:
            parts = (to_device(images, self.device) for images in prefetched(self.split, chunks, self.workers))
        return (part.permute(0, 3, 1, 2) for part in parts)

    def draw(self, view: str, generator: np.random.Generator, count: int) -> Any:
        return draw_view(view, self.settings, generator, count, self.split.size)

    def render(self, plan: Any, originals: Tensor, rows: np.ndarray) -> Tensor:
        return run_program(plan, originals, rows)

    def plain(self, originals: Tensor) -> Tensor:
        return originals


class FeatureInputs:
    """`features` [N, 1 + A, F] holds each image's plain view and A augmented ones. A step's view is any of them."""

    def __init__(self, features: Tensor, labels: np.ndarray, device: torch.device) -> None:
        self.features, self.labels, self.device, self.chunk = features.to(device), labels, device, _CHUNK_FEATURES

    def fetch(self, chunks: Iterable[np.ndarray]) -> Iterator[Tensor]:
        return (self.features.index_select(0, to_device(indices, self.device)) for indices in chunks)

    def draw(self, view: str, generator: np.random.Generator, count: int) -> Any:
        return generator.integers(1 if view == "plain" else self.features.shape[1], size=count)

    def render(self, plan: Any, originals: Tensor, rows: np.ndarray) -> Tensor:
        return originals[torch.arange(len(rows), device=self.device), to_device(plan[rows], self.device)]

    def plain(self, originals: Tensor) -> Tensor:
        return originals[:, 0]
