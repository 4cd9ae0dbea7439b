"""An epoch's batches, as a function of (seed, epoch) alone, so that checkpoints need no generator state."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skcl.augment.program import to_device
from skcl.losses.labels import one_hot
from skcl.methods.base import Batch, Method
from skcl.methods.mistakes import wrong_result
from skcl.native.inputs import Inputs
from skcl.native.process_group import ProcessGroup
from skcl.streams import Stream, stream, view_stream


def epoch_batches(
    method: Method, inputs: Inputs, epoch: int, device: torch.device, group: ProcessGroup, first_step: int = 0
) -> Iterator[Batch]:
    """The batches of the zero-based `epoch`, before the method mixes them."""
    seed, batch_size = method.task.seed, method.settings.batch_size
    order, partners = _choose_images(method, inputs.labels, epoch)
    count = len(order)
    plans = [
        inputs.draw(view, stream(seed, epoch, view_stream(position)), count)
        for position, view in enumerate(method.views)
    ]
    paired = partners >= 0
    partner_plan = paired.any() and inputs.draw(method.views[0], stream(seed, epoch, Stream.PARTNER_VIEW), count)
    indices, labels, partner_labels = (
        to_device(values, device) for values in (order, inputs.labels[order], inputs.labels[partners])
    )

    size = max(1, inputs.chunk * group.size // batch_size) * batch_size
    chunks = [np.arange(start, min(start + size, count)) for start in range(0, count, size)]
    chunks = [rows for rows in chunks if rows[-1] >= first_step * batch_size]
    partner_chunks = [rows[paired[rows]] for rows in chunks]
    originals = inputs.fetch(order[rows[group.share(len(rows))]] for rows in chunks)
    partner_originals = inputs.fetch(partners[rows[group.share(len(rows))]] for rows in partner_chunks if len(rows))

    def rendered(plan: Any, images: Any, rows: np.ndarray) -> Tensor:
        return group.gather(inputs.render(plan, images, rows[group.share(len(rows))]), len(rows))

    def batches() -> Iterator[Batch]:
        for rows, partner_rows, images in zip(chunks, partner_chunks, originals, strict=True):
            views = [rendered(plan, images, rows) for plan in plans]
            if len(partner_rows):
                partner_views = iter(rendered(partner_plan, next(partner_originals), partner_rows).split(batch_size))
            for offset in range(0, len(rows), batch_size):
                first = int(rows[offset])
                here = slice(first, first + batch_size)
                yield Batch(
                    torch.cat([view[offset : offset + batch_size] for view in views]),
                    labels[here],
                    one_hot(labels[here], len(method.class_counts), method.class_counts.dtype),
                    indices[here],
                    first // batch_size,
                    *((next(partner_views), partner_labels[here]) if paired[first] else ()),
                )

    return (batch for batch in batches() if batch.step >= first_step)


def _choose_images(method: Method, labels: np.ndarray, epoch: int) -> tuple[np.ndarray, np.ndarray]:
    seed, images = method.task.seed, len(labels)
    order = _indices(method.sample, method.sample(labels, stream(seed, epoch, Stream.ORDER)), 0, images)
    order = order[: method.settings.images_used(len(order))]
    partners = method.partners(labels, order, stream(seed, epoch, Stream.PARTNERS))
    if partners is None:
        return order, np.full(len(order), -1)
    partners, batch_size = _indices(method.partners, partners, -1, images), method.settings.batch_size
    if not np.array_equal(partners >= 0, np.repeat(partners[::batch_size] >= 0, batch_size)[: len(order)]):
        raise wrong_result(method.partners, "one index for each of `order`, with -1 for whole batches only", partners)
    return order, partners


def _indices(hook: Callable[..., Any], given: Any, lowest: int, images: int) -> np.ndarray:
    found = np.asarray(given)
    if (
        found.ndim != 1
        or not len(found)
        or found.dtype.kind not in "iu"
        or not lowest <= found.min() <= found.max() < images
    ):
        raise wrong_result(hook, f"a row of whole numbers from {lowest} to {images - 1}", given)
    return found.astype(np.int64)
