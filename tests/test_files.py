"""Replacing a file, beside other writers of it."""

import os

import pytest

from skcl.errors import UserError
from skcl.files import replacing, write_atomically


def test_what_a_killed_writer_left_goes_when_its_file_is_written(tmp_path):
    for name in (".a[1].npy.7.partial", ".a1.npy.7.partial"):
        (tmp_path / name).touch()
    write_atomically(tmp_path / "a[1].npy", b"whole")
    assert {file.name for file in tmp_path.iterdir()} == {"a[1].npy", ".a1.npy.7.partial"}


def test_a_writer_that_is_overtaken_leaves_the_other_ones_file(tmp_path, monkeypatch):
    with replacing(tmp_path / "file") as slow, monkeypatch.context() as patched:
        slow.write(b"slow")
        patched.setattr(os, "getpid", lambda: 0)
        write_atomically(tmp_path / "file", b"quick")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"quick"]


def test_a_write_that_is_lost_in_any_other_way_is_an_error(tmp_path):
    write_atomically(tmp_path / "file", b"old")
    with pytest.raises(UserError, match="Cannot write"), replacing(tmp_path / "file"):
        next(tmp_path.glob(".*.partial")).unlink()
