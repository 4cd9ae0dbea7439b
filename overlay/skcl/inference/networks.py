"""The network and the method that a run's config describes, as they start."""

import copy
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from skcl.errors import UserError
from skcl.graph.language import Graph
from skcl.methods.base import Method, Task, class_count_tensor
from skcl.methods.lookup import MethodCode
from skcl.methods.mistakes import running_user_code
from skcl.model.backbones.families import family
from skcl.model.backbones.resnet32 import RESNET32
from skcl.model.backbones.text import TextTower
from skcl.model.network import Network
from skcl.options import Options
from skcl.runs.config import RunConfig
from skcl.runs.folder import RunFolder
from skcl.streams import Stream, derived_seed, stream

_TRAINING_ONLY = ("projection_head.", "prototype_head.")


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


def trained_network(folder: RunFolder, config: RunConfig, weights: Mapping[str, Tensor]) -> Network:
    """It has a backbone if `weights` do, and its contrastive heads only where the method's scores may read them."""
    network = new_network(config, whole=any(key.startswith("encoder.") for key in weights))
    if not config.own_scores:
        network.projection_head = network.prototype_head = None
        weights = {key: value for key, value in weights.items() if not key.startswith(_TRAINING_ONLY)}
    load_weights(network, weights, folder, config)
    return network


def load_weights(module: nn.Module, weights: Mapping[str, Tensor], folder: RunFolder, config: RunConfig) -> None:
    try:
        module.load_state_dict(weights)
    except RuntimeError as error:
        raise UserError(
            f"The weights in {folder.path} do not fit the network that its config describes. It was made with: "
            f"{', '.join(f'{name} {version}' for name, version in config.environment.items())}."
        ) from error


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
        settings=config.settings.with_options(options),
        options=options,
        seed=working_seed(config),
        image_size=config.data.image_size,
        confusions=confusions,
        text=TextTower(config.backbone) if config.backbone and config.backbone.text else None,
    )


def new_method(code: MethodCode, task: Task) -> Method:
    with seeded(derived_seed(task.seed, 0, Stream.METHOD_START), torch.device("cpu")), running_user_code(code.sources):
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
