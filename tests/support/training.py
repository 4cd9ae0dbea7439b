"""Comparing trained runs."""

import torch

from tests.support.processes import without_times

CPU = torch.device("cpu")


def stored(folder):
    checkpoint = torch.load(folder.checkpoint_file, weights_only=True)
    return {part: checkpoint[part] for part in ("state_dict", "method")}


def assert_same_bits(one, other):
    assert without_times(one.metrics()) == without_times(other.metrics())
    torch.testing.assert_close(stored(one), stored(other), rtol=0, atol=0)
