"""The direction of imports, as docs/architecture.md gives it."""

import ast
import graphlib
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
    ["sweep", "describe", "fitting"],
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


def module_name(file):
    return ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_name(file): file for file in sorted(PACKAGE.rglob("*.py")) if file != PACKAGE / "__init__.py"}


def imported_modules(file):
    """Those that a function or a type checker imports count too."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file}: a relative import"
            for alias in node.names:
                yield from [name for name in (f"{node.module}.{alias.name}", node.module) if name in MODULES][:1]


def test_imports_point_down_and_the_engines_do_not_import_each_other():
    upward = []
    for module, file in MODULES.items():
        own, parts = module.split(".")[1], {name.split(".")[1] for name in imported_modules(file)}
        upward += [f"{module}: {part}" for part in parts if part != own and DEPTH[part] <= DEPTH[own]]
    assert upward == []


def test_there_is_no_cycle_even_inside_a_folder():
    order = graphlib.TopologicalSorter({module: set(imported_modules(file)) for module, file in MODULES.items()})
    assert set(order.static_order()) == set(MODULES)


def test_no_two_classes_have_one_name():
    names = [
        node.name
        for file in MODULES.values()
        for node in ast.parse(file.read_bytes()).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    ]
    assert sorted({name for name in names if names.count(name) > 1}) == []


@pytest.mark.parametrize("command", ["--help", "variants", "compare skcl_full05@300 concutmix@300 --paper"])
def test_commands_that_train_nothing_load_no_torch(command):
    program = f"import sys; from skcl.cli import main; main({command.split()}); sys.exit('torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout, done.stderr
