"""Whether a run folder holds a finished run."""

import contextlib
import json

from skcl.comparison.results import Problem
from skcl.runs.config import RunConfig
from skcl.runs.folder import RunFolder
from skcl.runs.lock import is_held

_DIVERGED_FORMAT = 1


def why_unfinished(folder: RunFolder, config: RunConfig, done: int) -> Problem | None:
    """None for a finished run. `done` is its number of metric rows."""
    where, needed = str(folder.path), config.rows
    if done > needed:
        return Problem("damaged", where, f"It holds {done} epochs, and its config says {needed}.")
    if done and done == needed:
        return None
    if _diverged_in(folder) == done + 1:
        return Problem("diverged", where, f"Its loss was no longer finite in epoch {done + 1} of {needed}.")
    return Problem("unfinished", where, f"{done} of {needed} epochs are done. {_next_step(folder)}")


def _diverged_in(folder: RunFolder) -> int | None:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        note = json.loads(folder.divergence_file.read_bytes())
        if note["format"] == _DIVERGED_FORMAT:
            return note["epoch"]
    return None


def _next_step(folder: RunFolder) -> str:
    # Someone else's runs may be read-only, and then the lock cannot be tried.
    with contextlib.suppress(OSError):
        if is_held(folder):
            return "It is training now."
    return "Run its training command again to go on."
