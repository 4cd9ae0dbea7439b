"""A method on made-up outputs, with no network."""

import torch

from skcl import Batch, Outputs, Task
from skcl.settings import Settings


def method_of(kind, counts, epochs=10, settings=(), **options):
    names = tuple(f"class {label}" for label in range(len(counts)))
    return kind(task_of(kind, torch.tensor(counts).float(), names, 2, epochs, None, dict(settings) | options))


def task_of(kind, counts, names, feature_dim, epochs, graph, changes):
    values = {**kind.defaults, **changes}
    options = kind.Options.among(values)
    return Task(counts, names, feature_dim, epochs, graph, Settings.among(values).with_options(options), options)


def batch_of(labels, classes, inputs=None):
    labels = torch.tensor(labels)
    return Batch(inputs, labels, torch.eye(classes)[labels], torch.arange(len(labels)))


def outputs_of(logits, projections=None):
    return Outputs(torch.as_tensor(logits).float(), None, None, projections, None)
