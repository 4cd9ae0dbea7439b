"""What a run really spent, which a method can change through what it samples."""

from collections.abc import Sequence
from dataclasses import dataclass

from skcl.runs.config import RunConfig
from skcl.runs.folder import Metrics


@dataclass(frozen=True)
class Spent:
    """Optimiser steps, and training images drawn."""

    steps: int
    images: int


def spent(history: Sequence[Metrics]) -> Spent | None:
    """Over these epochs. None if one of them did not record it."""
    if not all("steps" in row for row in history):
        return None
    return Spent(sum(row["steps"] for row in history), sum(row["images"] for row in history))


def allowed(config: RunConfig) -> Spent:
    """What the run's schedule gives it: one pass over the training images in each epoch."""
    images = sum(config.data.class_counts)
    return Spent(config.epochs * config.settings.steps(images), config.epochs * config.settings.images_used(images))
