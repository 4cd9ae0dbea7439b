"""The network and the method that a run's config describes, as they start."""

import copy
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import nn

from skcl.graph.language import Graph
from skcl.methods.base import Method, Task, class_count_tensor
from skcl.methods.lookup import MethodCode
from skcl.methods.mistakes import blaming
from skcl.model.backbones.families import family
from skcl.model.backbones.resnet32 import RESNET32
from skcl.model.network import Network
from skcl.options import Options
from skcl.runs.config import RunConfig
from skcl.streams import Stream, derived_seed, stream


def working_seed(config: RunConfig) -> int:
    """What the run's weights and batches are drawn from."""
    retraining = config.settings.retraining
    return derived_seed(config.seed, retraining, Stream.RETRAINING) if retraining else config.seed


def new_network(config: RunConfig, pretrained: nn.Module | None = None, whole: bool = False) -> Network:
    """It gets a copy of the `pretrained` backbone. A frozen one is left out, unless the `whole` network is wanted."""
    record, weights = config.backbone or RESNET32, config.settings.backbone_weights

    def new_encoder() -> nn.Module | None:
        if weights == "frozen" and not whole:
            return None
        if weights == "random" or pretrained is None:
            return family(record.family).build(record.architecture)
        return copy.deepcopy(pretrained)

    heads: Any = config.heads
    return Network(new_encoder, record, len(config.data.class_names), config.settings, heads, working_seed(config))


def new_task(config: RunConfig, graph: Graph | None, options: Options, confusions: np.ndarray | None = None) -> Task:
    if graph and config.settings.shuffle_graph:
        # Class i takes the place of another. Every degree is kept, and only the meaning goes.
        places = stream(config.seed, 0, Stream.SHUFFLED_GRAPH).permutation(len(graph.class_names))
        graph = graph.aligned([graph.class_names[place] for place in places])
    return Task(
        class_counts=class_count_tensor(config.data.class_counts),
        class_names=tuple(config.data.class_names),
        feature_dim=(config.backbone or RESNET32).feature_dim,
        epochs=config.epochs,
        graph=graph,
        settings=config.settings,
        options=options,
        seed=working_seed(config),
        image_size=config.data.image_size,
        confusions=confusions,
    )


def new_method(code: MethodCode, task: Task) -> Method:
    with seeded(derived_seed(task.seed, 0, Stream.METHOD_START), torch.device("cpu")), blaming(code.sources):
        method = code.kind(task)
    return method


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """The global generators, which a user's method may draw from, start at `seed` and are then put back."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
