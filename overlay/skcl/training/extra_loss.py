"""`--extra-loss MODULE:FUNCTION`: the user's own term."""

import hashlib
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from skcl.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor

ARGUMENTS = ("features", "prototypes", "logits", "labels")


@dataclass(frozen=True)
class ExtraLoss:
    """`fingerprint` covers the module's file, so an edited loss never continues the old one's run."""

    reference: str
    function: Callable[..., "Tensor"]
    by_keyword: bool
    fingerprint: str

    def __call__(self, features: "Tensor", prototypes: "Tensor", logits: "Tensor", labels: "Tensor") -> "Tensor":
        """`features` [B, 2, D] and `prototypes` [C, D] are of unit length; `logits` [B, C]; `labels` [B]."""
        values = (features, prototypes, logits, labels)
        try:
            term = (
                self.function(**dict(zip(ARGUMENTS, values, strict=True)))
                if self.by_keyword
                else self.function(*values)
            )
        except Exception as error:
            raise UserError(f"--extra-loss {self.reference} raised {type(error).__name__}: {error}") from error
        if not hasattr(term, "backward") or term.numel() != 1:
            found = f"one of shape {list(term.shape)}" if hasattr(term, "backward") else type(term).__name__
            raise UserError(f"--extra-loss {self.reference} must return a tensor with one value; got {found}.")
        return term.reshape(())


def load_extra_loss(reference: str) -> ExtraLoss:
    """MODULE is a Python file, or a module that is installed or below the current directory."""
    module_name, _, function_name = reference.rpartition(":")
    if not (module_name and function_name):
        raise UserError(f"--extra-loss takes MODULE:FUNCTION, such as my_idea:loss; got '{reference}'.")
    try:
        module = _import(module_name)
    except Exception as error:
        raise UserError(f"--extra-loss cannot import '{module_name}': {type(error).__name__}: {error}") from error
    function = getattr(module, function_name, None)
    if not callable(function):
        raise UserError(f"--extra-loss: '{module_name}' has no function '{function_name}'.")
    by_keyword = _accepts(function, **dict.fromkeys(ARGUMENTS))
    if not (by_keyword or _accepts(function, *ARGUMENTS)):
        raise UserError(f"--extra-loss {reference} must take ({', '.join(ARGUMENTS)}).")
    source = Path(module.__file__).read_bytes() if module.__file__ else b""
    return ExtraLoss(reference, function, by_keyword, hashlib.sha256(source).hexdigest()[:16])


def _accepts(function: Callable[..., object], *args: object, **kwargs: object) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _import(name: str) -> ModuleType:
    file = Path(name if name.endswith(".py") else name.replace(".", "/") + ".py").expanduser().absolute()
    # Under a private name and a borrowed path, because upstream has modules called `loss` and `utils` too.
    search_path = list(sys.path)
    sys.path[:0] = [str(file.parent), str(Path.cwd())]
    try:
        if not (file.exists() or name.endswith(".py")):
            return importlib.import_module(name)
        spec = importlib.util.spec_from_file_location("skcl_extra_loss", file)
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        # Compiled afresh: a cached copy can outlive an edit that was made within the same second.
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
        return module
    finally:
        sys.path[:] = search_path
