"""The last step of a model from `skcl fit`: temperature scaling, and the held-out answers that it was fitted to."""

import torch
from pydantic import Field
from torch import Tensor

from skcl import options
from skcl.methods.base import Method, Task
from skcl.model.network import Outputs
from skcl.scoring.calibration import Likeliest

CALIBRATED = "calibrated:Calibrated"


class Calibrated(Method):
    """It keeps a `Likeliest`, so that a threshold can be fitted for any prior and error rate later.

    `identities` are hashes of the training images' pixels, by which an evaluation knows them again.
    """

    class Options(options.Options):
        divisor: float = Field(1.0, gt=0, description="The temperature, by which the logits are divided")
        images: options.Count = Field(0, description="N, the held-out images")
        likeliest: options.Count = Field(0, description="K, the classes that are kept for each")

    logits: Tensor  # [N, K]
    classes: Tensor  # int [N, K]
    labels: Tensor  # int [N]
    identities: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        shape = self.options.images, self.options.likeliest
        self.register_buffer("logits", torch.zeros(shape))
        self.register_buffer("classes", torch.zeros(shape, dtype=torch.int32))
        self.register_buffer("labels", torch.zeros(shape[0], dtype=torch.int32))
        self.register_buffer("identities", torch.zeros(int(task.class_counts.double().sum()), dtype=torch.int64))

    @property
    def held_out(self) -> Likeliest:
        return Likeliest(*(self.get_buffer(name).cpu().numpy() for name in Likeliest._fields))

    def scores(self, outputs: Outputs) -> Tensor:
        return outputs.logits / self.options.divisor
