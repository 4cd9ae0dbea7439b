"""Storing a long epoch every few minutes, so that it goes on from there to the same bits."""

import random
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skcl.native.process_group import ProcessGroup
from skcl.runs.writer import RunWriter

# Several processes must agree that it is time, which is not worth asking after every step.
_STEPS_BETWEEN_ASKING = 20


class Progress:
    """Of the epoch that comes next, stored `every` so many seconds. Only the leader has a `writer`.

    `stored` is what an earlier process left of it.
    """

    def __init__(
        self, writer: RunWriter | None, every: float, execution: str, device: torch.device, group: ProcessGroup
    ) -> None:
        self.writer, self.every, self.device, self.group = writer, every, device, group
        self.execution = f"{execution}, {group.size} × {device.type}"
        self.stored = group.from_leader(writer.within_epoch(self.execution) if writer else None)
        self._latest = time.monotonic()
        self._began = self._latest - (self.stored["seconds"] if self.stored else 0)

    @property
    def seconds(self) -> float:
        """Since the epoch began, with what it had taken before."""
        return time.monotonic() - self._began

    def is_due(self, steps: int) -> bool:
        if self.group.size > 1 and steps % _STEPS_BETWEEN_ASKING:
            return False
        if is_due := self.group.from_leader(time.monotonic() - self._latest >= self.every):
            self._latest = time.monotonic()
        return is_due

    def store(self, state: dict[str, Any], statistics: Sequence[Tensor]) -> None:
        """`state` is the same in every process. The backbone's `statistics` and the generators are each one's own."""
        numpy_state: Any = np.random.get_state()  # noqa: NPY002
        own = {
            "statistics": [tensor.cpu() for tensor in statistics] if self.group.size > 1 else [],
            "python": random.getstate(),
            "numpy": (numpy_state[0], numpy_state[1].tolist(), *numpy_state[2:]),
            "torch": torch.get_rng_state(),
            "cuda": torch.cuda.get_rng_state(self.device) if self.device.type == "cuda" else None,
        }
        processes = self.group.from_each(own)
        if self.writer:
            self.writer.store_within_epoch(state | {"processes": processes, "seconds": self.seconds}, self.execution)

    def restore_own(self, statistics: Sequence[Tensor]) -> None:
        assert self.stored
        own = self.stored["processes"][self.group.rank]
        for tensor, stored in zip(statistics, own["statistics"], strict=False):
            tensor.copy_(stored)
        random.setstate(own["python"])
        np.random.set_state(own["numpy"])  # noqa: NPY002
        torch.set_rng_state(own["torch"])
        if own["cuda"] is not None:
            torch.cuda.set_rng_state(own["cuda"], self.device)
