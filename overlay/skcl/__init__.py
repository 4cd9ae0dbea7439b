"""Test claims in long-tailed recognition at equal budget and beyond seed noise.

The two losses work in any training loop::

    from skcl import balanced_contrastive_loss, graph_prototype_loss
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skcl.method.balanced_contrastive import balanced_contrastive_loss
    from skcl.method.graph_prototype import graph_prototype_loss

__version__ = "0.1.0"
__all__ = ["balanced_contrastive_loss", "graph_prototype_loss"]

_HOMES = {
    "balanced_contrastive_loss": "skcl.method.balanced_contrastive",
    "graph_prototype_loss": "skcl.method.graph_prototype",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that set-up and the reports can import the package without torch.
    if name not in _HOMES:
        raise AttributeError(f"module 'skcl' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
