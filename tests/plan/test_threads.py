import os
import sys
from pathlib import Path

import pytest
import torch

from skcl.engines import train
from skcl.native.step import Objective
from skcl.plan.threads import threads_apart

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs two cores, on Linux"
)


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def narrowed(cores):
    """The cores of each thread that may not use all of `cores`, by the system's account."""
    tasks = [int(task.name) for task in Path("/proc/self/task").iterdir()]
    return [own for own in map(os.sched_getaffinity, tasks) if own != cores]


@pytest.mark.parametrize(("count", "precision", "parts"), [(2, "bf16", 2), (2, "fp32", 0), (3, "bf16", 0)])
def test_two_threads_share_no_core_in_a_bf16_backward_pass(
    small, shallow, threads, monkeypatch, count, precision, parts
):
    cores, seen, forward = os.sched_getaffinity(0), [], Objective.forward

    def watched(self, batch):
        loss, extra = forward(self, batch)
        loss.register_hook(lambda gradient: seen.append(narrowed(cores)))
        return loss, extra

    monkeypatch.setattr(Objective, "forward", watched)
    monkeypatch.setattr("skcl.plan.sharing._SMALL_STEP", 0)
    threads(count)
    train(small("bcl", precision=precision), 0, torch.device("cpu"), stop_after=1)
    assert {len(shares) for shares in seen} == {parts}
    assert all(sorted(core for share in shares for core in share) == sorted(cores) for shares in seen if shares)
    assert narrowed(cores) == []


def test_an_error_gives_the_cores_back(threads):
    threads(2)
    cores = os.sched_getaffinity(0)
    with pytest.raises(KeyboardInterrupt), threads_apart():
        assert narrowed(cores)
        raise KeyboardInterrupt
    assert narrowed(cores) == []


def test_a_thread_that_the_user_bound_is_left_alone(threads):
    threads(2)
    cores = os.sched_getaffinity(0)
    # The second thread starts here, with all the cores.
    with threads_apart():
        pass
    os.sched_setaffinity(0, {max(cores)})
    try:
        with threads_apart():
            assert narrowed(cores) == [{max(cores)}]
    finally:
        os.sched_setaffinity(0, cores)
