"""Choosing the device."""

import platform
import re
from typing import Any

import torch

from skcl.errors import UserError


def choose_device(name: str | None) -> torch.device:
    """`cpu`, `cuda` or `cuda:N`. By default the first GPU, if there is one."""
    if name is None or name.lower() == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not (match := re.fullmatch(r"cpu|cuda(?::(\d+))?", name.lower())):
        raise UserError(f"--device must be cpu, cuda or cuda:N; got '{name}'.")
    if match[0] == "cpu":
        return torch.device("cpu")
    index, count = int(match[1] or 0), torch.cuda.device_count()
    if index >= count:
        raise UserError(f"--device {name}: PyTorch sees {count} GPUs here. Use --device cpu, or another machine.")
    return torch.device("cuda", index)


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU ({platform.machine()}, {torch.get_num_threads()} threads)"


def execution_record(device: torch.device, mode: str) -> dict[str, Any]:
    """What each epoch stores about where and how it was trained."""
    name = describe_device(device) if device.type == "cuda" else f"CPU ({torch.backends.cpu.get_cpu_capability()})"
    return {"device": name, "threads": torch.get_num_threads(), "mode": mode}
