"""Semantic Knowledge-driven Contrastive Learning, as "Where Does the Semantic Gain Come From?" defines it."""

from collections.abc import Mapping

from torch import Tensor

from skcl.errors import UserError
from skcl.methods.base import Batch, Task
from skcl.methods.concutmix import ConCutMix
from skcl.methods.edges import kept_edges
from skcl.methods.graph_terms import GraphTerms
from skcl.model.heads import CoarseHead
from skcl.model.network import Network, Outputs


class SKCL(ConCutMix):
    """2·CE_fine + 0.5·CE_coarse + 0.6·(L_BCL + w·L_Eq1), on BCL or, with `cutmix_probability`, on ConCutMix.

    Eq. 1 pulls each image towards the prototypes of the classes that the graph calls related to its own.
    """

    defaults = {**ConCutMix.defaults, "cutmix_probability": 0.0, "coarse_head": True, "graph_weight": 1.0}
    reads = ("adjustment", "contrast", "bcl", "cutmix", "skcl")
    needs_graph = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        graph, settings = task.graph, task.settings
        assert graph
        superclasses = len(graph.superclass_names)
        self.coarse_head = (
            CoarseHead(task.feature_dim, superclasses, settings, task.seed) if settings.coarse_head else None
        )
        self.graph = GraphTerms(graph, task.class_counts.numpy().astype(int), settings, kept_edges(task))

    @classmethod
    def check(cls, task: Task) -> None:
        super().check(task)
        settings = task.settings
        if settings.graph_weight > 0 and settings.member_sets != "fine" and not settings.coarse_head:
            raise UserError(
                f"member_sets={settings.member_sets} needs the coarse head's prototypes. "
                "Add --set coarse_head=true or --set member_sets=fine."
            )
        if settings.adaptive and not (settings.graph_weight > 0 or settings.smoothing > 0):
            raise UserError("adaptive=true has no graph to adapt. Set graph_weight or smoothing above 0.")
        if settings.edges != "all" and (settings.adaptive or settings.graph_weight == 0):
            raise UserError(
                f"edges={settings.edges} filters a fixed graph: it needs graph_weight above 0 and adaptive=false."
            )
        if settings.coarse_head and task.graph and (found := len(task.graph.superclass_names)) < 2:
            raise UserError(
                f"This variant has a coarse head, which needs two or more superclasses, and the graph has {found}. "
                "Fill the superclass column of the descriptions, or train skcl_fine, which needs none."
            )

    def target(self, outputs: Outputs, batch: Batch) -> Tensor:
        target = super().target(outputs, batch)
        return self.graph.smooth(target) if self.settings.smoothing > 0 else target

    def objective(self, outputs: Outputs, labels: Tensor, target: Tensor) -> Tensor:
        settings, loss, coarse_prototypes = self.settings, super().objective(outputs, labels, target), None
        if self.coarse_head is not None:
            coarse_logits, coarse_prototypes = self.coarse_head(outputs.features)
            loss = loss + settings.coarse_weight * self.graph.coarse_loss(coarse_logits, target)
        if settings.graph_weight > 0:
            eq1 = self.graph.graph_loss(outputs.embeddings, outputs.prototypes, coarse_prototypes, labels)
            loss = loss + settings.contrastive_weight * settings.graph_weight * eq1
        if settings.adaptive:
            self.graph.observe(outputs.embeddings, labels)
        return loss

    def end_epoch(self, epoch: int, network: Network) -> Mapping[str, float] | None:
        return self.graph.refresh(epoch + 1) if self.settings.adaptive else None
