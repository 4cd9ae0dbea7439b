import os

import pytest

from skcl.data import limits

WHOLE_MACHINE = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def set_up(files, variables=()):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        monkeypatch.setattr(limits, "OWN_GROUPS", tmp_path / "own")
        monkeypatch.setattr(limits, "GROUPS", tmp_path)
        monkeypatch.setattr(os, "environ", dict(variables))

    return set_up


@pytest.mark.parametrize(
    ("files", "variables", "memory"),
    [
        ({}, {}, WHOLE_MACHINE),
        ({"own": "0::/\n", "memory.max": "max\n"}, {"SLURM_MEM_PER_NODE": "0"}, WHOLE_MACHINE),
        ({"own": "0::/\n", "memory.max": "5000\n"}, {}, 5000),
        ({"own": "0::/job/step\n", "job/memory.max": "6000\n", "job/step/memory.max": "max\n"}, {}, 6000),
        ({"own": "5:cpu,cpuacct:/\n4:memory:/docker/ab\n", "memory/memory.limit_in_bytes": "7000\n"}, {}, 7000),
        ({}, {"SLURM_MEM_PER_NODE": "8"}, 8 * 2**20),
        ({}, {"SLURM_MEM_PER_CPU": "8", "SLURM_CPUS_ON_NODE": "3"}, 24 * 2**20),
    ],
)
def test_a_limit_on_memory_is_used(machine, files, variables, memory):
    machine(files, variables)
    assert limits.machine_memory.__wrapped__() == memory


@pytest.mark.parametrize(("quota", "cores"), [("max 100000", 8), ("250000 100000", 3)])
def test_a_limit_on_processor_time_is_used(machine, monkeypatch, quota, cores):
    machine({"own": "0::/\n", "cpu.max": quota})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    assert limits.cores() == cores
