import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from skcl.errors import UserError
from skcl.files import write_atomically
from tests.support.images import load, write_folder
from tests.support.tripwire import Tripwire


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SKCL_CACHE", str(tmp_path / "cache"))
    return write_folder(tmp_path / "data", test_counts={"ant": 10, "bee": 10})


def test_a_changed_image_is_not_served_from_the_cache(folder):
    before = load(folder).fingerprint
    Image.new("RGB", (32, 32)).save(folder / "train/ant/0000.png")
    assert load(folder).fingerprint != before


def test_a_cache_that_needs_unpickling_is_made_again_and_not_run(folder, tmp_path):
    before = load(folder).fingerprint
    cached = list((tmp_path / "cache").rglob("*.npy"))
    for file in cached:
        np.save(file, np.array([Tripwire(tmp_path / "unpickled")]))
    assert cached and load(folder).fingerprint == before
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize("memory", ["1", "0"])
def test_a_whole_cache_spares_the_decoding(folder, monkeypatch, memory):
    monkeypatch.setenv("SKCL_IMAGE_MEMORY", memory)
    before = load(folder).fingerprint
    monkeypatch.setattr(Image, "open", lambda path: pytest.fail(f"decoded {path} again"))
    assert load(folder).fingerprint == before


DAMAGE = {
    "zeroed after the header": lambda data: data[:128] + bytes(len(data) - 128),
    "cut short": lambda data: data[: len(data) // 2],
    "one byte changed": lambda data: data[: len(data) // 2] + b"?" + data[len(data) // 2 + 1 :],
    "empty": lambda data: b"",
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(("files", "memory"), [("*.npy", "1"), ("*.npz", "1"), ("*.npz", "0")])
def test_a_damaged_cache_is_decoded_again(folder, tmp_path, monkeypatch, damage, files, memory):
    before = load(folder)
    whole = {file: file.read_bytes() for file in (tmp_path / "cache").rglob(files)}
    for file, data in whole.items():
        file.write_bytes(DAMAGE[damage](data))
    monkeypatch.setenv("SKCL_IMAGE_MEMORY", memory)
    after = load(folder)
    assert whole and after.fingerprint == before.fingerprint
    assert np.array_equal(after.train.fetch(np.arange(20)), before.train.images)


def test_the_cache_of_other_images_is_not_used(folder, tmp_path):
    before = load(folder)
    assert len(before.train) == len(before.test)
    for pattern in ("*.npy", "*.npz"):
        shutil.copy(*sorted((tmp_path / "cache").rglob(pattern)))
    assert load(folder).fingerprint == before.fingerprint


def test_two_images_of_one_size_and_time_that_change_places_are_noticed(folder):
    first, second, aside = (folder / "train" / name for name in ("ant/x.bmp", "bee/x.bmp", "x"))
    for file, colour in ((first, "red"), (second, "blue")):
        Image.new("RGB", (32, 32), colour).save(file)
        os.utime(file, (0, 0))
    before = load(folder).fingerprint
    for source, target in ((first, aside), (second, first), (aside, second)):
        source.rename(target)
    assert load(folder).fingerprint != before


def test_a_read_only_cache_is_done_without_or_named(folder, tmp_path, monkeypatch):
    before = load(folder, image_size=9).fingerprint
    shutil.rmtree(tmp_path / "cache/images")
    open_file = Path.open

    def read_only(path, mode="w", **options):
        if mode.startswith("r"):
            return open_file(path, mode, **options)
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "open", read_only)
    monkeypatch.setattr(Path, "unlink", read_only)
    assert load(folder, image_size=9).fingerprint == before
    with pytest.raises(UserError, match="SKCL_CACHE"):
        write_atomically(tmp_path / "cache/features", b"")
