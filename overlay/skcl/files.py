"""Where files go, and how they are replaced without a moment in which they are half written."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from skcl.errors import UserError


def cache_dir() -> Path:
    """The folder for downloads and decoded images: `SKCL_CACHE`, or `~/.cache/skcl`."""
    return Path(os.environ.get("SKCL_CACHE") or Path.home() / ".cache" / "skcl").expanduser()


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path` and rename, so that a kill or a full disk leaves the old file whole.

    What other writers of `path` had begun is then removed, since a killed one would leave it for ever.
    """
    partial, before = path.with_name(f".{path.name}.{os.getpid()}.partial"), _version(path)
    overtaken = list(path.parent.glob(f".{glob.escape(path.name)}.[0-9]*.partial"))
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        try:
            partial.replace(path)
        except FileNotFoundError:
            # If another writer has overtaken this one, it is as if this one had ended first.
            if _version(path) in (before, None):
                raise
        for other in overtaken:
            with suppress(OSError):
                other.unlink()
    except OSError as error:
        remedy = "Set SKCL_CACHE to a folder with room" if path.is_relative_to(cache_dir()) else "Mend that"
        raise UserError(f"Cannot write {path}: {error.strerror}. {remedy} and run the command again.") from error
    finally:
        # On a read-only disk, even removing a file that is not there fails.
        with suppress(OSError):
            partial.unlink()


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        return (status := path.stat()).st_ino, status.st_mtime_ns
    return None
