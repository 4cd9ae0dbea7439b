"""The network and the method that a run's config describes, as they start."""

import copy
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import nn

from skcl.errors import UserError
from skcl.graph.language import Graph
from skcl.methods.base import Method, Task, class_count_tensor, overrides
from skcl.methods.lookup import MethodCode
from skcl.methods.mistakes import running_user_code, wrong_result
from skcl.methods.state import State, load_states
from skcl.model.backbones.families import family
from skcl.model.backbones.resnet32 import RESNET32
from skcl.model.backbones.text import TextTower
from skcl.model.network import Network
from skcl.options import Options
from skcl.runs.config import RunConfig
from skcl.runs.folder import RunFolder
from skcl.runs.migration.hooks import attach_hooks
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


def build_network(method: Method, network: Network, sources: Sequence[Path] = ()) -> None:
    """Let the method make its changes. It never sees a frozen backbone, which is not there in training."""
    hidden = network.encoder if method.settings.backbone_weights == "frozen" else None
    if hidden is not None:
        network.encoder = None
    with seeded(derived_seed(method.task.seed, 0, Stream.METHOD_NETWORK), torch.device("cpu")):
        with running_user_code(sources):
            returned = cast(Any, method).build_network(network)
        if returned is not None and returned is not network:
            raise wrong_result(method.build_network, "None, and change the network that it is given", returned)
    if hidden is not None:
        network.encoder = hidden
    elif network.encoder is not None and overrides(type(method), "build_network"):
        network.encoder.to(memory_format=torch.channels_last)


def trained_network(
    folder: RunFolder,
    config: RunConfig,
    states: tuple[State, State],
    method: Method | None,
    sources: Sequence[Path] = (),
    pretrained: nn.Module | None = None,
) -> Network:
    """With its state, and the `method` with its own. What those leave out comes from the `pretrained` backbone.

    It has a frozen backbone if its state does, and its contrastive heads only where a method may read them.
    """
    state = states[0]
    network = new_network(config, pretrained, whole=any(key.startswith("encoder.") for key in state))
    if method is None:
        network.projection_head = network.prototype_head = None
        state = {key: value for key, value in state.items() if not key.startswith(_TRAINING_ONLY)}
    elif not config.own_scores:
        with running_user_code(sources):
            attach_hooks(method, network)
    else:
        build_network(method, network, sources)
    with fitting(folder, config):
        load_states(network, method, (state, states[1]))
    return network


@contextmanager
def fitting(folder: RunFolder, config: RunConfig) -> Iterator[None]:
    """Around the loading of a run's weights."""
    try:
        yield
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
