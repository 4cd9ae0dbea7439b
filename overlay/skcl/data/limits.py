"""The memory and the cores that this process may use, which under Slurm or Docker are less than the machine's."""

import contextlib
import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@cache
def machine_memory() -> int:
    """In bytes: the least of the machine's memory, the limits of Linux's control groups, and what Slurm granted."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [int(words[0]) for words in _group_files("memory", "memory.max", "memory.limit_in_bytes")]
    # A cluster without control groups kills a job that passes these megabytes. 0 stands for the whole node.
    for variable, times in (
        ("SLURM_MEM_PER_NODE", "1"),
        ("SLURM_MEM_PER_CPU", os.environ.get("SLURM_CPUS_ON_NODE", "")),
    ):
        with contextlib.suppress(KeyError, ValueError):
            limits.append(int(os.environ[variable]) * int(times) * 2**20)
    return min(limit for limit in limits if limit > 0)


def cores() -> int:
    """Those that the process may run on, or fewer if its control group has the time of fewer."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *(math.ceil(int(time) / int(period)) for time, period in _group_files("cpu", "cpu.max"))])


def _group_files(controller: str, *names: str) -> Iterator[list[str]]:
    """The words of each such file that sets a limit, in the process's control groups and in all above them."""
    with contextlib.suppress(OSError):
        for line in OWN_GROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            # Version 2 has one tree, whose line names no controller. Version 1 has a tree for each.
            if controllers and controller not in controllers.split(","):
                continue
            own = Path(group.lstrip("/"))
            for file in (GROUPS / controllers / place / name for place in (own, *own.parents) for name in names):
                with contextlib.suppress(OSError):
                    if (words := file.read_text().split()) and words[0].isdigit():
                        yield words
