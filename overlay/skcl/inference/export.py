"""A model to take away: its weights as safetensors, its class names, and how its images are prepared."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

from safetensors.torch import save as save_tensors

from skcl.errors import UserError
from skcl.files import write_atomically
from skcl.inference.trained import EXPORT_FILE, EXPORT_FORMAT, Model, load
from skcl.model.backbones.resnet32 import RESNET32
from skcl.runs.config import save_config
from skcl.runs.folder import RunFolder


def export_run(run: RunFolder, out: Path, method: str | None = None) -> Model:
    """`out` is a new or empty folder, an earlier export of the same run, or the run's own folder."""
    model, target = load(run.path, method), RunFolder(out)
    config = model.config
    if out.is_file() or (out.is_dir() and any(out.iterdir()) and not _holds_same_run(target, run)):
        raise UserError(f"{out} is in use, and an export overwrites nothing else. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    if not out.samefile(run.path):
        # Where the images were is nobody else's business.
        save_config(
            replace(config, data=replace(config.data, source=Path(config.data.source).name)), target.config_file
        )
        if config.graph and config.own_scores:
            write_atomically(target.graph_file, run.graph_file.read_bytes())
    content = save_tensors({key: value.contiguous().clone() for key, value in model.state_dict().items()})
    write_atomically(target.weights_file, content)
    backbone = config.backbone or RESNET32
    manifest = {
        "format": EXPORT_FORMAT,
        "class_names": model.class_names,
        "preprocessing": {
            "resize_shorter_side_and_crop_centre": model.image_size,
            "interpolation": "bicubic",
            "divide_by": 255,
            "mean": backbone.mean,
            "deviation": backbone.deviation,
            "input_size": config.settings.input_size or model.image_size,
        },
        "backbone": backbone.name,
        "epoch": model.epoch,
        "sha256": hashlib.sha256(content).hexdigest(),
    }
    write_atomically(out / EXPORT_FILE, (json.dumps(manifest, indent=1) + "\n").encode())
    return model


def _holds_same_run(target: RunFolder, run: RunFolder) -> bool:
    try:
        theirs, ours = target.config(), run.config()
    except UserError:
        return False
    return theirs.seed == ours.seed and not theirs.differences(ours)
