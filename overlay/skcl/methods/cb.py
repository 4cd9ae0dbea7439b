"""Class weights by effective number (Cui et al., "Class-Balanced Loss Based on Effective Number of Samples", 2019)."""

from pydantic import Field
from torch import Tensor
from torch.nn.functional import cross_entropy

from skcl import options
from skcl.losses.class_weights import effective_number_weights
from skcl.methods.base import Batch, Method
from skcl.model.network import Outputs


class ClassBalanced(Method):
    """Softmax cross-entropy, with class c weighted by (1 - β)/(1 - β^n_c). The weights of the classes sum to C."""

    class Options(options.Options):
        beta: float = Field(0.9, ge=0, lt=1, description="β: 0 weighs all images alike, and near 1 all classes alike")

    reads = ()

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        weights = effective_number_weights(self.class_counts, self.options.beta)
        return (weights[batch.labels] * cross_entropy(outputs.logits, batch.labels, reduction="none")).mean()
