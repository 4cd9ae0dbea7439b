"""The learning rate of each epoch."""

import math

from skcl.settings import Settings


def learning_rate(settings: Settings, epoch: int, epochs: int) -> float:
    """For the zero-based `epoch`: a linear warm-up, then steps or a cosine that stops just short of 0."""
    warmup = settings.warmup(epochs)
    if epoch < warmup:
        return settings.learning_rate * (epoch + 1) / warmup
    if settings.schedule == "cosine":
        progress = (epoch + 1 - warmup) / (epochs + 1 - warmup)
        return settings.learning_rate * math.cos(math.pi / 2 * progress) ** 2
    return settings.learning_rate / settings.drop_divisor ** sum(epoch >= drop for drop in settings.drops(epochs))
