"""An epoch's batches, as a function of (seed, epoch) alone, so that checkpoints need no generator state."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skcl.augment.geometry import box_mask
from skcl.augment.program import Step, run_program, to_device
from skcl.augment.views import classifier_view, contrastive_view, draw_boxes, mild_view
from skcl.data.dataset import Split
from skcl.settings import Settings

# Pixels augmented at once: a CPU does best within its cache, and a GPU with the whole of a CIFAR epoch.
CHUNK_PIXELS = {"cpu": 1024 * 32 * 32, "cuda": 16384 * 32 * 32}


class Stream(IntEnum):
    """Each use of randomness has its own stream, so that variants with one seed share all that they can."""

    ORDER = 0
    CLASSIFIER_VIEW = 1
    FIRST_VIEW = 2
    SECOND_VIEW = 3
    CUTMIX = 4
    FOREGROUND_VIEW = 5
    EDGES = 6


def stream(seed: int, epoch: int, use: Stream) -> np.random.Generator:
    return np.random.default_rng([seed, epoch, use])


class Batch(NamedTuple):
    """An unmixed batch has the same shapes as a mixed one, so one compiled step serves both."""

    images: Tensor  # uint8 [3B, 3, S, S]: the classifier view, then the two contrastive views
    labels: Tensor  # int [B]
    pasted_labels: Tensor  # int [B]: of the foregrounds
    pasted_share: Tensor  # []: the share of the classifier view that they cover, 1 - λ
    correcting: Tensor  # []: 1 if label correction acts on this batch, or else 0


class Batches:
    """The training images, kept on the device as uint8."""

    def __init__(self, train: Split, settings: Settings, seed: int, epochs: int, device: torch.device) -> None:
        self.images = torch.from_numpy(train.images).to(device)
        self.labels, self.settings, self.seed, self.device = train.labels, settings, seed, device
        self.size = train.images.shape[1]
        self.correction_after = settings.correction_after(epochs)
        self.by_class = np.argsort(train.labels, kind="stable")
        self.class_counts = np.bincount(train.labels)

    def __len__(self) -> int:
        return -(-len(self.labels) // self.settings.batch_size)

    def epoch(self, epoch: int) -> Iterator[Batch]:
        """The batches of the zero-based `epoch`. The last, short one is kept."""
        count, batch_size = len(self.labels), self.settings.batch_size
        order = stream(self.seed, epoch, Stream.ORDER).permutation(count)
        mixed, boxes, foregrounds = self.draw_cutmix(epoch)
        programs = [
            self._program(epoch, use) for use in (Stream.CLASSIFIER_VIEW, Stream.FIRST_VIEW, Stream.SECOND_VIEW)
        ]
        foreground_program = self._program(epoch, Stream.FOREGROUND_VIEW) if mixed.any() else []

        labels = to_device(self.labels[order], self.device)
        pasted_labels = to_device(self.labels[foregrounds], self.device)
        areas = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
        shares = to_device((mixed * areas / self.size**2).astype(np.float32), self.device)
        correcting = to_device((mixed & (epoch > self.correction_after)).astype(np.float32), self.device)

        pixels = CHUNK_PIXELS.get(self.device.type, CHUNK_PIXELS["cpu"])
        chunk = max(1, pixels // self.size**2 // batch_size) * batch_size
        for start in range(0, count, chunk):
            rows = np.arange(start, min(start + chunk, count))
            originals = self._fetch(order[rows])
            views = [run_program(program, originals, rows) for program in programs]
            if len(pasted := rows[mixed[rows // batch_size]]):
                patches = run_program(foreground_program, self._fetch(foregrounds[pasted]), pasted)
                inside = box_mask(patches, to_device(boxes[pasted // batch_size], self.device))
                index = to_device(pasted - start, self.device)
                views[0].index_copy_(0, index, torch.where(inside, patches, views[0].index_select(0, index)))
            for offset in range(0, len(rows), batch_size):
                first = start + offset
                here, number = slice(first, first + batch_size), first // batch_size
                images = torch.cat([view[offset : offset + batch_size] for view in views])
                yield Batch(images, labels[here], pasted_labels[here], shares[number], correcting[number])

    def draw_cutmix(self, epoch: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each batch, whether it is mixed and its box [4]; for each image, a class-balanced foreground."""
        generator = stream(self.seed, epoch, Stream.CUTMIX)
        mixed = generator.random(len(self)) < self.settings.cutmix_probability
        sides = (self.size * np.sqrt(1 - generator.random(len(self)))).astype(np.int64)
        boxes = draw_boxes(generator, sides, self.size)
        classes = generator.integers(len(self.class_counts), size=len(self.labels))
        starts = self.class_counts.cumsum() - self.class_counts
        return mixed, boxes, self.by_class[starts[classes] + generator.integers(self.class_counts[classes])]

    def _program(self, epoch: int, use: Stream) -> list[Step]:
        generator, count = stream(self.seed, epoch, use), len(self.labels)
        if self.settings.views == "mild":
            return mild_view(generator, count)
        if use in (Stream.FIRST_VIEW, Stream.SECOND_VIEW):
            return contrastive_view(generator, count, self.size)
        return classifier_view(generator, count, self.size, self.settings.cutout)

    def _fetch(self, indices: np.ndarray) -> Tensor:
        return self.images.index_select(0, to_device(indices, self.device)).permute(0, 3, 1, 2).contiguous()
