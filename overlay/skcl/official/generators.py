"""The random state of upstream's loop, as values that load with `weights_only=True`.

The loop draws only on the host. Its loader workers are seeded from torch's generator anew each epoch.
"""

import random
from typing import Any

import numpy as np
import torch


def capture() -> dict[str, Any]:
    numpy_state: Any = np.random.get_state()  # noqa: NPY002 (upstream uses the global generator)
    return {
        "python": random.getstate(),
        "numpy": (numpy_state[0], numpy_state[1].tolist(), *numpy_state[2:]),
        "torch": torch.get_rng_state(),
    }


def restore(states: dict[str, Any]) -> None:
    random.setstate(states["python"])
    np.random.set_state(states["numpy"])  # noqa: NPY002
    # Upstream loads its checkpoint onto the GPU.
    torch.set_rng_state(states["torch"].cpu())
