"""`checkpoint.pt`: tensors and plain values only, so that it loads with `weights_only=True`."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from skcl.errors import UserError
from skcl.files import write_atomically
from skcl.runs.config import RUN_FORMAT


def save_checkpoint(state: dict[str, Any], path: Path) -> None:
    buffer = io.BytesIO()
    torch.save({"format": RUN_FORMAT} | state, buffer)
    write_atomically(path, buffer.getbuffer())


def load_checkpoint(path: Path) -> dict[str, Any]:
    """On the CPU."""
    try:
        # torch.load ignores the archive's checksums, and would take flipped bits for weights.
        with zipfile.ZipFile(path) as archive:
            if archive.testzip() is not None:
                raise zipfile.BadZipFile("checksum")
        state = torch.load(path, map_location="cpu", weights_only=True)
        version = state["format"]
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except (RuntimeError, EOFError, KeyError, TypeError, pickle.UnpicklingError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path} is damaged, or is not a checkpoint of skcl. Restore it from a copy, "
            f"or remove {path.parent} to train that run afresh."
        ) from error
    if version > RUN_FORMAT:
        raise UserError(f"{path} is in run format {version}, from a newer skcl. Upgrade skcl.")
    return state
