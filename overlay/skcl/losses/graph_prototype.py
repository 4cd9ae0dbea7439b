"""Eq. 1: SKCL's pull towards the prototypes of related classes."""

from torch import Tensor


def graph_prototype_loss(embeddings: Tensor, prototypes: Tensor, members: Tensor, temperature: float = 0.2) -> Tensor:
    """Eq. 1 of "Where Does the Semantic Gain Come From?", averaged over the rows::

        L_i = -1/|M_i| · Σ_{q ∈ M_i} log( exp(z_i·c_q / τ′) / Σ_n exp(z_i·c_n / τ′) )

    Args:
        embeddings: [N, D], of unit length: the z_i.
        prototypes: [P, D], of unit length: the c_n, fine and coarse together.
        members: [N, P], a boolean mask of M_i or non-negative weights. Each row is normalised to sum
            to 1; a row without members adds 0.
        temperature: τ′.

    Example:
        >>> loss = graph_prototype_loss(embeddings, prototypes, member_sets[labels])
    """
    if embeddings.ndim != 2 or members.shape != (len(embeddings), len(prototypes)):
        raise ValueError(
            "Expected embeddings [N, D], prototypes [P, D] and members [N, P]; got "
            f"{list(embeddings.shape)}, {list(prototypes.shape)} and {list(members.shape)}."
        )
    log_probability = (embeddings @ prototypes.T / temperature).log_softmax(dim=1)
    weights = members.to(log_probability.dtype)
    size = weights.sum(dim=1, keepdim=True)
    return -(weights / size.where(size > 0, 1) * log_probability).sum(dim=1).mean()
