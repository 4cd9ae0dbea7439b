"""Over generated folder trees, no image is lost without a word."""

import tempfile
from itertools import product
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from skcl.data.layout import find_layout
from skcl.data.spec import DataSpec
from skcl.errors import UserError

SPLITS = st.sampled_from(
    [
        ("",),
        ("train/",),
        ("train/", "test/"),
        ("Training/", "valid/", "test/"),
        ("seg_train/seg_train/", "seg_test/seg_test/", "seg_val/"),
        ("train/", "test/", "testing/", "val/", "validation/"),
    ]
)
CLASSES = st.lists(st.sampled_from(["cat", "Cat", "A", "A-", "é", "runs", "a b"]), min_size=2, max_size=4, unique=True)
PART = st.sampled_from(["cat", "A", "images", "more", "test", "train", "val", ".hidden", "__MACOSX", "runs"])
FILE = st.sampled_from(["0.png", "1.JPG", "._0.png", "notes.txt"])
LEVELS = st.sampled_from([{}, {"classes": "leaf"}, {"classes": "inner"}, {"subfolder": "photos"}])
EXTRA = st.tuples(st.integers(0, 20), st.lists(PART, max_size=2), FILE)


def test_images_used_and_images_noted_are_the_images_present():
    read = []

    @settings(max_examples=120, derandomize=True, deadline=None, database=None)
    @given(SPLITS, CLASSES, st.lists(EXTRA, max_size=6), LEVELS, st.booleans(), st.booleans())
    def check(splits, classes, extras, level, linked, with_list):
        sites = ("north/", "south/") if level == {"classes": "inner"} else ("",)
        kinds = ("photos/", "masks/") if "subfolder" in level else ("",)
        folders = [f"{a}{b}{name}/{c}" for a, b, name, c in product(splits, sites, classes, kinds)]
        places = ["", *splits, *folders]
        files = {f"{folder}{n}.png" for folder in folders for n in range(2)}
        files |= {places[index % len(places)] + "/".join([*parts, file]) for index, parts, file in extras}
        with tempfile.TemporaryDirectory() as scratch:
            root, outside = Path(scratch, "data"), Path(scratch, "outside")
            for path in [*(root / file for file in files), outside / "0.png"]:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()
            present = {file for file in files if not file.endswith(".txt")}
            if linked:
                (root / folders[0] / "link").symlink_to(outside)
                (root / folders[-1] / "loop").symlink_to(root)
                present.add(folders[0] + "link/0.png")
            (root / "list.txt").write_text(
                "".join(f"{splits[0]}{sites[0]}{name}/{kinds[0]}0.png\t{name}\n" for name in classes)
            )
            try:
                layout = find_layout(DataSpec(str(root), train_list="list.txt" if with_list else None, **level))
            except UserError:
                read.append(False)
                return
        read.append(True)
        used = [path for split in layout.files.values() for paths in split for path in paths]
        assert len(used) == len(set(used)) and set(used) <= present
        assert len(used) + sum(group.images for group in layout.passed_over) == len(present)
        for group in layout.passed_over:
            assert str(group) in layout.notes and set(group.examples) <= present - set(used)
        for split in layout.files.values():
            for name, paths in zip(layout.class_names, split, strict=True):
                assert all(f"/{name.casefold()}/" in f"/{path.casefold()}" for path in paths)

    check()
    # A reader that refused everything would pass the rest.
    assert sum(read) > len(read) / 2
