"""Plain cross-entropy: what every other method sets out to beat."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from skcl.methods.base import Batch, Method
from skcl.model.network import Outputs


class CrossEntropy(Method):
    reads = ()

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        return cross_entropy(outputs.logits, batch.target)
