"""The rules for `patches/` that need no upstream."""

import hashlib
import re
import shutil

import pytest

from skcl.errors import UserError
from skcl.patchset.series import read_series
from tests.support import ROOT

PATCHES = ROOT / "patches"
FIRST, THIRD = (next(PATCHES.glob(f"{number}-*")).name for number in ("0001", "0003"))


def test_the_patches_only_insert():
    for path in PATCHES.glob("*.patch"):
        diff = path.read_text(encoding="utf-8").partition("\n---\n")[2].splitlines()
        allowed = r"\+.*|@@ -\d+,0 \+[\d,]+ @@|diff --git \S+ \S+|index \w{40}\.\.\w{40} \d+|--- a/\S+"
        assert diff and [line for line in diff if not re.fullmatch(allowed, line)] == [], path.name


def test_the_blob_ids_chain_from_the_pin():
    series = read_series(PATCHES)
    assert series.pin.commit == "f0e42f57ef4edc5d28c44f1ebe5b6358b3e73af0"
    final = series.final_blobs()
    assert final.keys() == series.pin.blobs.keys()
    assert final["main.py"] != series.pin.blobs["main.py"]


def test_a_checkout_from_release_0_1_0_is_not_out_of_date():
    # A header may change. A change to a patch's lines would make every user run the set-up again.
    blobs = " ".join(sorted(read_series(PATCHES).final_blobs().values()))
    assert hashlib.sha256(blobs.encode()).hexdigest()[:16] == "973da1b184dd971e"


def test_a_patch_that_guards_a_line_says_so():
    guarding = [patch for patch in read_series(PATCHES).patches if re.search(r": \\$", patch.diff, re.MULTILINE)]
    assert guarding
    assert [patch.name for patch in guarding if "\nBypasses: " not in patch.message] == []


@pytest.mark.parametrize(
    ("file", "edit", "message"),
    [
        ("series", lambda text: text + FIRST, "more than once"),
        ("series", lambda text: text + "0099-absent.patch", "missing: 0099"),
        ("series", lambda text: text.replace(FIRST, ""), f"does not list: {FIRST}"),
        ("series", lambda text: text.replace(FIRST, "") + FIRST, "has drifted"),
        (THIRD, lambda text: text + " context\n", "may only insert"),
        (THIRD, lambda text: text + "-removed\n", "may only insert"),
        (THIRD, lambda text: text + "+uncounted\n", "may only insert"),
        (THIRD, lambda text: text.replace(" @@\n", " @@ def heading():\n"), "may only insert"),
        (THIRD, lambda text: re.sub(r"index (\w{7})\w+", r"index \1", text), "full blob ids"),
        (THIRD, lambda text: re.sub(r"index \w{40}", "index " + "1" * 40, text), "contrastive.py has drifted"),
        (THIRD, lambda text: re.sub(r"(?s)\n\n.*Origin", "\n\nOrigin", text), "DEP-3"),
    ],
)
def test_a_broken_series_is_refused(tmp_path, file, edit, message):
    folder = shutil.copytree(PATCHES, tmp_path / "patches")
    (folder / file).write_text(edit((folder / file).read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(UserError, match=message):
        read_series(folder)
