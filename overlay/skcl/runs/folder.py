"""Reading a run folder."""

import json
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from skcl.errors import UserError, listing
from skcl.runs.config import RunConfig, load_config
from skcl.runs.migration.config import spent_in_an_epoch
from skcl.runs.stored_scores import read_scores
from skcl.scoring.metrics import METRICS
from skcl.scoring.scores import Scores

# One line of `metrics.jsonl`. `epoch` counts the epochs done, from 1.
Metrics = dict[str, Any]
Split = Literal["test", "validation"]
SCORES = tuple(METRICS)
# Inside a model's folder, a whole model that stands in while the files around it are replaced.
INCOMING = ".incoming"
# What every release has logged. Stored runs lack any metric that is added later.
_REQUIRED = frozenset({"epoch", "loss", "seconds", "top1", "balanced", "half_a", "half_b", "many", "medium", "few"})
_ALWAYS_THERE = ("epoch", "loss", "seconds", "top1", "balanced")


@dataclass(frozen=True)
class RunFolder:
    """Each reader raises `UserError` on a damaged file."""

    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.json"

    @property
    def metrics_file(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def checkpoint_file(self) -> Path:
        return self.path / "checkpoint.pt"

    @property
    def within_epoch_file(self) -> Path:
        """What a long epoch has done since the checkpoint."""
        return self.path / "within_epoch.pt"

    @property
    def graph_file(self) -> Path:
        return self.path / "graph.json"

    @property
    def weights_file(self) -> Path:
        """An export's weights. A finished run may keep them in place of its checkpoint."""
        return self.path / "model.safetensors"

    @property
    def onnx_file(self) -> Path:
        return self.path / "model.onnx"

    @property
    def export_file(self) -> Path:
        return self.path / "export.json"

    @property
    def divergence_file(self) -> Path:
        return self.path / "diverged.json"

    @property
    def remedy(self) -> str:
        """For metrics or predictions that are damaged or missing."""
        if self.checkpoint_file.exists():
            return "Run its training command again, which restores it from the checkpoint."
        return f"There is no checkpoint to restore it from. Restore a copy, or remove {self.path} and train it afresh."

    @property
    def lock_file(self) -> Path:
        return self.path / ".lock"

    def config(self) -> RunConfig:
        return load_config(self.config_file)

    def metrics(self) -> list[Metrics]:
        """The epochs done. A last line that a kill left half written is not one of them."""
        if not self.metrics_file.exists():
            return []
        *lines, last = self.metrics_file.read_bytes().split(b"\n")
        rows = [_parse(line) for line in lines if line.strip()]
        if (unterminated := _parse(last)) is not None:
            rows.append(unterminated)
        for number, row in enumerate(rows, start=1):
            if row is None or row["epoch"] != number:
                raise UserError(f"{self.metrics_file} is damaged where epoch {number} should be. {self.remedy}")
        history = [row for row in rows if row]
        # The earliest epochs are the ones that an earlier release may have written.
        return history if not history or "steps" in history[0] else self._with_spending(history)

    def _with_spending(self, history: list[Metrics]) -> list[Metrics]:
        with suppress(UserError):
            if not (config := self.config()).is_users_method:
                spent = spent_in_an_epoch(sum(config.data.class_counts), config.settings.batch_size, config.stepless)
                return [spent | row for row in history]
        return history

    def scores_file(self, split: Split) -> Path:
        return self.path / {"test": "predictions.npz", "validation": "validation.npz"}[split]

    def scores(self, split: Split = "test", compute_logits: Callable[[], np.ndarray] | None = None) -> Scores:
        """The answers of the weights that the run keeps, which are those of `scored_epoch`."""
        data = self.config().data
        with self._opened_scores(split) as stored:
            return read_scores(stored, data, compute_logits)

    def scored_epoch(self, split: Split = "test") -> int:
        with self._opened_scores(split) as stored:
            return int(stored["epoch"])

    @contextmanager
    def _opened_scores(self, split: Split) -> Iterator[Mapping[str, np.ndarray]]:
        path = self.scores_file(split)
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                yield stored
        except FileNotFoundError as error:
            remedy = self.remedy if self.metrics_file.exists() else "Train it for at least one epoch."
            raise UserError(f"{self.path} has no {split} predictions. {remedy}") from error
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(f"{path} is damaged. {self.remedy}") from error


def kept_epoch(config: RunConfig, history: Sequence[Metrics]) -> int:
    """The epoch whose weights and scores the run keeps. Of several that are best on validation, the earliest."""
    return max(history, key=lambda row: row["validation"])["epoch"] if config.keeps == "validation" else len(history)


def find_runs(root: Path, exports: bool = False) -> list[RunFolder]:
    """Every folder at or below `root` that holds a run, or with `exports` a model that was exported from one.

    Links are followed, each target once.
    """

    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise UserError(f"Cannot look for runs in {error.filename}: {error.strerror}.")

    found, seen = [], set()
    for folder, below, files in os.walk(root, onerror=refuse, followlinks=True):
        below[:] = sorted(name for name in below if name != f"{INCOMING}.partial")
        if (real := Path(folder).resolve()) in seen:
            below.clear()
        elif INCOMING in below:
            below[:] = [INCOMING]
        elif "metrics.jsonl" in files or ("config.json" in files and (exports or "export.json" not in files)):
            found.append(RunFolder(Path(folder)))
        seen.add(real)
    return found


def whole_model(out: Path) -> RunFolder:
    """The model that readers find in the folder `out`, even while its files are being replaced."""
    return RunFolder(out / INCOMING if (out / INCOMING).is_dir() else out)


def find_one_run(path: Path) -> RunFolder:
    """The only run or export at or below `path`."""
    found = find_runs(path, exports=True) if path.is_dir() else []
    if not found:
        raise UserError(f"There is no run at {path}. Name the folder that holds a run's config.json.")
    if len(found) > 1:
        raise UserError(f"{path} holds {len(found)} runs. Name one: {listing((run.path for run in found), 4)}.")
    return found[0]


def _parse(line: bytes) -> Metrics | None:
    try:
        row = json.loads(line)
    except ValueError:
        return None
    if not (isinstance(row, dict) and row.keys() >= _REQUIRED):
        return None
    # A group of classes may have no test images. Every other figure is there.
    figures = (row[key] for key in _REQUIRED if row[key] is not None or key in _ALWAYS_THERE)
    return row if all(type(figure) in (int, float) for figure in figures) else None
