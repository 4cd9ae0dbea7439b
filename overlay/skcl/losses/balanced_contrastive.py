"""The loss of Balanced Contrastive Learning (Zhu et al., CVPR 2022)."""

import torch
from torch import Tensor


def balanced_contrastive_loss(
    views: Tensor, prototypes: Tensor, labels: Tensor, temperature: float = 0.1, class_complement: bool = True
) -> Tensor:
    """Supervised contrastive loss in which every class weighs the same in the denominator.

    The candidates are both views of the batch and, with class-complement, the prototypes. For anchor i,
    with s_ij = z_i·z_j / τ and A_c(i) the candidates of class c other than i::

        D_i = Σ_c mean_{j ∈ A_c(i)} exp(s_ij)
        L_i = mean_{p ∈ A_y(i)} (log D_i - s_ip)

    An anchor's other view is always a positive, so the loss is finite on any batch.

    Args:
        views: [B, 2, D], of unit length.
        prototypes: [C, D], of unit length, one a class.
        labels: int [B], from 0 to C-1.
        temperature: τ.
        class_complement: whether the prototypes are candidates.

    Example:
        >>> loss = balanced_contrastive_loss(torch.stack([z1, z2], dim=1), prototypes, labels)
    """
    if views.ndim != 3 or views.shape[1] < 2 or labels.shape != views.shape[:1]:
        raise ValueError(f"Expected views [B, 2, D] and labels [B]; got {list(views.shape)} and {list(labels.shape)}.")
    anchors = views.flatten(0, 1)
    anchor_labels = labels[:, None].expand(views.shape[:2]).flatten()
    candidates, candidate_labels = anchors, anchor_labels
    if class_complement:
        candidates = torch.cat([anchors, prototypes])
        candidate_labels = torch.cat([anchor_labels, torch.arange(len(prototypes), device=labels.device)])

    scores = anchors @ candidates.T / temperature
    is_self = torch.eye(*scores.shape, dtype=torch.bool, device=scores.device)
    same_class = anchor_labels[:, None] == candidate_labels
    positives = same_class & ~is_self

    # |A_c(i)| for the class c of each candidate. A prototype is one more member of its class.
    class_size = same_class.sum(dim=0) + int(class_complement)
    others = (class_size - same_class.long()).to(scores.dtype)
    log_denominator = (scores - others.log()).masked_fill(is_self, -torch.inf).logsumexp(dim=1)
    return (log_denominator - (scores * positives).sum(dim=1) / positives.sum(dim=1)).mean()
