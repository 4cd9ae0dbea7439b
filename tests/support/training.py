"""Comparing trained runs."""

import torch

from skcl.native.batches import epoch_batches
from skcl.native.modes import Mode
from skcl.native.process_group import ProcessGroup
from skcl.native.training import Training
from skcl.plan.listener import Listener
from tests.support.processes import without_times

CPU = torch.device("cpu")


def started(experiment, epoch=0, rate=0.1):
    """A run at the start of an epoch, and its first batch."""
    run = Training(experiment, 0, CPU, Mode(bf16=False, compiled=False), ProcessGroup(), Listener())
    run.learner.begin_epoch(epoch, rate)
    return run, next(epoch_batches(run.method, run.inputs["train"], epoch, CPU, run.group))


def stored(folder):
    checkpoint = torch.load(folder.checkpoint_file, weights_only=True)
    return {part: checkpoint[part] for part in ("state_dict", "method")}


def assert_same_bits(one, other):
    assert without_times(one.metrics()) == without_times(other.metrics())
    torch.testing.assert_close(stored(one), stored(other), rtol=0, atol=0)
