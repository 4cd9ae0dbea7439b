"""Zero-shot classification (Radford et al., ICML 2021): each class is its text, and no training image is used."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from skcl.methods.base import Method, Task
from skcl.methods.class_texts import TextOptions, class_features, class_texts
from skcl.model.network import Network, Outputs


class ZeroShot(Method):
    """The scores are the model's own: the cosine of an image with each class's text, times its learnt scale."""

    class Options(TextOptions):
        pass

    recipe = "frozen"
    reads = ()
    stepless = True
    serves_empty_classes = True

    projection: Tensor  # [F, D]
    texts: Tensor  # [C, D], each as long as the model's scale

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        assert task.text
        self.register_buffer("projection", torch.zeros(task.feature_dim, task.text.width))
        self.register_buffer("texts", torch.zeros(len(task.class_names), task.text.width))

    def start_network(self, network: Network, training_features: Callable[[], tuple[Tensor, Tensor]]) -> None:
        """The features stay as the backbone gives them, since the projection was trained on those."""

    def fit(self, features: Tensor, labels: Tensor) -> Mapping[str, float] | None:
        found = class_features(self.task, self.options)
        self.projection.copy_(found.projection)
        self.texts.copy_(found.scale * found.texts)
        return None

    def scores(self, outputs: Outputs) -> Tensor:
        return normalize(outputs.features @ self.projection, dim=1) @ self.texts.T

    @classmethod
    def uses_graph(cls, options: Any) -> bool:
        return bool(options.text == "descriptions")

    @classmethod
    def check(cls, task: Task) -> None:
        class_texts(task, task.options)
