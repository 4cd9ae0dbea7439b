"""Writing a run, epoch by epoch.

The checkpoint is the one point of commitment: it is replaced atomically, and holds the whole history and the kept
epoch's scores. The other files are copies for readers without torch. They are written after it, and written again
from it whenever a run is opened, so a kill at any moment neither loses nor doubles an epoch.
"""

import json
import math
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
from torch.utils.tensorboard import SummaryWriter

from skcl.data.dataset import Dataset
from skcl.errors import RunFailed, UserError
from skcl.files import write_atomically
from skcl.methods.state import ATTRIBUTES
from skcl.runs.checkpoint import load_checkpoint, owner_of, read_checkpoint, save_checkpoint, weights_of
from skcl.runs.config import save_config
from skcl.runs.folder import SCORES, Metrics, RunFolder, Split, kept_epoch
from skcl.runs.stored_scores import scores_file, scores_of
from skcl.scoring.answers import Answers
from skcl.scoring.metrics import epoch_metrics


def all_finite(tensors: Iterable[torch.Tensor]) -> bool:
    return bool(torch.stack([tensor.isfinite().all() for tensor in tensors]).all())


class RunWriter:
    """Open only while the folder's lock is held. `resumed` is the checkpoint to go on from, if any."""

    def __init__(self, folder: RunFolder, dataset: Dataset) -> None:
        self.folder, self.dataset, self.config = folder, dataset, folder.config()
        self.resumed: dict[str, Any] | None = None
        self.history: list[Metrics] = []
        # The kept epoch's answers, and its weights for as long as a later epoch may be worse.
        self._answers: Mapping[Split, Answers] = {}
        self._weights: dict[str, Any] = {}
        if folder.checkpoint_file.exists():
            self._resume(load_checkpoint(folder))
        elif folder.metrics():
            raise UserError(
                f"{folder.path} has metrics but no {folder.checkpoint_file.name} to go on from. "
                "Restore the checkpoint, or remove the folder to train that run afresh."
            )
        for leftover in folder.path.glob(".*.partial"):
            leftover.unlink()
        shutil.rmtree(folder.path / "tensorboard", ignore_errors=True)
        self._board = SummaryWriter(str(folder.path / "tensorboard"))
        self._plot(self.history)

    def commit_epoch(self, training: Metrics, answers: Mapping[Split, Answers], state: dict[str, Any]) -> Metrics:
        """Score the `answers` to the test and validation images, and store the epoch with the engine's `state`.

        `training` holds at least `loss`, `seconds`, `steps` and `images`; `state` at least the model's `state_dict`.
        """
        weights = (tensor for key, tensor in state["state_dict"].items() if not key.startswith(ATTRIBUTES))
        if not (math.isfinite(training["loss"]) and all_finite(weights)):
            raise self.diverged()
        scores = {split: scores_of(self.dataset, split, found) for split, found in answers.items()}
        row = {"epoch": len(self.history) + 1, "loss": training["loss"]}
        row |= epoch_metrics(scores["test"], scores.get("validation")) | training
        history = [*self.history, row]
        is_kept = kept_epoch(self.config, history) == row["epoch"]
        kept_answers = answers if is_kept else self._answers
        record = {
            "epoch": row["epoch"],
            "history": _lines(history),
            "owner": owner_of(self.config),
            "scores": {
                split: {name: torch.from_numpy(values) for name, values in found.arrays().items()}
                for split, found in kept_answers.items()
            },
        }
        save_checkpoint(state | record | ({} if is_kept else {"kept": self._weights}), self.folder.checkpoint_file)
        self.folder.divergence_file.unlink(missing_ok=True)
        self.folder.within_epoch_file.unlink(missing_ok=True)
        self.history, self._answers = history, kept_answers
        if is_kept:
            self._keep_weights(state)
        self._plot([row])
        self._write_copies(with_scores=is_kept)
        return row

    def store_within_epoch(self, progress: dict[str, Any], execution: str) -> None:
        """Store the engine's `progress` in the epoch under way. It is of use only to the same kind of `execution`."""
        save_checkpoint({"progress": progress, "fits": self._moment(execution)}, self.folder.within_epoch_file)

    def within_epoch(self, execution: str) -> dict[str, Any] | None:
        """What was stored of the epoch that comes next. Without it, or if it is damaged, that epoch starts again."""
        with suppress(UserError):
            if (stored := read_checkpoint(self.folder.within_epoch_file)).get("fits") == self._moment(execution):
                return stored["progress"]
        return None

    def _moment(self, execution: str) -> list[str]:
        return [owner_of(self.config), _lines(self.history), execution]

    def record_price(self, parameters: int, passes: int = 1) -> None:
        """Only an engine knows how many parameters it trains, in how many passes a step. The most so far are kept."""
        price = {"parameters": max(parameters, self.config.parameters or 0), "passes": max(passes, self.config.passes)}
        if (config := replace(self.config, **price)) != self.config:  # type: ignore[arg-type]
            self.config = config
            save_config(self.config, self.folder.config_file)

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

    def _resume(self, checkpoint: dict[str, Any]) -> None:
        self.resumed = checkpoint
        self.history = [json.loads(line) for line in checkpoint["history"].splitlines()]
        self._answers = {
            split: Answers(**{name: values.numpy() for name, values in arrays.items()})
            for split, arrays in checkpoint["scores"].items()
        }
        self._keep_weights(checkpoint.get("kept", checkpoint))
        self._write_copies(with_scores=True)

    def _keep_weights(self, state: Mapping[str, Any]) -> None:
        if self.config.keeps == "validation":
            self._weights = {
                part: {key: tensor.detach().to("cpu", copy=True) for key, tensor in tensors.items()}
                for part, tensors in zip(("state_dict", "method"), weights_of(state), strict=True)
            }

    def _write_copies(self, with_scores: bool) -> None:
        for split, answers in self._answers.items() if with_scores else ():
            content = scores_file(scores_of(self.dataset, split, answers), kept_epoch(self.config, self.history))
            write_atomically(self.folder.scores_file(split), content)
        # Last, because a full set of metrics is what marks a run as finished.
        write_atomically(self.folder.metrics_file, _lines(self.history).encode())

    def _plot(self, rows: Iterable[Metrics]) -> None:
        for row in rows:
            for key, value in row.items():
                if key != "epoch" and isinstance(value, int | float):
                    self._board.add_scalar(f"{'test' if key in SCORES else 'train'}/{key}", value, row["epoch"])
        self._board.flush()


def _lines(history: Iterable[Metrics]) -> str:
    return "".join(json.dumps(row) + "\n" for row in history)
