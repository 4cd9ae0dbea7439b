"""Weights that make up for a class's size."""

from torch import Tensor


def effective_number_weights(class_counts: Tensor, beta: float) -> Tensor:
    """[C], with a mean of 1: the inverse of each class's effective number (1 - β^n)/(1 - β) (Cui et al., CVPR 2019)."""
    # In float64, because β is often 0.9999.
    weights = 1 / (1 - beta ** class_counts.double())
    return (weights / weights.mean()).to(class_counts.dtype)
