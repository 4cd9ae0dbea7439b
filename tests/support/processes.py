"""Watching the processes that a test starts."""

import os
import sys
import time
from pathlib import Path


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def processes_naming(text, within="cmdline"):
    """The live processes whose command line holds `text`, or else whose `environ` does."""
    found = []
    for path in Path("/proc").glob(f"[0-9]*/{within}"):
        try:
            if str(text).encode() in path.read_bytes():
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found


def without_times(metrics):
    return [{key: value for key, value in row.items() if key != "seconds"} for row in metrics]


def log_changes(log, hold_at=None):
    """Add a line to `log` just after this process has created, renamed or removed a file or a folder.

    Several processes may share the log. The one that writes line `hold_at` stops there, and waits to be killed.
    """
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)

    def changed(line):
        sys.setprofile(None)
        os.write(descriptor, line)
        written = Path(log).read_bytes()[: os.lseek(descriptor, 0, os.SEEK_CUR)]
        while written.count(b"\n") == hold_at:
            time.sleep(1)

    def audit(event, arguments):
        if event not in ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir") or isinstance(arguments[0], int):
            return
        path = Path(os.fsdecode(arguments[event == "os.rename"]))
        if event == "open":
            changes = arguments[2] & os.O_TRUNC and not path.name.endswith(".lock")
        elif event == "os.mkdir":
            changes = not path.exists()
        else:
            changes = event != "os.remove" or arguments[1] != -1 or path.exists()
        if changes:
            # The event comes before the change, and the profiler's next call comes after it.
            sys.setprofile(lambda *_: changed(f"{event} {path}\n".encode()))

    sys.addaudithook(audit)
