"""`trials.json`: what tuning tried for one method, and what it chose. It lies beside the winner's seeds."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from skcl.errors import UserError
from skcl.files import write_atomically

TRIALS_FILE = "trials.json"


class Trial(BaseModel, frozen=True):
    """`score` is on validation images, as the mean over the trial's seeds. It is None if training diverged.

    `folder` holds its runs, and starts from the study's `--out`.
    """

    values: dict[str, Any]
    score: float | None
    folder: str


class Trials(BaseModel, frozen=True):
    """`chosen` is a position in `trials`. The `logarithmic` options had ranges with `log = true`."""

    format: Literal[1] = 1
    metric: str
    seeds: list[int]
    validation_images: int
    logarithmic: list[str]
    chosen: int
    trials: list[Trial]

    @property
    def winner(self) -> Trial:
        return self.trials[self.chosen]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / TRIALS_FILE, f"{self.model_dump_json(indent=1)}\n".encode())


def load_trials(folder: Path) -> Trials | None:
    """None if the folder has no such file."""
    if not (file := folder / TRIALS_FILE).exists():
        return None
    try:
        stored = Trials.model_validate_json(file.read_bytes())
        if 0 <= stored.chosen < len(stored.trials):
            return stored
    except ValidationError:
        pass
    raise UserError(f"{file} is damaged, or from a newer skcl. Remove it, and `skcl tune` writes it again.")
