"""The adaptive graph (section 4.5): the language graph, mixed with what the network has learned."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def updated_means(means: Tensor, embeddings: Tensor, membership: Tensor, momentum: float) -> Tensor:
    """Running means [P, D] after one batch. A node with no image in the batch keeps its mean.

    `embeddings` is [N, D]; `membership` is [N, P], 1 where an image belongs to a node.
    """
    counts = membership.sum(dim=0)[:, None]
    batch_means = membership.T @ embeddings / counts.clamp(min=1)
    return torch.where(counts > 0, momentum * means + (1 - momentum) * batch_means, means)


def mixed_similarity(language: Tensor, means: Tensor, learned_share: float) -> Tensor:
    """[P, P]. Always mix with the original `language` graph, or the network would only confirm itself."""
    directions = normalize(means, dim=1)
    return (1 - learned_share) * language + learned_share * (directions @ directions.T)


def refresh_is_due(epochs_done: int, start: int, every: int) -> bool:
    return epochs_done >= start and (epochs_done - start) % every == 0
