"""The weights that a run or an export keeps."""

import hashlib
import json
from dataclasses import dataclass, field

from safetensors.torch import load as load_tensors
from torch import Tensor

from skcl.errors import UserError
from skcl.model.upstream_weights import from_upstream
from skcl.runs.checkpoint import kept_weights, load_checkpoint
from skcl.runs.config import RunConfig
from skcl.runs.folder import RunFolder, kept_epoch

EXPORT_FORMAT = 2


@dataclass(frozen=True)
class Weights:
    """They are those of `epoch`, in a run that had trained for `epochs_done`.

    A frozen backbone is in `network` only if they come from an export.
    """

    epoch: int
    epochs_done: int
    network: dict[str, Tensor]
    method: dict[str, Tensor]
    posthoc: dict[str, Tensor] = field(default_factory=dict)


def stored_weights(folder: RunFolder, config: RunConfig) -> Weights:
    """From the checkpoint, or else from an export in the folder."""
    if folder.export_file.exists() and not folder.checkpoint_file.exists():
        return exported_weights(folder)
    checkpoint = load_checkpoint(folder)
    network, method = kept_weights(checkpoint)
    history = [json.loads(line) for line in checkpoint["history"].splitlines()]
    network = from_upstream(network) if config.engine == "official" and not config.posthoc else network
    return Weights(kept_epoch(config, history), len(history), network, method, checkpoint.get("posthoc", {}))


def exported_weights(folder: RunFolder) -> Weights:
    try:
        manifest = json.loads(folder.export_file.read_bytes())
        if manifest["format"] > EXPORT_FORMAT:
            raise UserError(f"{folder.path} is in export format {manifest['format']}, from a newer skcl. Upgrade skcl.")
        content = folder.weights_file.read_bytes()
        if hashlib.sha256(content).hexdigest() != manifest["sha256"]:
            raise ValueError(f"{folder.weights_file.name} is not the file that was exported")
        epochs = manifest["epoch"], manifest.get("epochs_done", manifest["epoch"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"The export in {folder.path} is damaged ({error}). Copy or export it again.") from error
    tensors = load_tensors(content)
    return Weights(*epochs, *(below(tensors, part) for part in ("network", "method", "posthoc")))


def below(tensors: dict[str, Tensor], module: str) -> dict[str, Tensor]:
    """The state of one submodule, under its own names."""
    return {key.removeprefix(f"{module}."): value for key, value in tensors.items() if key.startswith(f"{module}.")}
