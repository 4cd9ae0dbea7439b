"""SKCL's terms on a given graph. The `SKCL` method and the patches of the official engine both call them."""

import numpy as np
import torch
from torch import Tensor, nn

from skcl.graph.neighbours import member_sets, top_edges
from skcl.losses.adaptive import mixed_similarity, refresh_is_due, updated_means
from skcl.losses.graph_prototype import graph_prototype_loss
from skcl.losses.labels import adjusted_cross_entropy, one_hot, smooth_labels
from skcl.methods.base import Task
from skcl.model.heads import CoarseHead


def new_coarse_head(task: Task) -> CoarseHead:
    assert task.graph
    superclasses, norm = len(task.graph.superclass_names), task.options.coarse_prototype_norm
    return CoarseHead(task.feature_dim, superclasses, task.settings, norm, task.seed)


class GraphTerms(nn.Module):
    """The graph as tensors. It has no parameters; its `state_dict` is what the adaptive graph has changed.

    With C classes, S superclasses and P prototypes in Eq. 1 (C + S, or C for fine member sets):

    - `members` [C, P]: the weight of each prototype in a class's member set.
    - `neighbours` [C, C]: each class's top-k classes, for smoothing.
    - `superclasses` [C, S]: 1 at each class's superclass.
    - `means` [P, D]: each node's running mean embedding.

    `kept_edges` is bool [C, C]: the edges between classes that Eq. 1 may use.
    """

    members: Tensor
    neighbours: Tensor
    superclasses: Tensor
    superclass_counts: Tensor
    means: Tensor

    def __init__(self, task: Task, kept_edges: np.ndarray | None = None) -> None:
        super().__init__()
        graph, options, class_counts = task.graph, task.options, task.class_counts.numpy().astype(int)
        assert graph
        self.options, self.class_counts, self.kept_edges = options, class_counts, kept_edges
        self.logit_tau = task.settings.logit_tau
        classes = len(class_counts)
        self.uses_coarse_prototypes = options.coarse_head and options.member_sets != "fine"
        self.parents = graph.parents if self.uses_coarse_prototypes else None
        nodes = len(graph.similarity) if self.uses_coarse_prototypes else classes
        self.language = graph.similarity[:nodes, :nodes]

        superclasses = torch.zeros(classes, 0)
        if graph.parents is not None:
            superclasses = one_hot(torch.from_numpy(graph.parents), len(graph.superclass_names), torch.float32)
        self.register_buffer("superclasses", superclasses, persistent=False)
        self.register_buffer("superclass_counts", torch.tensor(class_counts).float() @ superclasses, persistent=False)
        members, neighbours = self._wire(self.language)
        self.register_buffer("members", members, persistent=options.adaptive)
        self.register_buffer("neighbours", neighbours, persistent=options.adaptive)
        self.register_buffer("means", torch.zeros(nodes, task.settings.projection_dim), persistent=options.adaptive)

    def smooth(self, target: Tensor) -> Tensor:
        """Graph label smoothing of `target` [B, C]."""
        return smooth_labels(target, self.neighbours, self.options.smoothing)

    def coarse_loss(self, coarse_logits: Tensor, target: Tensor) -> Tensor:
        """Logit-adjusted cross-entropy of `coarse_logits` [B, S]; the fine `target` [B, C] is summed per superclass."""
        coarse_target = target @ self.superclasses
        return adjusted_cross_entropy(coarse_logits, coarse_target, self.superclass_counts, self.logit_tau)

    def graph_loss(self, views: Tensor, prototypes: Tensor, coarse_prototypes: Tensor | None, labels: Tensor) -> Tensor:
        """Eq. 1 on both contrastive `views` [B, 2, D], with `prototypes` [C, D] and `coarse_prototypes` [S, D]."""
        if self.uses_coarse_prototypes:
            assert coarse_prototypes is not None
            prototypes = torch.cat([prototypes, coarse_prototypes])
        members = self.members[labels].repeat_interleave(2, dim=0)
        return graph_prototype_loss(views.flatten(0, 1), prototypes, members, self.options.graph_temperature)

    @torch.no_grad()
    def observe(self, views: Tensor, labels: Tensor) -> None:
        """Add a batch's `views` [B, 2, D] to the running means."""
        membership = one_hot(labels, len(self.superclasses), self.means.dtype)
        if self.uses_coarse_prototypes:
            membership = torch.cat([membership, membership @ self.superclasses], dim=1)
        self.means.copy_(updated_means(self.means, views.mean(dim=1), membership, self.options.adaptive_momentum))

    def refresh(self, epochs_done: int) -> dict[str, float]:
        """Pick the neighbours again if that is due, and give the percentage of edges that changed."""
        options = self.options
        if not refresh_is_due(epochs_done, options.adaptive_start, options.adaptive_every):
            return {}
        mixed = mixed_similarity(torch.from_numpy(self.language), self.means.cpu(), options.adaptive_mix)
        before = self._edges()
        members, neighbours = self._wire(mixed.numpy())
        # In place: a compiled step holds on to these buffers.
        self.members.copy_(members)
        self.neighbours.copy_(neighbours)
        after = self._edges()
        return {"edges_changed": 100 * int((after & ~before).sum()) / int(after.sum())}

    def _wire(self, similarity: np.ndarray) -> tuple[Tensor, Tensor]:
        options, counts = self.options, self.class_counts
        classes = len(counts)
        members = member_sets(similarity, self.parents, options.neighbours, options.member_sets).astype(np.float32)
        fine = members[:, :classes]
        if options.neighbour_weights == "frequency":
            fine *= counts / (counts[:, None] + counts)
        if self.kept_edges is not None:
            fine *= self.kept_edges
        np.fill_diagonal(fine, 1)
        neighbours = top_edges(similarity[:classes, :classes], options.neighbours)
        return torch.from_numpy(members), torch.from_numpy(neighbours).float()

    def _edges(self) -> Tensor:
        """The edges in use, without the members that a class has whatever the graph says."""
        if self.options.graph_weight == 0:
            return self.neighbours > 0
        edges = (self.members > 0).fill_diagonal_(False)
        if self.parents is not None and self.options.member_sets == "level":
            edges[:, len(self.parents) :] &= self.superclasses == 0
        return edges
