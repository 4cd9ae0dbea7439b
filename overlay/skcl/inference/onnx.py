"""A model as one ONNX file, which ONNX Runtime has been seen to run to the same scores."""

import contextlib
import io
import json
import logging
import os
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from skcl import __version__
from skcl.errors import UserError, listing
from skcl.inference.model import Model
from skcl.inference.preprocessing import stated_preprocessing

PACKAGES = ("onnx", "onnxscript", "onnxruntime")
OPSET = 18
INPUT, OUTPUT = "images", "scores"
# Protobuf's limit for one file.
_MOST_BYTES = 2**31 - 2**24
# The graph is made with a batch of two, so these show that it takes any other.
_TRACED_BATCH, _CHECKED_BATCHES = 2, (1, 5)
# Of the range of the scores.
_ROUNDING = 0.001


class OnnxFile(NamedTuple):
    """`about` says how to call it. `difference` is the largest that was found from the model's own scores."""

    content: bytes
    about: dict[str, Any]
    difference: float


def require_packages() -> None:
    if missing := [name for name in PACKAGES if not find_spec(name)]:
        raise UserError(
            f"--onnx needs the extra `onnx`, and lacks {listing(missing)}. Run `pip install {' '.join(PACKAGES)}`."
        )


def onnx_file(model: Model) -> OnnxFile:
    """The graph takes what `model.preprocess` gives, in batches of any size, and does all the rest."""
    size = sum(tensor.nbytes for tensor in model.state_dict().values())
    if size > _MOST_BYTES:
        raise UserError(f"The model takes {size / 1e9:.1f} GB, and an ONNX file holds 2.1. Leave out --onnx.")
    side = model.image_size
    about = {
        "input": {"name": INPUT, "type": "float32", "shape": ["N", 3, side, side]},
        "output": {"name": OUTPUT, "type": "float32", "shape": ["N", len(model.class_names)]},
        # Any second resizing, the order of the channels and the normalisation are in the graph.
        "preprocessing": {"resize": stated_preprocessing(model.config)["resize"][:1], "channels": "RGB", "white": 255},
    }
    graph = _converted(model)
    graph.producer_name, graph.producer_version = "skcl", __version__
    for key, value in (about | {"class_names": model.class_names}).items():
        graph.metadata_props.add(key=key, value=json.dumps(value))
    content = graph.SerializeToString()
    return OnnxFile(content, about, _checked_difference(model, content))


def _converted(model: Model) -> Any:
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    example = _pictures(_TRACED_BATCH, model.image_size)
    try:
        with _quiet(), torch.no_grad():
            program = torch.onnx.export(
                model,
                (example,),
                input_names=[INPUT],
                output_names=[OUTPUT],
                dynamic_shapes=({0: "N"},),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise _refusal(f"PyTorch cannot turn this model into ONNX ({_first_line(error.__cause__ or error)})") from error
    assert program is not None
    # Each node has a stack trace with paths of this machine, and an export is made to be shared.
    ClearMetadataAndDocStringPass()(program.model)
    return program.model_proto


def _checked_difference(model: Model, content: bytes) -> float:
    # ONNX Runtime reports to its makers unless it is told not to.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    images = _pictures(sum(_CHECKED_BATCHES), model.image_size)
    with torch.no_grad():
        expected = model.scores(images).float().numpy()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    try:
        session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        parts = [session.run([OUTPUT], {INPUT: part.numpy()})[0] for part in images.split(list(_CHECKED_BATCHES))]
        found = np.concatenate(parts).reshape(expected.shape)
    except Exception as error:  # Its errors share no other base.
        raise _refusal(f"ONNX Runtime cannot run this model ({_first_line(error)})") from error
    # A class that a method rules out has minus infinity on both sides.
    difference = float(np.abs(np.subtract(found, expected, out=np.zeros_like(found), where=found != expected)).max())
    finite = expected[np.isfinite(expected)]
    if not (finite.size and difference <= _ROUNDING * np.ptp(finite) + 1e-5):
        raise _refusal(f"In ONNX Runtime, this model's scores are off by up to {difference:.2g}")
    return difference


def _pictures(count: int, side: int) -> torch.Tensor:
    """float [count, 3, side, side] from 0 to 255: blots of colour, from broad ones to the size of a pixel."""
    generator = np.random.default_rng(0)
    blots = (generator.integers(256, size=(n, n, 3), dtype=np.uint8) for n in np.geomspace(2, side, count).astype(int))
    pixels = np.stack([np.asarray(Image.fromarray(one).resize((side, side))) for one in blots])
    return torch.from_numpy(pixels).permute(0, 3, 1, 2).float().contiguous()


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter remarks at length on its own workings. What matters of them shows in the check."""
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(disabled)


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200]


def _refusal(fault: str) -> UserError:
    return UserError(f"{fault}, so nothing was exported. Leave out --onnx to export it for skcl and PyTorch.")
