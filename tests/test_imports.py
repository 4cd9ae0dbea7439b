"""The direction of imports, as docs/architecture.md gives it."""

import ast
import subprocess
import sys

import pytest

from tests.support import ROOT

PACKAGE = ROOT / "overlay/skcl"
# A part may import those in later rows only.
ROWS = [
    ["__main__"],
    ["cli"],
    ["api"],
    ["sweep", "describe"],
    ["paper"],
    ["report"],
    ["comparison"],
    ["engines"],
    ["official", "native"],
    ["plan", "patchset"],
    ["inference"],
    ["runs"],
    ["methods"],
    ["losses"],
    ["model"],
    ["augment", "recipes"],
    ["settings"],
    ["graph"],
    ["data"],
    ["scoring", "output"],
    ["options", "tables", "files", "streams"],
    ["names"],
    ["errors"],
]
DEPTH = {part: depth for depth, row in enumerate(ROWS) for part in row}


def imported_parts(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file}: a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (name.split(".")[1] for name in names if name.startswith("skcl.") and name != "skcl.__version__")


def test_imports_point_down_and_the_engines_do_not_import_each_other():
    upward = []
    for file in sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}):
        own = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        upward += [f"{file}: {part}" for part in imported_parts(file) if part != own and DEPTH[part] <= DEPTH[own]]
    assert upward == []


@pytest.mark.parametrize("command", ["--help", "variants", "compare skcl_full05@300 concutmix@300 --paper"])
def test_commands_that_train_nothing_load_no_torch(command):
    program = f"import sys; from skcl.cli import main; main({command.split()}); sys.exit('torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout, done.stderr
