"""From a variant's row, or a user's FILE.py:CLASS, to the method's class."""

import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import get_args

from skcl.errors import UserError, listing, unknown
from skcl.methods.base import Method, View, overrides
from skcl.methods.mistakes import blaming
from skcl.methods.user_code import fingerprint, import_user_module, module_file, own_sources
from skcl.methods.variants import BCL, CONCUTMIX, SKCL
from skcl.model.network import Head
from skcl.options import Options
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


def paper_method(settings: Settings) -> str:
    """Which of the paper's three methods these settings make. Any of them can be set to be another."""
    if settings.needs_graph:
        return SKCL
    return CONCUTMIX if settings.cutmix_probability > 0 else BCL


def users_method(reference: str, expected: str | None = None) -> MethodCode:
    """With `expected`, code that has another fingerprint is refused before it runs."""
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
    with blaming(sources):
        module = import_user_module(str(file), f"skcl_method_{digest}")
    # For imports inside its functions. Last, so that they hide nothing of ours.
    sys.path += [folder for folder in (str(file.parent), str(Path.cwd())) if folder not in sys.path]
    methods = {key: kind for key, kind in vars(module).items() if isinstance(kind, type) and issubclass(kind, Method)}
    if name not in methods:
        offered = [key for key, kind in methods.items() if not kind.__module__.startswith("skcl.")]
        hint = f" It has {listing(offered)}." if offered else ""
        raise UserError(f"{file} has no class {name} that derives from skcl.Method.{hint}")
    try:
        _check_declarations(methods[name])
    except UserError as error:
        raise UserError(f"{file}, class {name}: {error}") from error
    return MethodCode(methods[name], f"{file}:{name}", sources, digest)


def _check_declarations(kind: type[Method]) -> None:
    if not overrides(kind, needed := "fit" if kind.stepless else "loss"):
        raise UserError(f"It has no method `{needed}`. docs/own-idea.md shows one.")
    if not (isinstance(kind.Options, type) and issubclass(kind.Options, Options)):
        raise UserError("Its Options must derive from skcl.Options.")
    for key, field in kind.Options.model_fields.items():
        if key in Settings.model_fields:
            raise UserError(f"{key} is already a setting. Read it from self.settings, or rename the option.")
        if field.is_required() or key != key.lower():
            raise UserError(f"The option {key} needs a default, and a name in lower case.")
    if isinstance(kind.views, str) or isinstance(kind.heads, str) or not kind.views:
        raise UserError('views and heads are tuples, such as ("classifier",), and there is at least one view.')
    for what, given, known in (("view", kind.views, get_args(View)), ("head", kind.heads, get_args(Head))):
        if wrong := [name for name in given if name not in known]:
            raise unknown(what, str(wrong[0]), known)
    if kind.recipe not in RECIPES:
        raise unknown("recipe", kind.recipe, RECIPES)
    Settings().changed(kind.defaults)
