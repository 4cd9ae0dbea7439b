"""A patch's header names what it calls in the overlay, and where the mathematics is. These names must stay true."""

import ast
import re

import pytest

from skcl.patchset.series import read_series
from tests.support import ROOT

PATCHES = read_series(ROOT / "patches").patches
# The ways in which an inserted line reaches the overlay's code.
CALL = re.compile(r"(?:args\.skcl|guide|generators)\.(\w+)\(|\b(Session)\(")
ATTRIBUTES = {"extra_loss": "ExtraLoss.__call__"}
METHOD_PATCHES = ("0012", "0013", "0014", "0015")


def named(patch, field):
    return re.findall(rf"^{field}: (\S+):(\S+)$", patch.message, re.MULTILINE)


def definition(file, name):
    node = ast.parse((ROOT / file).read_text(encoding="utf-8"))
    for part in name.split("."):
        found = [child for child in node.body if getattr(child, "name", None) == part]
        assert found, f"{file} does not define {name}"
        node = found[0]
    return node


def names_used(file, name):
    """By that function, and by what it reaches in its own class, `__init__` included."""
    owner, _, function = name.rpartition(".")
    members = {getattr(node, "name", None): node for node in definition(file, owner).body} if owner else {}
    waiting, used = (
        [members.pop(function, None) or definition(file, name), *filter(None, [members.get("__init__")])],
        set(),
    )
    while waiting:
        for node in ast.walk(waiting.pop()):
            used.add(word := getattr(node, "id", None) or getattr(node, "attr", ""))
            if word in members:
                waiting.append(members.pop(word))
    return used


@pytest.mark.parametrize("patch", PATCHES, ids=lambda patch: patch.name[:4])
def test_the_header_names_exactly_what_the_patch_calls(patch):
    called = {ATTRIBUTES.get(name, name) for match in CALL.findall(patch.diff) for name in match if name}
    calls = named(patch, "Calls")
    assert {name if name in ATTRIBUTES.values() else name.rpartition(".")[2] for _, name in calls} == called
    for file, name in calls:
        definition(file, name)


@pytest.mark.parametrize(
    "patch", [patch for patch in PATCHES if patch.name.startswith(METHOD_PATCHES)], ids=METHOD_PATCHES
)
def test_the_mathematics_is_where_the_header_says(patch):
    used = set().union(*(names_used(*call) for call in named(patch, "Calls")))
    assert named(patch, "Mathematics")
    for file, name in named(patch, "Mathematics"):
        definition(file, name)
        module = file.removeprefix("overlay/").removesuffix(".py").replace("/", ".")
        first = name.partition(".")[0]
        assert first in used, f"{name} is not used by what the patch calls"
        sources = [(ROOT / caller).read_text(encoding="utf-8") for caller, _ in named(patch, "Calls")]
        assert any(re.search(rf"^from {module} import .*\b{first}\b", source, re.MULTILINE) for source in sources)
