"""Reporting a mistake in a user's method with the user's own file and line."""

import dis
import sys
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from inspect import unwrap
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from skcl.errors import RunFailed, UserError
from skcl.methods.live_code import is_users_code
from skcl.methods.user_code import importing_from


def definition(function: Callable[..., Any]) -> str:
    return f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}, in {function.__name__}"


def mention(kind: type, names: Collection[str]) -> str:
    """A line of the user's class that sets or uses one of `names`, if any. What runs as it is built comes last."""

    def lines(code: CodeType, outer: str) -> Iterator[tuple[bool, bool, str]]:
        for step in dis.get_instructions(code):
            if isinstance(step.argval, CodeType):
                yield from lines(step.argval, outer)
            elif isinstance(step.argval, str) and step.argval in names and step.positions:
                where = f"{code.co_filename}:{step.positions.lineno}, in {outer}"
                yield outer in ("__init__", "build_network"), step.opname != "STORE_ATTR", where

    members = [member for base in kind.__mro__ if is_users_code(base) for member in vars(base).values()]
    functions = [unwrap(member) for member in members if isinstance(member, FunctionType)]
    found = [line for function in functions for line in lines(function.__code__, function.__name__)]
    return min(found, key=lambda line: line[:2])[2] if found else ""


def wrong_result(function: Callable[..., Any], wanted: str, found: object) -> UserError:
    shape = f"shape {list(found.shape)}" if hasattr(found, "shape") else type(found).__name__
    return UserError(f"{definition(function)}: it must return {wanted}; got {shape}.")


@contextmanager
def running_user_code(
    sources: Sequence[Path], suspect: Callable[..., Any] | None = None, passing: tuple[type[Exception], ...] = ()
) -> Iterator[None]:
    """Run a user's method. An exception that passed through its `sources` becomes one message, with the line there.

    One that did not, such as a failure of the backward pass, is put down to `suspect` if there is one.
    Those in `passing` are left alone.
    """
    try:
        with importing_from(sources[0].parent) if sources else nullcontext():
            yield
    except Exception as error:
        if isinstance(error, (UserError, RunFailed, NotFinite, torch.OutOfMemoryError, *passing)):
            raise
        where = failing_line(error, sources)
        if not where and sources and suspect and not isinstance(error, OSError):
            where = f"after {definition(suspect)}"
        if not where:
            raise
        raise UserError(f"{where}: {type(error).__name__}: {error}") from error


def failing_line(error: Exception, sources: Collection[Path]) -> str:
    """The user's last line that the error passed through, if any."""
    return _last_line(traceback.walk_tb(error.__traceback__), sources)


class NotFinite(Exception):
    """Its message says where."""


class NanWatch(TorchFunctionMode):
    """Raises `NotFinite` at the user's first line that makes a NaN, or whose gradient is not finite.

    It reads every result, so it is slow. Masks hold infinities by design, so those are only remembered.
    """

    def __init__(self, sources: Collection[Path]) -> None:
        super().__init__()
        self.sources, self.last_infinity = sources, ""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not (where := _last_line(reversed(list(traceback.walk_stack(sys._getframe()))), self.sources)):
            return function(*args, **(kwargs or {}))
        inputs = [value for value in (*args, *(kwargs or {}).values()) if isinstance(value, Tensor)]
        were_finite = all(value.isfinite().all() for value in inputs)
        result = function(*args, **(kwargs or {}))
        if isinstance(result, Tensor) and result.is_floating_point():
            if result.isnan().any() and "empty" not in function.__name__:
                cause = f", after an infinity at {self.last_infinity}" if self.last_infinity and not were_finite else ""
                raise NotFinite(f"{where}: the first NaN is made here{cause}")
            if were_finite and result.isinf().any():
                self.last_infinity = where
            if result.grad_fn:
                result.grad_fn.register_hook(lambda gradients, _: _check_gradients(gradients, where))
        return result


def _check_gradients(gradients: Iterable[Tensor | None], where: str) -> None:
    if not all(gradient is None or gradient.isfinite().all() for gradient in gradients):
        raise NotFinite(f"{where}: the gradient of this line is not finite")


def _last_line(frames: Iterable[tuple[FrameType, int]], sources: Collection[Path]) -> str:
    files = set(map(str, sources))
    own = [(frame.f_code, line) for frame, line in frames if frame.f_code.co_filename in files]
    return f"{own[-1][0].co_filename}:{own[-1][1]}, in {own[-1][0].co_name}" if own else ""
