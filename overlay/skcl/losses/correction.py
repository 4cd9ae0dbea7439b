"""ConCutMix's label correction (Pan et al., IEEE Transactions on Image Processing, 2024)."""

import torch
from torch import Tensor

_SMALLEST_SQUARED_DISTANCE = 1e-12


@torch.no_grad()
def corrected_labels(
    target: Tensor, projections: Tensor, prototypes: Tensor, class_counts: Tensor, top_k: int, scale: Tensor | float
) -> Tensor:
    """Move each area-based label towards the classes that the mixed image lies nearest to::

        (1 - g)·y + g·q,    g = ω · log(Σ_c y_c n_c) / Σ_c log n_c

    where q holds the inverse distances to the K nearest prototypes, scaled to sum to 1.

    Args:
        target: [B, C], the y.
        projections: [B, D], of the mixed images, not normalised.
        prototypes: [C, D], not normalised.
        class_counts: [C], the n_c.
        top_k: K.
        scale: ω. With 0 the labels stay as they are.
    """
    squared = projections.square().sum(dim=1, keepdim=True) + prototypes.square().sum(dim=1)
    nearness = (squared - 2 * projections @ prototypes.T).clamp(min=_SMALLEST_SQUARED_DISTANCE).rsqrt()
    nearness = nearness * (nearness >= nearness.topk(top_k, dim=1).values[:, -1:])
    share = scale * (target @ class_counts).log()[:, None] / class_counts.log().sum()
    return (1 - share) * target + share * nearness / nearness.sum(dim=1, keepdim=True)
