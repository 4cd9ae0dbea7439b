"""The nearest class mean in whitened features: Fisher's linear discriminant, with cosines for distances."""

from collections.abc import Mapping

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize

from skcl import options
from skcl.methods.base import Method, Task
from skcl.model.network import Outputs, class_sums

# With less, rounding can leave the covariance without a Cholesky factor.
_LEAST_SHRINKAGE = 1e-9


class LDA(Method):
    class Options(options.Options):
        shrinkage: float = Field(0.1, gt=0, le=1, description="The identity's share in the within-class covariance")

    recipe = "frozen"
    reads = ()
    stepless = True

    centre: Tensor  # [F]: the mean of the class means
    whitening: Tensor  # [F, F]
    means: Tensor  # [C, F], centred and whitened

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.register_buffer("centre", torch.zeros(task.feature_dim))
        self.register_buffer("whitening", torch.eye(task.feature_dim))
        self.register_buffer("means", torch.zeros(len(task.class_names), task.feature_dim))

    def fit(self, features: Tensor, labels: Tensor) -> Mapping[str, float] | None:
        counts = torch.bincount(labels, minlength=len(self.means))
        means = class_sums(features.double(), labels, len(self.means)) / counts.clamp(min=1)[:, None]
        within = features.double() - means[labels]
        scatter, identity = within.T @ within, torch.eye(within.shape[1]).to(within)
        # Where every class has one image there is no spread to go by, and the features stay as they are.
        relative = scatter / scatter.diagonal().mean().clamp(min=1e-30)
        covariance = relative.lerp(identity, max(self.options.shrinkage, _LEAST_SHRINKAGE))
        # Every whitening gives the same cosines, and Cholesky's is the quickest to find.
        factor = torch.linalg.cholesky(covariance, upper=True)
        self.whitening.copy_(torch.linalg.solve_triangular(factor, identity, upper=True))
        self.centre.copy_(means[counts > 0].mean(dim=0))
        self.means.copy_((means.to(self.centre) - self.centre) @ self.whitening)
        return None

    def scores(self, outputs: Outputs) -> Tensor:
        whitened = (outputs.features - self.centre) @ self.whitening
        return self.settings.cosine_scale * normalize(whitened, dim=1) @ normalize(self.means, dim=1).T
