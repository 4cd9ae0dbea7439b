"""Watching the processes that a test starts."""

import time
from pathlib import Path


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def processes_naming(text):
    """The live processes whose command line holds `text`."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if str(text).encode() in path.read_bytes():
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found


def without_times(metrics):
    return [{key: value for key, value in row.items() if key != "seconds"} for row in metrics]
