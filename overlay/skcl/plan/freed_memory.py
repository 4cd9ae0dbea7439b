"""Reusing the memory of one batch for the next, on a CPU."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# glibc's names for the options of mallopt.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """By default glibc maps every activation afresh, and the kernel zeroes it. This holds for the whole process."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:
        # glibc cannot be asked what they were. These are where its own adjustment ends once large blocks are freed.
        for option, value in ((_M_MMAP_MAX, 65536), (_M_MMAP_THRESHOLD, 2**25), (_M_TRIM_THRESHOLD, 2**26)):
            libc.mallopt(option, value)
        libc.malloc_trim(0)
