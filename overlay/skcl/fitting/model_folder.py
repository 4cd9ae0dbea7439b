"""Replacing a fitted model in its folder, which holds a whole model at every moment.

An export is several files. The new ones are written apart, and one rename makes them the folder's `INCOMING` model,
which readers prefer. Only then are the earlier files replaced. Whatever else the folder holds is left alone.
"""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from skcl.errors import UserError
from skcl.files import cache_dir, replacing
from skcl.inference.export import remove_onnx, without_paths, write_weights
from skcl.inference.model import Model
from skcl.methods.calibrated import CALIBRATED
from skcl.runs.config import save_config
from skcl.runs.folder import INCOMING, RunFolder, whole_model

_UNFINISHED = f"{INCOMING}.partial"


def check_writable(folder: Path, option: str) -> None:
    """Before the work begins, so that none is wasted."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise UserError(f"{nearest} is not a folder that can be written to. Choose another {option}.")


def check_destination(out: Path) -> None:
    """It must be new, be empty, or hold a model from `skcl fit`."""
    check_writable(out, "--out")
    if not out.exists() or all(path.name.startswith(".") and path.name != INCOMING for path in out.iterdir()):
        return
    with suppress(UserError):
        if (posthoc := whole_model(out).config().posthoc) and posthoc.method == CALIBRATED:
            return
    raise UserError(f"{out} is in use, and `skcl fit` replaces nothing but a model of its own. Choose another --out.")


def save_model(model: Model, out: Path) -> None:
    locks = cache_dir() / "locks"
    locks.mkdir(parents=True, exist_ok=True)
    with FileLock(locks / hashlib.sha256(os.fsencode(out.resolve())).hexdigest()[:16]):
        check_destination(out)
        _move_in(out)
        unfinished = RunFolder(out / _UNFINISHED)
        try:
            unfinished.path.mkdir(parents=True)
            parts = {"network": model.network, "method": model.scorer.method, "posthoc": model.scorer.posthoc}
            save_config(without_paths(model.config), unfinished.config_file)
            write_weights(model, {name: part.state_dict() for name, part in parts.items() if part}, unfinished)
            unfinished.path.rename(out / INCOMING)
        finally:
            shutil.rmtree(unfinished.path, ignore_errors=True)
        _move_in(out)


def _move_in(out: Path) -> None:
    """Finish a replacement, of this process or of one that was killed."""
    shutil.rmtree(out / _UNFINISHED, ignore_errors=True)
    if not (incoming := out / INCOMING).is_dir():
        return
    remove_onnx(RunFolder(out))
    for file in sorted(incoming.iterdir()):
        with file.open("rb") as source, replacing(out / file.name) as target:
            shutil.copyfileobj(source, target)
    shutil.rmtree(incoming.rename(out / _UNFINISHED))
