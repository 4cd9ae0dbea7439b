"""Keeping torch's two CPU threads off each other's core.

In bf16, the kernel for a convolution's weight gradient makes its threads spin until all have finished each image.
Beside another busy process the system may put both on one core, and then each image costs a whole time slice.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch


@contextmanager
def threads_apart(wanted: bool = True) -> Iterator[None]:
    """Give each of two threads half of the cores, which changes no bits. Threads that the user bound stay as they are.

    More than two are left alone: OpenMP ends and restarts some of those, and they would inherit the caller's cores.
    """
    if sys.platform == "linux" and wanted and torch.get_num_threads() == 2:
        cores, other = os.sched_getaffinity(0), _other_thread(threading.get_native_id())
        if other and len(cores) > 1 and os.sched_getaffinity(other) == cores:
            try:
                os.sched_setaffinity(0, sorted(cores)[::2])
                os.sched_setaffinity(other, sorted(cores)[1::2])
                yield
            finally:
                os.sched_setaffinity(0, cores)
                os.sched_setaffinity(other, cores)
            return
    yield


@cache
def _other_thread(caller: int) -> int | None:
    """The system's number for the second thread of the caller's team. None if torch was built without OpenMP."""
    members: set[int] = set()
    if in_parallel := getattr(ctypes.CDLL(None), "GOMP_parallel", None):
        report = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: members.add(threading.get_native_id()))
        in_parallel(report, None, 2, 0)
    return next(iter(members - {caller}), None)
