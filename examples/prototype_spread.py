"""An idea to test with `--extra-loss examples/prototype_spread.py:spread`."""

import torch
from torch import Tensor


def spread(features: Tensor, prototypes: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
    """Push each prototype away from its nearest neighbour."""
    others = prototypes @ prototypes.T - 2 * torch.eye(len(prototypes), device=prototypes.device)
    return others.amax(dim=1).mean()
