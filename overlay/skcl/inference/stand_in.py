"""Keeping an earlier export readable while its files are replaced one by one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from skcl.runs.folder import INCOMING, RunFolder


@contextmanager
def earlier_export_standing_in(target: RunFolder) -> Iterator[None]:
    """Readers prefer the folder's `INCOMING` model, so a copy waits there until the block has ended without an error.

    A run's own folder has its checkpoint for that, and a stand-in would hide the run.
    """
    stand_in, unfinished = target.path / INCOMING, target.path / f"{INCOMING}.partial"
    shutil.rmtree(unfinished, ignore_errors=True)
    if target.export_file.exists() and not (stand_in.exists() or target.metrics_file.exists()):
        try:
            unfinished.mkdir()
            for file in (target.config_file, target.graph_file, target.weights_file, target.export_file):
                if file.exists():
                    shutil.copyfile(file, unfinished / file.name)
            unfinished.rename(stand_in)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
    yield
    if stand_in.exists():
        shutil.rmtree(stand_in.rename(unfinished))
