"""The line from the training process to its launcher: one JSON event a line, over a socket that it inherits."""

import contextlib
import json
import multiprocessing
import os
import threading
from typing import Any

CHANNEL_VARIABLE = "SKCL_CHANNEL"


def send(kind: str, **details: Any) -> None:
    """Does nothing when `main.py` was started by hand."""
    if descriptor := os.environ.get(CHANNEL_VARIABLE):
        os.write(int(descriptor), (json.dumps({"kind": kind, **details}) + "\n").encode())


def die_with_launcher() -> None:
    """The launcher holds the run's lock, so this process must not outlive it, however it ends."""

    def watch() -> None:
        # The launcher never writes, so this returns when its end closes.
        with contextlib.suppress(OSError):
            os.read(int(os.environ[CHANNEL_VARIABLE]), 1)
        for worker in multiprocessing.active_children():
            worker.kill()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
