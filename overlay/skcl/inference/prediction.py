"""Classifying image files with a trained model."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from skcl.data.pictures import decode_each
from skcl.inference.model import Model
from skcl.model.pixels import images_at_once


def predict_files(
    model: Model, paths: Sequence[Path], top: int, device: torch.device
) -> Iterator[list[tuple[str, float]]]:
    """For each file, its `top` classes with their probabilities, the likeliest first."""
    at_once = images_at_once(model.config.settings.input_size or model.image_size, device)
    images = (image for image, _ in decode_each(list(map(str, paths)), model.decoding))
    model.to(device)
    while part := list(islice(images, at_once)):
        with torch.inference_mode():
            scores = model(torch.from_numpy(np.stack(part)).to(device).permute(0, 3, 1, 2))
        shares, labels = scores.softmax(dim=1).topk(min(top, len(model.class_names)))
        for row_labels, row_shares in zip(labels.tolist(), shares.tolist(), strict=True):
            yield [(model.class_names[label], share) for label, share in zip(row_labels, row_shares, strict=True)]
