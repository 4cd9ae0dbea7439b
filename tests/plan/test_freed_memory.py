import platform
import subprocess
import sys

import pytest

# In a new process, whose heap has no large free block yet.
_PROGRAM = """
import resource
from pathlib import Path
from skcl.plan.freed_memory import keeping_freed_memory

def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

def left_of_a_block(size=2**27):
    block = b"x" * size
    del block
    return (resident() - before) / size

before = resident()
with keeping_freed_memory():
    print(left_of_a_block())
print(left_of_a_block())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc has these options.")
def test_a_freed_block_is_kept_inside_and_given_back_afterwards():
    output = subprocess.run([sys.executable, "-c", _PROGRAM], capture_output=True, text=True, check=True).stdout
    inside, afterwards = map(float, output.split())
    assert inside > 0.9 and afterwards < 0.1
