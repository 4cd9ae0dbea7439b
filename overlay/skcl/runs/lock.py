"""One process a run. The system drops the lock when its holder dies, so none is ever stale."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from skcl.errors import UserError
from skcl.runs.folder import RunFolder

# Long enough to outlast a look by `is_held`.
_PATIENCE_SECONDS = 1.0


@contextmanager
def holding(folder: RunFolder) -> Iterator[None]:
    lock = FileLock(folder.lock_file)
    try:
        lock.acquire(timeout=_PATIENCE_SECONDS)
    except Timeout as error:
        raise UserError(
            f"Another process holds {folder.path} and is training it. Wait for it to end, or stop it first."
        ) from error
    try:
        yield
    finally:
        lock.release()


def is_held(folder: RunFolder) -> bool:
    """Whether a process is training this run now."""
    if not folder.lock_file.exists():
        return False
    try:
        with FileLock(folder.lock_file, timeout=0):
            return False
    except Timeout:
        return True
