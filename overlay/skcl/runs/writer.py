"""Writing a run, epoch by epoch.

The checkpoint is the one point of commitment: it is replaced atomically, and holds the whole history and the
latest predictions. The other files are copies for readers without torch. They are written after it, and
written again from it whenever a run is opened, so a kill at any moment neither loses nor doubles an epoch.
"""

import io
import json
import math
import shutil
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

from skcl.data.dataset import Dataset
from skcl.errors import RunFailed, UserError
from skcl.files import write_atomically
from skcl.runs.checkpoint import load_checkpoint, owner_of, save_checkpoint
from skcl.runs.folder import SCORES, Metrics, RunFolder
from skcl.scoring.metrics import score


def all_finite(tensors: Iterable[torch.Tensor]) -> bool:
    return bool(torch.stack([tensor.isfinite().all() for tensor in tensors]).all())


class RunWriter:
    """Open only while the folder's lock is held. `resumed` is the checkpoint to go on from, if any."""

    def __init__(self, folder: RunFolder, dataset: Dataset) -> None:
        self.folder, self.dataset = folder, dataset
        self.resumed: dict[str, Any] | None = None
        self.history: list[Metrics] = []
        self._owner = owner_of(folder.config())
        if folder.checkpoint_file.exists():
            self.resumed = load_checkpoint(folder)
            self.history = [json.loads(line) for line in self.resumed["history"].splitlines()]
            self._write_copies(self.resumed["history"], self.resumed["predictions"].numpy())
        elif folder.metrics():
            raise UserError(
                f"{folder.path} has metrics but no {folder.checkpoint_file.name} to go on from. "
                "Restore the checkpoint, or remove the folder to train that run afresh."
            )
        for leftover in folder.path.glob(".*.partial"):
            leftover.unlink()
        self._lines = self.resumed["history"] if self.resumed else ""
        shutil.rmtree(folder.path / "tensorboard", ignore_errors=True)
        self._board = SummaryWriter(str(folder.path / "tensorboard"))
        for row in self.history:
            self._plot(row)
        self._board.flush()

    def commit_epoch(self, training: dict[str, Any], predictions: np.ndarray, state: dict[str, Any]) -> Metrics:
        """Score the test `predictions` [N], and store the epoch with the engine's `state`.

        `training` holds at least `loss` and `seconds`; `state` holds at least the model's `state_dict`.
        """
        if not (math.isfinite(training["loss"]) and all_finite(state["state_dict"].values())):
            raise self.diverged()
        dataset = self.dataset
        scores = score(dataset.test.labels, predictions, dataset.in_half_b, dataset.class_counts)
        row = {"epoch": len(self.history) + 1, "loss": training["loss"], **scores, **training}
        lines = self._lines + json.dumps(row) + "\n"
        record = {"epoch": row["epoch"], "history": lines, "predictions": torch.from_numpy(predictions).int()}
        save_checkpoint(state | record | {"owner": self._owner}, self.folder.checkpoint_file)
        self.folder.divergence_file.unlink(missing_ok=True)
        self._lines = lines
        self.history.append(row)
        self._plot(row)
        self._board.flush()
        self._write_copies(lines, predictions)
        return row

    def diverged(self, cause: str = "") -> RunFailed:
        """Mark the run, and give the error, for a loss that is no longer finite in the epoch under way."""
        done = len(self.history)
        write_atomically(self.folder.divergence_file, json.dumps({"format": 1, "epoch": done + 1}).encode())
        kept = f"The checkpoint of epoch {done} is kept" if done else "No epoch was finished"
        return RunFailed(
            f"The loss turned NaN or infinite in epoch {done + 1} of {self.folder.path}. {kept}. "
            + (f"{cause}." if cause else "A lower learning rate may help: --set learning_rate=VALUE.")
        )

    def close(self) -> None:
        self._board.close()

    def _write_copies(self, lines: str, predictions: np.ndarray) -> None:
        buffer = io.BytesIO()
        np.savez(
            buffer,
            epoch=len(self.history),
            labels=self.dataset.test.labels.astype(np.int32),
            predictions=predictions.astype(np.int32),
            in_half_b=self.dataset.in_half_b,
        )
        write_atomically(self.folder.predictions_file, buffer.getbuffer())
        # Last, because a full set of metrics is what marks a run as finished.
        write_atomically(self.folder.metrics_file, lines.encode())

    def _plot(self, row: Metrics) -> None:
        for key, value in row.items():
            if key != "epoch" and isinstance(value, int | float):
                self._board.add_scalar(f"{'test' if key in SCORES else 'train'}/{key}", value, row["epoch"])
