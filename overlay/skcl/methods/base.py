"""`skcl.Method`: the one interface between a method and the engine."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from skcl import options
from skcl.graph.language import Graph
from skcl.model.backbones.text import TextTower
from skcl.model.network import Head, Network, Outputs
from skcl.settings import Settings

View = Literal["classifier", "contrastive", "plain"]


@dataclass(frozen=True, eq=False)
class Task:
    """What a method is told about its run. `graph` is in the order of the classes, and None unless it is needed."""

    class_counts: Tensor  # float [C]: training images
    class_names: tuple[str, ...]
    feature_dim: int
    epochs: int
    graph: Graph | None
    settings: Settings  # with the method's options too
    options: Any = field(default_factory=options.Options)
    seed: int = 0
    image_size: int = 32
    confusions: np.ndarray | None = None  # [C, C], of the recipe's baseline, if the method `needs_confusions`
    text: TextTower | None = None  # the backbone's, if it has one. `class_texts.class_features` encodes the classes
    groups: np.ndarray | None = None  # int [N], while it trains: the training images that belong together share one


class Batch(NamedTuple):
    """B training images, in V views."""

    inputs: Tensor  # view after view: images [V·B, 3, S, S] from 0 to 255, or cached features [V·B, F]
    labels: Tensor  # int [B]
    target: Tensor  # [B, C]: the labels as distributions. `mix` may soften them
    indices: Tensor  # int [B]: each image's place in the training set
    step: int = 0  # within the epoch
    partner_inputs: Tensor | None = None  # [B, ...]: the first view of what `partners` chose
    partner_labels: Tensor | None = None  # int [B]


class Method(nn.Module):
    """A way to train. Its parameters train with the network's, and its buffers and attributes are checkpointed.

    Only `loss` has to be written::

        class Margin(skcl.Method):
            def __init__(self, task):
                super().__init__(task)
                self.margin = nn.Parameter(torch.zeros(len(task.class_counts)))

            def loss(self, outputs, batch):
                return cross_entropy(outputs.logits + self.margin, batch.labels)

    The global generators of torch, NumPy and Python are seeded for each epoch, so what is drawn from them resumes.
    """

    # A subclass of `skcl.Options`, whose fields `--set` reaches. They add to a base class's, and are `self.options`.
    Options: ClassVar[type[options.Options]] = options.Options
    # The recipe where the user names none, and the settings and options that the method changes in any recipe.
    recipe: ClassVar[str] = "classic"
    defaults: ClassVar[Mapping[str, Any]] = {}
    # The optional settings that it reads. A change to another is refused. None refuses nothing.
    reads: ClassVar[Collection[str] | None] = None
    # The views of each image, and the heads that the network needs beside its classifier.
    views: ClassVar[tuple[View, ...]] = ("classifier",)
    heads: ClassVar[tuple[Head, ...]] = ()
    needs_graph: ClassVar[bool] = False
    # Why it cannot work on cached features, if it cannot.
    needs_pixels: ClassVar[str] = ""
    # Whether it learns through `fit` alone.
    stepless: ClassVar[bool] = False
    # Whether a class may have no training image.
    serves_empty_classes: ClassVar[bool] = False

    class_counts: Tensor

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for base in cls.__bases__:
            if issubclass(base, Method) and isinstance(cls.Options, type) and issubclass(cls.Options, options.Options):
                cls.Options = options.joined(cls.Options, base.Options)

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task, self.settings, self.options = task, task.settings, task.options
        self.register_buffer("class_counts", task.class_counts.clone(), persistent=False)

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        """One value. To be compiled, it must not read a tensor's values into Python."""
        raise NotImplementedError

    def uncompiled_loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        """One more value, which is added to `loss`. It runs outside the compiled step, so it may be any Python."""
        raise NotImplementedError

    def scores(self, outputs: Outputs) -> Tensor:
        """[B, C], at test time. The highest is the prediction, and their softmax gives the probabilities."""
        return outputs.logits

    def sample(self, labels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """The epoch's images in order, as indices into the training set, whose `labels` are [N]."""
        return generator.permutation(len(labels))

    def partners(self, labels: np.ndarray, order: np.ndarray, generator: np.random.Generator) -> np.ndarray | None:
        """A second image for each of `order`, for `mix` to use. A batch that needs none has -1 throughout."""
        return None

    def mix(self, batch: Batch) -> Batch:
        """The batch as the network and `loss` are to see it. This is never compiled."""
        return batch

    def build_network(self, network: Network) -> None:
        """Replace, extend or freeze parts of the network. It is called wherever the network is made, loading included.

        `network.encoder` maps normalised images to features [N, F], and `network.classifier` those to logits [N, C].
        """

    def start_network(self, network: Network, training_features: Callable[[], tuple[Tensor, Tensor]]) -> None:
        """Once, before the first epoch on a pretrained backbone, without gradients.

        `training_features()` computes the encoder's features [N, F] of the training images, and gives their labels [N].
        """
        network.start_from(*training_features())

    def parameter_groups(self, network: Network) -> Iterable[dict[str, Any]]:
        """For the optimiser. A group's own `lr` follows the schedule too."""
        return [{"params": [*network.parameters(), *self.parameters()]}]

    def new_optimizer(self, groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
        """The one that the settings name. Whatever rate it is given follows the schedule."""
        settings, fused = self.settings, self.class_counts.device.type in ("cpu", "cuda")
        common: dict[str, Any] = {"lr": settings.learning_rate, "weight_decay": settings.weight_decay, "fused": fused}
        if settings.optimizer == "adamw":
            return torch.optim.AdamW(groups, betas=(settings.momentum, 0.999), **common)
        nesterov = settings.nesterov and settings.momentum > 0
        return torch.optim.SGD(groups, momentum=settings.momentum, nesterov=nesterov, **common)

    def compute_gradients(self, batch: Batch, network: Network, backward: Callable[[Batch], Tensor]) -> None:
        """Leave in each parameter's `grad` what the optimiser is to follow.

        `backward(batch)` is one pass through the network and `loss`. It replaces the gradients, and gives the loss.
        The first pass's loss is the one that is logged.
        """
        backward(batch)

    def after_step(self, network: Network) -> None:
        """After each update of the weights, without gradients."""

    def begin_epoch(self, epoch: int, network: Network) -> None:
        """Before the zero-based `epoch`, with everything in training mode."""

    def end_epoch(self, epoch: int, network: Network) -> Mapping[str, float] | None:
        """Before the evaluation. What it returns is logged with the epoch."""
        return None

    def learning_rate(self, epoch: int, scheduled: float) -> float:
        return scheduled

    def epoch_weight_decay(self, epoch: int, usual: float) -> float:
        """For a parameter group whose own is `usual`."""
        return usual

    def fit(self, features: Tensor, labels: Tensor) -> Mapping[str, float] | None:
        """For a `stepless` method: learn from the training set's `features` [N, F]. What it returns is logged."""
        raise NotImplementedError

    def start_from(self, network: Network) -> None:
        """For a post-hoc method: look at the finished run's network, before `fit` and `scores`."""

    @classmethod
    def defaults_for(cls, classes: int) -> Mapping[str, Any]:
        """The defaults that follow the number of classes."""
        return {}

    @classmethod
    def uses_graph(cls, options: Any) -> bool:
        return cls.needs_graph

    @classmethod
    def needs_confusions(cls, options: Any) -> bool:
        """Whether the recipe's baseline is to be trained first, so that `task.confusions` can hold its mistakes."""
        return False

    @classmethod
    def extra_epochs(cls, options: Any) -> int:
        """Epochs that follow the schedule's. Comparisons point them out."""
        return 0

    @classmethod
    def check(cls, task: Task) -> None:
        """Raise `skcl.UserError` for a task that the method cannot serve. It is called before anything is trained."""


def class_balanced(labels: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """`count` indices into `labels` [N]: for each, a class at random and then one of its images."""
    sizes = np.bincount(labels)
    classes = generator.integers(len(sizes), size=count)
    starts = sizes.cumsum() - sizes
    return np.argsort(labels, kind="stable")[starts[classes] + generator.integers(sizes[classes])]


def overrides(method: type[Method], name: str) -> bool:
    return getattr(method, name) is not getattr(Method, name)


def class_count_tensor(counts: Iterable[int]) -> Tensor:
    return torch.tensor(list(counts), dtype=torch.get_default_dtype())
