"""Importing a user's Python file, and finding the user's own modules that it imports."""

import ast
import hashlib
import importlib
import importlib.util
import site
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType


def module_file(name: str) -> Path:
    """`name` is a file, or a module below the current directory."""
    return Path(name if name.endswith(".py") else name.replace(".", "/") + ".py").expanduser().absolute()


def import_user_module(name: str, alias: str) -> ModuleType:
    """A file is run afresh under the name `alias`. Anything else is imported as it is installed."""
    file = module_file(name)
    if not (file.exists() or name.endswith(".py")):
        with importing_from(file.parent, first=True):
            return importlib.import_module(name)
    spec = importlib.util.spec_from_file_location(alias, file)
    assert spec and spec.loader
    module = sys.modules[alias] = importlib.util.module_from_spec(spec)
    # First, because upstream has modules called `loss` and `utils` too.
    with importing_from(file.parent, first=True):
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


@contextmanager
def importing_from(folder: Path, first: bool = False) -> Iterator[None]:
    """Let the user's code import from `folder` and the current directory, for as long as it runs."""
    search_path, writes_bytecode = list(sys.path), sys.dont_write_bytecode
    place = 0 if first else len(sys.path)
    sys.path[place:place] = [str(folder), str(Path.cwd())]
    # A cached copy can outlive an edit that was made within the same second.
    sys.dont_write_bytecode = True
    try:
        if first:
            importlib.invalidate_caches()
        yield
    finally:
        sys.path[:], sys.dont_write_bytecode = search_path, writes_bytecode


def is_installed(path: str | Path) -> bool:
    """Whether the file or folder is part of Python, of an installed package, or of skcl."""
    folders = (
        *site.getsitepackages(),
        site.getusersitepackages(),
        Path(ast.__file__).parent,
        Path(__file__).parents[1],
    )
    return any(Path(path).is_relative_to(str(folder)) for folder in folders)


def own_sources(file: Path) -> list[Path]:
    """`file`, and every module of the user's that it imports, however deeply and even inside a function.

    It reads them and runs nothing. What is installed in the environment is not the user's.
    """
    on_path = [Path(entry).absolute() for entry in sys.path]
    roots = [file.parent, Path.cwd(), *(root for root in on_path if not is_installed(root))]
    found = [file]
    for source in found:
        for level, parts in _imports(source):
            if level == 0 and parts[0] == "skcl":
                continue
            for end in range(1, len(parts) + 1):
                stems = [root.joinpath(*parts[:end]) for root in ([source.parents[level - 1]] if level else roots)]
                files = (path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py")))
                if (module := next(filter(Path.is_file, files), None)) and module not in found:
                    found.append(module)
    return found


def fingerprint(sources: list[Path]) -> str:
    """Of the files' contents, so that they may move."""
    return hashlib.sha256(b"".join(hashlib.sha256(path.read_bytes()).digest() for path in sources)).hexdigest()[:16]


def _imports(source: Path) -> Iterator[tuple[int, list[str]]]:
    """Each imported name in its parts, with the number of dots in front of it."""
    for node in ast.walk(ast.parse(source.read_bytes(), source)):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = node.module.split(".") if node.module else []
            yield from ((node.level, [*package, alias.name]) for alias in node.names)
