"""Finding a method's code: a built-in one, a user's FILE.py:CLASS, or a class that is at hand."""

import inspect
import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import get_args

from skcl.errors import UserError, listing, unknown
from skcl.methods import live_code
from skcl.methods.base import Method, View, overrides
from skcl.methods.mistakes import running_user_code
from skcl.methods.user_code import fingerprint, import_user_module, module_file, own_sources
from skcl.model.network import Head
from skcl.options import Options, joined
from skcl.recipes import RECIPES
from skcl.settings import Settings


@dataclass(frozen=True)
class MethodCode:
    """`reference` finds the class again. `sources` are the user's own files, of which a built-in method has none."""

    kind: type[Method]
    reference: str
    sources: tuple[Path, ...] = ()
    fingerprint: str = ""


def built_in(reference: str) -> MethodCode:
    module, _, name = reference.partition(":")
    return MethodCode(getattr(import_module(f"skcl.methods.{module}"), name), reference)


def is_users(method: str | type[Method]) -> bool:
    """Whether this names code, and not a variant."""
    return not isinstance(method, str) or ":" in method or method.endswith(".py")


def users_method(method: str | type[Method], expected: str | None = None) -> MethodCode:
    """The code of FILE.py:CLASS or of a class. Code that has not the `expected` fingerprint is refused."""
    if not (isinstance(method, str) or (isinstance(method, type) and issubclass(method, Method))):
        raise UserError(f"A method is a name, FILE.py:CLASS, or a class that derives from skcl.Method; got {method!r}.")
    by_class = expected.startswith(live_code.PREFIX) if expected else not isinstance(method, str)
    if by_class:
        return _from_class(_from_file(method).kind if isinstance(method, str) else method, expected)
    if not isinstance(method, str):
        method = f"{getattr(inspect.getmodule(method), '__file__', 'FILE.py')}:{method.__name__}"
    return _from_file(method, expected)


def check_can_train(code: MethodCode) -> None:
    if not overrides(code.kind, needed := "fit" if code.kind.stepless else "loss"):
        raise UserError(f"{code.reference} has no method `{needed}`. docs/own-idea.md shows one.")


def _from_class(kind: type[Method], expected: str | None) -> MethodCode:
    found, sources = live_code.inspect_class(kind)
    if found != (expected or found):
        raise UserError(f"{kind.__name__} is not the code that this model was trained with. Restore that version.")
    _check_declarations(kind, f"class {kind.__name__}")
    if kind.__module__.startswith("skcl.methods."):
        return built_in(f"{kind.__module__.rpartition('.')[2]}:{kind.__name__}")
    return MethodCode(kind, kind.__name__, sources, found or f"{live_code.PREFIX}{kind.__module__}")


def _from_file(reference: str, expected: str | None = None) -> MethodCode:
    """Code that has another fingerprint is refused before it runs."""
    module, _, name = reference.rpartition(":")
    if not (module and name.isidentifier()):
        raise UserError(f"A method of your own is FILE.py:CLASS, such as mine.py:Margin; got '{reference}'.")
    if not (file := module_file(module)).is_file():
        raise UserError(f"There is no file {file}, in which the method {name} should be.")
    try:
        sources = tuple(own_sources(file))
    except SyntaxError as error:
        raise UserError(f"{error.filename}:{error.lineno}: SyntaxError: {error.msg}.") from error
    if (found := fingerprint(list(sources))) != (expected or found):
        raise UserError(f"{listing(sources)}: not the code that this model was trained with. Restore that version.")
    return _imported(name, sources, found)


@cache
def _imported(name: str, sources: tuple[Path, ...], digest: str) -> MethodCode:
    """Once for each version of the code, so that all seeds share one class and one compilation."""
    file, paths = sources[0], set(map(str, sources))
    for stale in [key for key, module in list(sys.modules.items()) if vars(module).get("__file__") in paths]:
        del sys.modules[stale]
    with running_user_code(sources):
        module = import_user_module(str(file), f"skcl_method_{digest}")
    methods = {key: kind for key, kind in vars(module).items() if isinstance(kind, type) and issubclass(kind, Method)}
    if name not in methods:
        offered = [key for key, kind in methods.items() if not kind.__module__.startswith("skcl.")]
        hint = f" It has {listing(offered)}." if offered else ""
        raise UserError(f"{file} has no class {name} that derives from skcl.Method.{hint}")
    _check_declarations(methods[name], f"{file}, class {name}")
    return MethodCode(methods[name], f"{file}:{name}", sources, digest)


def _check_declarations(kind: type[Method], where: str) -> None:
    try:
        _check_options(kind)
        _check_parts(kind)
    except UserError as error:
        raise UserError(f"{where}: {error}") from error


def _check_options(kind: type[Method]) -> None:
    if not (isinstance(kind.Options, type) and issubclass(kind.Options, Options)):
        raise UserError("Its Options must derive from skcl.Options.")
    for key, field in kind.Options.model_fields.items():
        if key in Settings.model_fields:
            raise UserError(f"{key} is already a setting. Read it from self.settings, or rename the option.")
        if field.is_required() or key != key.lower():
            raise UserError(f"The option {key} needs a default, and a name in lower case.")
    joined(Settings, kind.Options)().changed(kind.defaults)


def _check_parts(kind: type[Method]) -> None:
    if isinstance(kind.views, str) or isinstance(kind.heads, str) or not kind.views:
        raise UserError('views and heads are tuples, such as ("classifier",), and there is at least one view.')
    for what, given, known in (("view", kind.views, get_args(View)), ("head", kind.heads, get_args(Head))):
        if wrong := [name for name in given if name not in known]:
            raise unknown(what, str(wrong[0]), known)
    if kind.recipe not in RECIPES:
        raise unknown("recipe", kind.recipe, RECIPES)
