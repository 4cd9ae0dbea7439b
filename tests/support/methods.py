"""A method on made-up outputs, with no network."""

import torch

from skcl import Batch, Outputs, Task
from skcl.settings import Settings


def method_of(kind, counts, epochs=10, settings=(), **options):
    names = tuple(f"class {label}" for label in range(len(counts)))
    chosen = Settings().changed({**kind.defaults, **dict(settings)})
    return kind(Task(torch.tensor(counts).float(), names, 2, epochs, None, chosen, kind.Options(**options)))


def batch_of(labels, classes, inputs=None):
    labels = torch.tensor(labels)
    return Batch(inputs, labels, torch.eye(classes)[labels], torch.arange(len(labels)))


def outputs_of(logits, projections=None):
    return Outputs(torch.as_tensor(logits).float(), None, None, projections, None)
