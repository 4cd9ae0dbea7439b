"""`lda`, in which a rare class's mean borrows from the classes that the graph calls related.

Using descriptions for the tail goes back at least to DRAGON (Samuel et al., WACV 2021).
"""

from collections.abc import Mapping

import numpy as np
import torch
from scipy.linalg import helmert
from scipy.optimize import minimize
from torch import Tensor

from skcl.methods.lda import LDA

_NOISE_RANGE = (1e-3, 1e3)


class GraphPrior(LDA):
    """The class means M [C, F] are noisy observations of a Gaussian process over the classes::

        K = a·S̃ + (1 - a)·I        M̂ = K (K + diag(λ / n_c))⁻¹ M

    With a = 0 each mean is only scaled, so the predictions are `lda`'s.
    """

    needs_graph = True

    def fit(self, features: Tensor, labels: Tensor) -> Mapping[str, float] | None:
        super().fit(features, labels)
        assert self.task.graph
        # Within a fold of `graph_prior_counts`, a class may have no image.
        present, sizes = labels.unique(return_counts=True)
        means, counts, classes = self.means[present].double().cpu().numpy(), sizes.cpu().numpy(), present.tolist()
        similarity = centred(self.task.graph.similarity[np.ix_(classes, classes)])
        residuals = (features - self.centre) @ self.whitening - self.means[labels]
        spare = len(labels) - len(means)
        within = residuals.double().square().sum().item() / spare if spare else 0.0
        share, noise = fit_prior(means, similarity, counts, within)
        self.means[present] = torch.from_numpy(posterior_means(means, similarity, counts, share, noise)).to(self.means)
        return {"graph_share": share, "mean_noise": noise}


def centred(similarity: np.ndarray) -> np.ndarray:
    """S̃: double-centred, and scaled to a mean diagonal of 1."""
    centring = np.eye(len(similarity)) - 1 / len(similarity)
    matrix = centring @ similarity @ centring
    return matrix / max(matrix.diagonal().mean(), 1e-6)


def posterior_means(
    means: np.ndarray, similarity: np.ndarray, counts: np.ndarray, share: float, noise: float
) -> np.ndarray:
    kernel = share * similarity + (1 - share) * np.eye(len(counts))
    return kernel @ np.linalg.solve(kernel + np.diag(noise / counts), means)


def fit_prior(means: np.ndarray, similarity: np.ndarray, counts: np.ndarray, within: float = 0) -> tuple[float, float]:
    """a and λ by marginal likelihood, from the training images' `means` [C, F]. Their overall scale is profiled out.

    Classes of one size cannot tell λ from 1 - a. So `within`, an image's mean squared distance from its class's
    mean, counts as one more observation. It gets no more weight, since whitening on the same images shrinks it.
    """
    # The means are centred, and so is S̃. Only their contrasts count, or any graph would seem to explain that.
    contrasts = helmert(len(counts))
    scatter, related, sampling = (
        contrasts @ matrix @ contrasts.T for matrix in (means @ means.T, similarity, np.diag(1 / counts))
    )

    def deviance(point: np.ndarray) -> float:
        covariance = point[0] * related + (1 - point[0]) * np.eye(len(scatter)) + np.exp(point[1]) * sampling
        scale = max(np.linalg.solve(covariance, scatter).trace() + within / np.exp(point[1]), 1e-30)
        extra = int(within > 0)
        return np.linalg.slogdet(covariance)[1] + extra * point[1] + (len(scatter) + extra) * np.log(scale)

    share, log_noise = minimize(deviance, [0.3, 0], bounds=[(0, 1), np.log(_NOISE_RANGE)]).x
    return float(share), float(np.exp(log_noise))
