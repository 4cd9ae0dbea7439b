"""`checkpoint.pt`: tensors and plain values only, so that it loads with `weights_only=True`."""

import contextlib
import io
import json
import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from skcl.errors import UserError, listing
from skcl.files import write_atomically
from skcl.runs.config import RUN_FORMAT, RunConfig
from skcl.runs.folder import RunFolder
from skcl.runs.migration.checkpoint import foreign_history, upgraded_checkpoint


def save_checkpoint(state: dict[str, Any], path: Path) -> None:
    buffer = io.BytesIO()
    torch.save(state | {"format": RUN_FORMAT}, buffer)
    write_atomically(path, buffer.getbuffer())


def owner_of(config: RunConfig) -> str:
    """What a checkpoint stores to show whose it is."""
    return json.dumps(config.identity() | {"seed": config.seed})


def load_checkpoint(folder: RunFolder) -> dict[str, Any]:
    """On the CPU, if it is whole and this run's."""
    path = folder.checkpoint_file
    remedy = f"Restore this run's own from a copy, or remove {folder.path} to train it afresh."
    state = read_checkpoint(path, remedy)
    if differing := _differences(state, folder):
        raise UserError(f"{path} belongs to another run: it differs in {listing(differing, 4)}. {remedy}")
    return state if state["format"] == RUN_FORMAT else upgraded_checkpoint(state)


def read_checkpoint(path: Path, remedy: str = "") -> dict[str, Any]:
    """What `save_checkpoint` wrote, if it is whole."""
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
        raise UserError(f"{path} is damaged, or is not a checkpoint of skcl. {remedy}") from error
    if version > RUN_FORMAT:
        raise UserError(f"{path} is in run format {version}, from a newer skcl. Upgrade skcl.")
    return state


def kept_weights(checkpoint: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The network's state and the method's, in the epoch whose scores the run reports."""
    return weights_of(checkpoint.get("kept", checkpoint))


def weights_of(checkpoint: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The network's state and the method's, after the latest epoch.

    The official engine keeps SKCL's coarse head with the network, and its graph apart.
    """
    if "method" in checkpoint:
        return checkpoint["state_dict"], checkpoint["method"]
    network = dict(checkpoint["state_dict"])
    method = {key: network.pop(key) for key in list(network) if key.startswith("coarse_head.")}
    return network, method | {f"graph.{key}": value for key, value in checkpoint.get("graph", {}).items()}


def _differences(state: dict[str, Any], folder: RunFolder) -> list[str]:
    if "owner" in state:
        # Only what both know, since a later release may add to a run's identity.
        theirs, ours = json.loads(state["owner"]), json.loads(owner_of(folder.config()))
        return [key for key in ours if theirs.get(key, ours[key]) != ours[key]]
    with contextlib.suppress(UserError):
        return foreign_history(state, folder.metrics())
    return []
