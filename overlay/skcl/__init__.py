"""Test claims in long-tailed recognition at equal budget and beyond noise.

Train two methods on the same seeds, and ask whether one is better::

    la, ce = (skcl.train(method, "photos", backbone="resnet18") for method in ("la", "ce"))
    print(skcl.compare(la, ce))

`Scores` brings anybody's predictions to `evaluate` and `compare`. `Method` is the interface for a method of your own,
and `load` opens a trained run or an export.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skcl.api.check_method import check_method as check_method
    from skcl.api.compare import compare as compare
    from skcl.api.evaluate import evaluate as evaluate
    from skcl.api.fit import fit as fit
    from skcl.api.load import load as load
    from skcl.api.report import write_report as write_report
    from skcl.api.rescore import rescore as rescore
    from skcl.api.runs import Run as Run
    from skcl.api.train import train as train
    from skcl.api.tune import tune as tune
    from skcl.data.arrays import Data as Data
    from skcl.errors import UserError as UserError
    from skcl.losses.balanced_contrastive import balanced_contrastive_loss as balanced_contrastive_loss
    from skcl.losses.graph_prototype import graph_prototype_loss as graph_prototype_loss
    from skcl.methods.base import Batch as Batch
    from skcl.methods.base import Method as Method
    from skcl.methods.base import Task as Task
    from skcl.methods.bcl import BCL as BCL
    from skcl.methods.concutmix import ConCutMix as ConCutMix
    from skcl.methods.skcl import SKCL as SKCL
    from skcl.model.network import Network as Network
    from skcl.model.network import Outputs as Outputs
    from skcl.options import Options as Options
    from skcl.scoring.scores import Scores as Scores

__version__ = "0.3.0"

_HOMES = {
    "BCL": "methods.bcl",
    "Batch": "methods.base",
    "ConCutMix": "methods.concutmix",
    "Data": "data.arrays",
    "Method": "methods.base",
    "Network": "model.network",
    "Options": "options",
    "Outputs": "model.network",
    "Run": "api.runs",
    "SKCL": "methods.skcl",
    "Scores": "scoring.scores",
    "Task": "methods.base",
    "UserError": "errors",
    "balanced_contrastive_loss": "losses.balanced_contrastive",
    "check_method": "api.check_method",
    "compare": "api.compare",
    "evaluate": "api.evaluate",
    "fit": "api.fit",
    "graph_prototype_loss": "losses.graph_prototype",
    "load": "api.load",
    "rescore": "api.rescore",
    "train": "api.train",
    "tune": "api.tune",
    "write_report": "api.report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    # Lazy, so that set-up and the reports can import the package without torch.
    if name not in _HOMES:
        raise AttributeError(f"module 'skcl' has no attribute {name!r}")
    return getattr(import_module(f"skcl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
