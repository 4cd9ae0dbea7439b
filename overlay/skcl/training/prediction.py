"""Classifying new images with a trained run of either engine."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from skcl.data.pictures import read_pictures
from skcl.runs.folder import RunFolder
from skcl.training.networks import load_network

_PIXELS_AT_ONCE = 4096 * 32 * 32


def predict_files(folder: RunFolder, paths: Sequence[Path], device: torch.device) -> Iterator[tuple[Path, str, float]]:
    """Each path with its class and that class's softmax probability. Images are prepared as the test set was."""
    data, network = folder.config().data, load_network(folder).to(device)
    at_once = _PIXELS_AT_ONCE // data.image_size**2
    for start in range(0, len(paths), at_once):
        part = paths[start : start + at_once]
        logits = network.predict(torch.from_numpy(read_pictures(part, data.image_size)))
        names = (data.class_names[label] for label in logits.argmax(dim=1).tolist())
        yield from zip(part, names, logits.softmax(dim=1).amax(dim=1).tolist(), strict=True)
