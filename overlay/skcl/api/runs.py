"""`skcl.Run`: a run's folder, as Python sees it."""

import os
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from skcl.api.messages import naming_arguments
from skcl.errors import UserError, unknown
from skcl.output.text import printable
from skcl.runs.folder import Metrics, Split, find_one_run, kept_epoch
from skcl.runs.spending import spent
from skcl.scoring.scores import Scores

if TYPE_CHECKING:
    import torch

    from skcl.data.dataset import Dataset
    from skcl.methods.base import Method
    from skcl.native.rescoring import StoredRun
    from skcl.plan.listener import Listener


class Run:
    """One seed of one experiment. `skcl.train` gives these, and `skcl.Run(path)` opens one that is stored.

    It can stand wherever a run's path can. `method` is your own, if that gives the run's scores.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        method: "str | type[Method] | None" = None,
        *,
        dataset: "Dataset | None" = None,
    ) -> None:
        self.folder = find_one_run(Path(path).expanduser().absolute())
        self.path, self.config = self.folder.path, self.folder.config()
        self.name, self.seed = self.config.name, self.config.seed
        # A run stores no images, so one that was trained on arrays can only be given them.
        self.method, self.dataset = method, dataset

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def history(self) -> list[Metrics]:
        """What each epoch logged."""
        return self.folder.metrics()

    @naming_arguments
    def scores(self, split: Split = "test") -> Scores:
        """The answers of the kept weights to the `test` or the `validation` images."""
        if split not in ("test", "validation"):
            raise unknown("split", str(split), ("test", "validation"))
        if split == "validation" and not self.config.data.validation_images:
            raise UserError(f"{self.path} has no validation images. Train it with --val-share 0.1, for instance.")
        # An earlier release stored no validation scores.
        if split == "validation" and self.config.keeps == "last" and not self.folder.scores_file(split).exists():
            return self._computed(split)
        return self.folder.scores(split, compute_logits=lambda: np.asarray(self._computed(split).logits))

    def to_dict(self) -> dict[str, Any]:
        """Where it is, how far it is, and what the kept epoch logged."""
        history, config = self.history, self.config
        kept = kept_epoch(config, history) if history else None
        return {
            "path": str(self.path),
            "name": self.name,
            "seed": self.seed,
            "epochs": config.epochs,
            "epochs_done": len(history),
            "finished": len(history) >= config.rows,
            "kept_epoch": kept,
            "spent": vars(total) if (total := spent(history)) else None,
            "metrics": history[kept - 1] if kept else None,
        }

    def opened(self, device: "torch.device", listener: "Listener") -> "StoredRun":
        """With its images and weights, to score them again."""
        from skcl.inference.backbones import recorded_backbone
        from skcl.native.rescoring import StoredRun
        from skcl.plan.order import recorded_dataset

        frozen = recorded_backbone(self.config) if self.config.settings.backbone_weights == "frozen" else None
        return StoredRun(
            self.folder, self.dataset or recorded_dataset(self.config), frozen, device, self.method, listener
        )

    def __repr__(self) -> str:
        facts = self.to_dict()
        text = f"{self.name}@{self.config.epochs}, seed {self.seed}"
        if not facts["finished"]:
            text += f", paused after {facts['epochs_done']} of {self.config.rows} epochs"
        if facts["metrics"]:
            text += f": balanced accuracy {facts['metrics']['balanced']:.2f} at epoch {facts['kept_epoch']}"
        return f"<Run {printable(text)}>"

    def _computed(self, split: Split) -> Scores:
        from skcl.plan.devices import choose_device
        from skcl.plan.listener import Listener

        return self.opened(choose_device(None), Listener()).scores(split)


class Runs(list[Run]):
    """The seeds of one experiment: a list that prints one run a line."""

    def to_dict(self) -> dict[str, Any]:
        return {"format": 1, "runs": [run.to_dict() for run in self]}

    def __repr__(self) -> str:
        return "[" + ",\n ".join(map(repr, self)) + "]"

    def _repr_html_(self) -> str:
        return "<ul>" + "".join(f"<li>{escape(repr(run)[5:-1])}</li>" for run in self) + "</ul>"
