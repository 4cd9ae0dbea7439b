"""Soft labels, and the cross-entropy that takes them."""

import torch
from torch import Tensor


def one_hot(labels: Tensor, classes: int, dtype: torch.dtype) -> Tensor:
    """[N] to [N, classes]. Unlike torch's own, it does not read the labels on the host to check them."""
    return (labels[:, None] == torch.arange(classes, device=labels.device)).to(dtype)


def adjusted_cross_entropy(logits: Tensor, target: Tensor, class_counts: Tensor, tau: float) -> Tensor:
    """Cross-entropy of `logits + τ·log(prior)` (Menon et al., ICLR 2021).

    `logits` and `target` are [B, C]; `class_counts` is [C].
    """
    log_prior = (class_counts / class_counts.sum()).log()
    return -(target * (logits + tau * log_prior).log_softmax(dim=1)).sum(dim=1).mean()


def smooth_labels(target: Tensor, neighbours: Tensor, share: float) -> Tensor:
    """Graph label smoothing: move `share` of each class's label mass equally to its neighbours.

    `target` is [B, C], hard or mixed. `neighbours` is [C, C], and row i marks the neighbours of class i.
    """
    spread = neighbours / neighbours.sum(dim=1, keepdim=True)
    return (1 - share) * target + share * (target @ spread)
