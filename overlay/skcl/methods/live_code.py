"""Fingerprinting a method that is given as a class, as in a script or a notebook.

A script's other lines may change between two runs. So the fingerprint covers the class and what its code refers to:
the user's own functions, classes and modules, and the values of global and enclosing variables.
"""

import dis
import hashlib
import inspect
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel

from skcl.methods.user_code import is_installed

# Tells these fingerprints from those of whole files.
PREFIX = "class-"
_PLAIN = (str, bytes, int, float, complex, bool, type(None), Path, range, np.generic, torch.dtype)


def inspect_class(kind: type) -> tuple[str, tuple[Path, ...]]:
    """The fingerprint, and the files or cells that the code came from. Both are empty for one of skcl's classes."""
    if not is_users_code(kind):
        return "", ()
    walk = _Walk()
    digest = hashlib.sha256(b"\0".join(walk.parts(kind))).hexdigest()[:16]
    return PREFIX + digest, tuple(map(Path, walk.files))


class _Walk:
    def __init__(self) -> None:
        # The objects themselves are held, since a freed one's id may be used again.
        self.seen: dict[int, object] = {}
        self.files: dict[str, None] = {}

    def parts(self, value: Any) -> Iterator[bytes]:
        if isinstance(value, _PLAIN):
            yield repr(value).encode()
        elif isinstance(value, torch.Tensor | np.ndarray):
            yield repr((value.shape, value.tolist())).encode()
        elif isinstance(value, tuple) or id(value) not in self.seen:
            self.seen[id(value)] = value
            for part in self._contents(value):
                yield from self.parts(part)

    def _contents(self, value: Any) -> list[Any]:
        if isinstance(value, Mapping):
            return list(value.items())
        if isinstance(value, list | tuple):
            return [len(value), *value]
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, ModuleType):
            file = vars(value).get("__file__")
            return [Path(file).read_bytes()] if is_users_code(value) and file else [value.__name__]
        if isinstance(value, CodeType):
            return [value.co_code, value.co_names, value.co_consts]
        if isinstance(value, type):
            return self._of_class(value) if is_users_code(value) else [value.__name__]
        if isinstance(value, FunctionType) and not is_installed(value.__code__.co_filename):
            return self._of_function(value)
        if wrapped := inspect.getattr_static(value, "__wrapped__", None):
            # A class method, or a function under a library's decorator.
            return [getattr(value, "__func__", wrapped)]
        if inspect.isroutine(value):
            return [getattr(value, "__name__", "")]
        if isinstance(value, torch.nn.Module):
            return [type(value), repr(value), value.state_dict()]
        # Of a library's objects only plain containers of values count, and not a logger or an open file.
        is_record = is_users_code(type(value)) or type(value).__name__.endswith("Namespace")
        return [type(value), getattr(value, "__dict__", None) if is_record else None]

    def _of_class(self, kind: type) -> list[Any]:
        if issubclass(kind, BaseModel):
            return [{name: field.default for name, field in kind.model_fields.items()}]
        members = {name: member for name, member in vars(kind).items() if callable(member) or name[:2] != "__"}
        return [kind.__bases__, members]

    def _of_function(self, function: FunctionType) -> list[Any]:
        code = function.__code__
        self.files[code.co_filename] = None
        try:
            text: object = inspect.getsource(code)
        except OSError:
            # Typed at a prompt. Its bytecode holds for this version of Python only.
            text = code
        referred = {name: function.__globals__[name] for name in _names(code) if name in function.__globals__}
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        return [text, function.__defaults__, function.__kwdefaults__, referred, enclosed]


def _names(code: CodeType) -> list[str]:
    """The global names that the code reads, in its inner functions too."""
    own = [step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    return own + [name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner)]


def is_users_code(value: type | ModuleType) -> bool:
    name = value.__name__ if isinstance(value, ModuleType) else value.__module__
    module = inspect.getmodule(value)
    if name == "__main__" or module is None:
        return True
    if (file := vars(module).get("__file__")) is None:
        # A built-in module has a spec, and one that a notebook or a test made has none.
        return module.__spec__ is None
    return not is_installed(file)
