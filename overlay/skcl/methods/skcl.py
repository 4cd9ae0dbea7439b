"""Semantic Knowledge-driven Contrastive Learning, as "Where Does the Semantic Gain Come From?" defines it."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field
from torch import Tensor

from skcl.errors import UserError
from skcl.graph.neighbours import NEIGHBOURS, MemberSets
from skcl.methods.base import Batch, Task
from skcl.methods.concutmix import ConCutMix
from skcl.methods.edges import kept_edges
from skcl.methods.graph_terms import GraphTerms, new_coarse_head
from skcl.model.heads import CoarseHead
from skcl.model.network import Network, Outputs
from skcl.options import Count, Positive, Share, Size, Weight
from skcl.settings import Norm


class SKCL(ConCutMix):
    """2·CE_fine + 0.5·CE_coarse + 0.6·(L_BCL + w·L_Eq1), on BCL or, with `cutmix_probability`, on ConCutMix.

    Eq. 1 pulls each image towards the prototypes of the classes that the graph calls related to its own.
    """

    class Options(ConCutMix.Options):
        coarse_head: bool = Field(True, description="A second classifier, over the superclasses")
        coarse_weight: Weight = Field(0.5, description="Of its cross-entropy")
        coarse_prototype_norm: Norm = Field("layer", description="In its prototype head")
        graph_weight: Weight = Field(1.0, description="w, of Eq. 1")
        graph_temperature: Positive = Field(0.2, description="τ′, of Eq. 1")
        neighbours: Count = Field(NEIGHBOURS, description="k, or all other nodes if there are fewer. 0 is a control")
        member_sets: MemberSets = Field("joint", description="Eq. 1's prototypes; `fine` needs no coarse head")
        neighbour_weights: Literal["equal", "frequency"] = Field(
            "equal", description="`frequency` weighs neighbour j of class i by n_j/(n_i+n_j) †"
        )
        edges: Literal["all", "redundant", "surprising", "random"] = Field(
            "all", description="Which edges Eq. 1 keeps, by the confusions of a run without the graph. Native only"
        )
        smoothing: Share = Field(0.0, description="The share of each label that moves to its neighbours")
        adaptive: bool = Field(False, description="Mix the graph with what the network has learned")
        adaptive_start: Size = Field(20, description="Epochs before the first refresh")
        adaptive_every: Size = Field(10, description="Epochs between refreshes")
        adaptive_momentum: Share = Field(0.9, description="Of the running means, for each batch that holds the node †")
        adaptive_mix: Share = Field(0.5, description="The learned similarities' share")

        @property
        def needs_graph(self) -> bool:
            return self.coarse_head or self.graph_weight > 0 or self.smoothing > 0

    defaults = {**ConCutMix.defaults, "cutmix_probability": 0.0}
    needs_graph = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.coarse_head: CoarseHead | None = None
        if task.graph:
            if task.options.coarse_head:
                self.coarse_head = new_coarse_head(task)
            self.graph = GraphTerms(task, kept_edges(task))

    @classmethod
    def needs_confusions(cls, options: Any) -> bool:
        return options.edges != "all"

    @classmethod
    def check(cls, task: Task) -> None:
        super().check(task)
        options = task.options
        if options.graph_weight > 0 and options.member_sets != "fine" and not options.coarse_head:
            raise UserError(
                f"member_sets={options.member_sets} needs the coarse head's prototypes. "
                "Add --set coarse_head=true or --set member_sets=fine."
            )
        if options.neighbours == 0 and (options.adaptive or options.smoothing > 0 or options.edges != "all"):
            raise UserError(
                "neighbours=0 leaves no edge for adaptive, smoothing or edges to act on. "
                "Set neighbours to 1 or more, or turn that option off."
            )
        if options.adaptive and not (options.graph_weight > 0 or options.smoothing > 0):
            raise UserError("adaptive=true has no graph to adapt. Set graph_weight or smoothing above 0.")
        if options.edges != "all" and (options.adaptive or options.graph_weight == 0):
            raise UserError(
                f"edges={options.edges} filters a fixed graph: it needs graph_weight above 0 and adaptive=false."
            )
        if options.coarse_head and task.graph and (found := len(task.graph.superclass_names)) < 2:
            raise UserError(
                f"This variant has a coarse head, which needs two or more superclasses, and the graph has {found}. "
                "Fill the superclass column of the descriptions, or train skcl_fine, which needs none."
            )

    def target(self, outputs: Outputs, batch: Batch) -> Tensor:
        target = super().target(outputs, batch)
        return self.graph.smooth(target) if self.options.smoothing > 0 else target

    def objective(self, outputs: Outputs, labels: Tensor, target: Tensor) -> Tensor:
        options, loss, coarse_prototypes = self.options, super().objective(outputs, labels, target), None
        if self.coarse_head is not None:
            coarse_logits, coarse_prototypes = self.coarse_head(outputs.features)
            loss = loss + options.coarse_weight * self.graph.coarse_loss(coarse_logits, target)
        if options.graph_weight > 0:
            eq1 = self.graph.graph_loss(outputs.embeddings, outputs.prototypes, coarse_prototypes, labels)
            loss = loss + options.contrastive_weight * options.graph_weight * eq1
        if options.adaptive:
            self.graph.observe(outputs.embeddings, labels)
        return loss

    def end_epoch(self, epoch: int, network: Network) -> Mapping[str, float] | None:
        return self.graph.refresh(epoch + 1) if self.options.adaptive else None
