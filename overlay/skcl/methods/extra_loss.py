"""`--extra-loss MODULE:FUNCTION`: the user's own term."""

import hashlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from torch import Tensor

from skcl.errors import UserError
from skcl.methods.base import Batch, Method, Task, overrides
from skcl.methods.lookup import MethodCode
from skcl.methods.mistakes import failing_line
from skcl.methods.user_code import import_user_module
from skcl.model.network import Outputs

ARGUMENTS = ("features", "prototypes", "logits", "labels")


@dataclass(frozen=True)
class ExtraLoss:
    """`fingerprint` covers the module's file, so an edited loss never continues the old one's run."""

    reference: str
    function: Callable[..., Tensor]
    by_keyword: bool
    fingerprint: str
    sources: tuple[Path, ...]

    def __call__(self, features: Tensor, prototypes: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
        """`features` [B, 2, D] and `prototypes` [C, D] are of unit length; `logits` [B, C]; `labels` [B]."""
        values = (features, prototypes, logits, labels)
        try:
            term = (
                self.function(**dict(zip(ARGUMENTS, values, strict=True)))
                if self.by_keyword
                else self.function(*values)
            )
        except Exception as error:
            where = f" at {line}" if (line := failing_line(error, self.sources)) else ""
            raise UserError(f"--extra-loss {self.reference} raised {type(error).__name__}{where}: {error}") from error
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
        module = import_user_module(module_name, "skcl_extra_loss")
    except Exception as error:
        raise UserError(f"--extra-loss cannot import '{module_name}': {type(error).__name__}: {error}") from error
    function = getattr(module, function_name, None)
    if not callable(function):
        raise UserError(f"--extra-loss: '{module_name}' has no function '{function_name}'.")
    by_keyword = _accepts(function, **dict.fromkeys(ARGUMENTS))
    if not (by_keyword or _accepts(function, *ARGUMENTS)):
        raise UserError(f"--extra-loss {reference} must take ({', '.join(ARGUMENTS)}).")
    sources = (Path(module.__file__),) if module.__file__ else ()
    fingerprint = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]
    return ExtraLoss(reference, function, by_keyword, fingerprint, sources)


def with_extra_loss(code: MethodCode) -> MethodCode:
    """The method that adds the function of the setting `extra_loss` to this one's loss."""
    return replace(code, kind=_derived(code.kind))  # type: ignore[arg-type]


@cache
def _derived(base: type[Method]) -> type[Method]:
    """Once for each method, so that all seeds share one compilation."""

    class WithExtraLoss(base):  # type: ignore[valid-type, misc]
        def __init__(self, task: Task) -> None:
            super().__init__(task)
            self._extra_loss = load_extra_loss(task.settings.extra_loss)

        def uncompiled_loss(self, outputs: Outputs, batch: Batch) -> Tensor:
            term = self._extra_loss(outputs.embeddings, outputs.prototypes, outputs.logits, batch.labels)
            own = super().uncompiled_loss(outputs, batch) if overrides(base, "uncompiled_loss") else 0
            return own + self.settings.extra_weight * term

    return WithExtraLoss


def _accepts(function: Callable[..., object], *args: object, **kwargs: object) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True
