"""A model to take away: its weights as safetensors, its class names, and how its images are prepared."""

import contextlib
import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from safetensors.torch import save as save_tensors
from torch import Tensor

from skcl.data.dataset import Dataset
from skcl.data.loading import BUILT_IN
from skcl.errors import UserError
from skcl.files import write_atomically
from skcl.inference.export_check import check_against_run
from skcl.inference.model import Model, model_of
from skcl.inference.onnx import OnnxFile, onnx_file, require_packages
from skcl.inference.preprocessing import stated_preprocessing
from skcl.inference.stand_in import earlier_export_standing_in
from skcl.inference.weights import EXPORT_FORMAT, exported_weights, stored_weights
from skcl.methods.base import Method
from skcl.methods.state import attributes_of
from skcl.model.backbones.resnet32 import RESNET32
from skcl.runs.config import RunConfig, save_config
from skcl.runs.folder import RunFolder, whole_model

# Of the data options, a model needs only those that say how an image is decoded.
_DECODING_OPTIONS = ("pixel_max",)


def export_run(
    run: RunFolder,
    out: Path,
    method: str | type[Method] | None = None,
    dataset: Dataset | None = None,
    note: Callable[[str], None] = print,
    onnx: bool = False,
) -> Model:
    """`out` is a new or empty folder, an earlier export of the same run, or the run's own folder.

    What is to be written is first held to the run's stored scores, on the test images of its `dataset`, which is read
    again unless it is given. `note` is told whether that could be done. `onnx` adds the model in that format.
    """
    stored, target = run.config(), RunFolder(out)
    if onnx:
        require_packages()
        if target.onnx_file.exists() and "onnx" not in _manifest(target):
            raise UserError(f"{target.onnx_file} is not from `skcl export`. Move it, or choose another --out.")
    weights = stored_weights(run, stored)
    model = model_of(run, stored, weights, method)
    config = without_paths(model.config)
    _check_target(target, config, model)
    if model.scorer.method is not None and not config.own_scores:
        raise UserError(
            f"{config.variant} attaches hooks outside `build_network`, which an export would lack. "
            "Use the run itself with --method, or move the hooks there and train again."
        )
    parts = {
        "network": model.network.state_dict() | attributes_of(weights.network),
        "method": weights.method if config.own_scores else {},
        "posthoc": weights.posthoc,
    }
    parts = {part: {key: value.contiguous().clone() for key, value in state.items()} for part, state in parts.items()}
    model = model_of(run, model.config, replace(weights, **parts), method)  # type: ignore[arg-type]
    may_lack_state = stored.is_users_method and (stored.own_scores or bool(weights.method))
    if run.metrics_file.exists() or not run.export_file.exists():
        checked, outcome = check_against_run(model, run, stored, dataset, may_lack_state)
        note(outcome)
    else:
        checked = _manifest(run).get("checked_images", 0)
    if converted := onnx_file(model) if onnx else None:
        note(f"ONNX Runtime gives the same scores, to within {converted.difference:.1g}.")
    had_onnx = target.onnx_file.exists()
    out.mkdir(parents=True, exist_ok=True)
    with earlier_export_standing_in(target):
        if not out.samefile(run.path):
            if not target.metrics_file.exists():
                save_config(config, target.config_file)
            if config.graph and config.own_scores:
                write_atomically(target.graph_file, run.graph_file.read_bytes())
        write_weights(model, parts, target, checked, converted)
    if had_onnx and not target.onnx_file.exists():
        note(f"Removed {target.onnx_file}, which had the earlier weights. --onnx writes it anew.")
    return model


def write_weights(
    model: Model,
    parts: Mapping[str, Mapping[str, Tensor]],
    target: RunFolder,
    checked: int = 0,
    onnx: OnnxFile | None = None,
) -> None:
    """The states of the model's `parts`, and the manifest. It gave its run's scores on `checked` images."""
    config = without_paths(model.config)
    tensors = {f"{part}.{key}": value.contiguous() for part, state in parts.items() for key, value in state.items()}
    digest, earlier = hashlib.sha256(content := save_tensors(tensors)).hexdigest(), _manifest(target)
    if earlier.get("sha256") != digest:
        remove_onnx(target)
        earlier = {}
    write_atomically(target.weights_file, content)
    backbone = config.backbone or RESNET32
    manifest = {
        "format": EXPORT_FORMAT,
        "class_names": model.class_names,
        "preprocessing": stated_preprocessing(config),
        "backbone": backbone.name,
        "epoch": model.epoch,
        "epochs_done": model.epochs_done,
        "checked_images": checked or earlier.get("checked_images", 0),
        "sha256": digest,
    }
    if about := onnx.about if onnx else earlier.get("onnx"):
        manifest["onnx"] = about
    write_atomically(target.export_file, (json.dumps(manifest, indent=1) + "\n").encode())
    if onnx:
        write_atomically(target.onnx_file, onnx.content)


def remove_onnx(target: RunFolder) -> None:
    """Before the folder's weights are replaced. A file of that name that the manifest does not list is the user's."""
    if "onnx" in _manifest(target):
        target.onnx_file.unlink(missing_ok=True)


def _manifest(target: RunFolder) -> dict[str, Any]:
    """Empty if there is none, or a damaged one."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads(target.export_file.read_bytes()))
    return {}


def without_paths(config: RunConfig) -> RunConfig:
    """The config with no path or file name of the user's, since an export is made to be shared."""
    data, backbone, posthoc = config.data, config.backbone, config.posthoc
    if data.source not in BUILT_IN:
        data = replace(data, name="images", source="images")
    options = {key: value for key, value in data.options.items() if key in _DECODING_OPTIONS}
    if backbone and Path(backbone.source).is_absolute():
        backbone = replace(
            backbone, name=backbone.family, source=backbone.family, architecture=_without_origin(backbone.architecture)
        )
    if posthoc and posthoc.fingerprint:
        posthoc = replace(posthoc, method=_class_name(posthoc.method))
    return replace(
        config,
        variant=_class_name(config.variant),
        name=_class_name(config.variant) if "extra_loss=" in config.name else config.name,
        method=_class_name(config.method) if config.is_users_method else config.method,
        settings=config.settings.changed({"extra_loss": _class_name(config.settings.extra_loss)}),
        data=replace(data, options=options, warnings=[]),
        graph=config.graph and replace(config.graph, source="graph.json", encoder=Path(config.graph.encoder).name),
        backbone=backbone,
        posthoc=posthoc,
    )


def _without_origin(architecture: Any) -> Any:
    """transformers notes in each part of a config where it was loaded from."""
    if not isinstance(architecture, dict):
        return architecture
    return {key: _without_origin(value) for key, value in architecture.items() if key != "_name_or_path"}


def _class_name(reference: str) -> str:
    return reference.rpartition(":")[2]


def _check_target(target: RunFolder, config: RunConfig, model: Model) -> None:
    out = target.path
    # A kill may have left a half-written file, which is nobody's.
    in_use = out.is_file() or (out.is_dir() and any(path.suffix != ".partial" for path in out.iterdir()))
    if in_use and not _holds(target, config):
        raise UserError(f"{out} is in use, and an export overwrites nothing else. Choose another --out.")
    newer = 0
    with contextlib.suppress(UserError):
        newer = exported_weights(whole_model(out)).epochs_done
    if newer > model.epochs_done:
        raise UserError(
            f"{out} holds this run after {newer} epochs, and these weights are from after {model.epochs_done}. "
            "Older weights never replace newer ones. Choose another --out."
        )


def _holds(target: RunFolder, config: RunConfig) -> bool:
    try:
        theirs = without_paths(target.config())
    except UserError:
        return False
    return theirs.seed == config.seed and not theirs.differences(config)
