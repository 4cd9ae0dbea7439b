"""Test claims in long-tailed recognition at equal budget and beyond seed noise.

`Method` is the interface for a method of your own, and `load` opens a trained run or an export.
The two losses work in any training loop::

    from skcl import balanced_contrastive_loss, graph_prototype_loss
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skcl.errors import UserError
    from skcl.inference.trained import load
    from skcl.losses.balanced_contrastive import balanced_contrastive_loss
    from skcl.losses.graph_prototype import graph_prototype_loss
    from skcl.methods.base import Batch, Method, Task
    from skcl.methods.bcl import BCL
    from skcl.methods.concutmix import ConCutMix
    from skcl.methods.skcl import SKCL
    from skcl.model.network import Outputs
    from skcl.options import Options

__version__ = "0.2.0"
__all__ = [
    "BCL",
    "SKCL",
    "Batch",
    "ConCutMix",
    "Method",
    "Options",
    "Outputs",
    "Task",
    "UserError",
    "balanced_contrastive_loss",
    "graph_prototype_loss",
    "load",
]

_HOMES = {
    "BCL": "skcl.methods.bcl",
    "SKCL": "skcl.methods.skcl",
    "Batch": "skcl.methods.base",
    "ConCutMix": "skcl.methods.concutmix",
    "Method": "skcl.methods.base",
    "Options": "skcl.options",
    "Outputs": "skcl.model.network",
    "Task": "skcl.methods.base",
    "UserError": "skcl.errors",
    "balanced_contrastive_loss": "skcl.losses.balanced_contrastive",
    "graph_prototype_loss": "skcl.losses.graph_prototype",
    "load": "skcl.inference.trained",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that set-up and the reports can import the package without torch.
    if name not in _HOMES:
        raise AttributeError(f"module 'skcl' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
