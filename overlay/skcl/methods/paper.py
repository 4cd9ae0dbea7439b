"""The method behind the paper's variants, from `bcl` to `skcl_all`."""

from typing import Any

from skcl.errors import UserError
from skcl.methods.base import Task
from skcl.methods.skcl import SKCL


class PaperVariant(SKCL):
    """SKCL with each of its parts off until an option turns it on, so that any variant can be set to be another.

    With none it is BCL, and with `cutmix_probability` it is ConCutMix. Only the graph's terms need a graph.
    """

    defaults = {**SKCL.defaults, "coarse_head": False, "graph_weight": 0.0}

    @classmethod
    def uses_graph(cls, options: Any) -> bool:
        return options.needs_graph

    @classmethod
    def check(cls, task: Task) -> None:
        if not cls.uses_graph(task.options) and (task.options.adaptive or task.options.edges != "all"):
            raise UserError("adaptive and edges have no graph to act on. Set graph_weight above 0, or train skcl.")
        super().check(task)
