"""Choosing the device, and saying why a GPU cannot be used."""

import os
import platform
import re
import shutil
import warnings
from typing import Any

import torch

from skcl.errors import UserError
from skcl.output.text import counted

_BUILDS = "pytorch.org/get-started lists the builds"


def choose_device(asked: str | torch.device | None) -> torch.device:
    """`cpu`, `cuda` or `cuda:N`. By default the first GPU, if there is one; under torchrun, each process's own."""
    if (name := str(asked or "auto")).lower() == "auto":
        name = "cuda" if _gpu_count() else "cpu"
    if not (match := re.fullmatch(r"cpu|cuda(?::(\d+))?", name.lower())):
        raise UserError(f"--device must be cpu, cuda or cuda:N; got '{name}'.")
    if match[0] == "cpu":
        return torch.device("cpu")
    index, count = int(match[1] or os.environ.get("LOCAL_RANK", 0)), _gpu_count()
    if index >= count:
        remedy = unused_gpu() or "Use --device cpu, or another machine."
        raise UserError(f"--device {name}: PyTorch sees {count} GPUs here. {remedy}")
    if fault := _unsupported(index):
        raise UserError(fault)
    return torch.device("cuda", index)


def unused_gpu() -> str | None:
    """The cause and the remedy, on a machine that has NVIDIA's driver and yet gives torch no GPU."""
    if not shutil.which("nvidia-smi") or _gpu_count():
        return None
    if torch.version.cuda is None:
        return f"There is an NVIDIA driver, but this PyTorch was built without CUDA. Install one with it: {_BUILDS}."
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides every GPU. Unset it to use one."
    try:
        torch.cuda.init()
    except RuntimeError as error:
        if "too old" in str(error):
            return (
                f"The NVIDIA driver is too old for this PyTorch, which was built for CUDA {torch.version.cuda}. "
                f"Update the driver, or install a build for the CUDA version that nvidia-smi shows: {_BUILDS}."
            )
        return (
            f"PyTorch cannot start CUDA: {str(error).splitlines()[0].rstrip('.')}. Check that nvidia-smi lists a GPU."
        )
    return None


def describe_device(device: torch.device, threads: int | None = None) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU ({platform.machine()}, {counted(threads or torch.get_num_threads(), 'thread')})"


def execution_record(device: torch.device, mode: str) -> dict[str, Any]:
    """What each epoch stores about where and how it was trained."""
    name = describe_device(device) if device.type == "cuda" else f"CPU ({torch.backends.cpu.get_cpu_capability()})"
    return {"device": name, "threads": torch.get_num_threads(), "mode": mode}


def _gpu_count() -> int:
    # torch warns of an old driver in terms of its own source. `unused_gpu` says it plainly.
    with warnings.catch_warnings(action="ignore"):
        return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _unsupported(index: int) -> str | None:
    """Code for one GPU generation runs on its later members, and PTX on every later generation."""
    major, minor = torch.cuda.get_device_capability(index)
    built = [
        (kind, divmod(int(number), 10))
        for kind, number in re.findall(r"(sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
    ]
    if not built or any(
        version <= (major, minor) and (kind == "compute" or version[0] == major) for kind, version in built
    ):
        return None
    remedy = (
        "an older CUDA version, such as 12.6"
        if (major, minor) < min(version for _, version in built)
        else "a newer CUDA version"
    )
    return (
        f"{torch.cuda.get_device_name(index)} is sm_{major}{minor}, and this PyTorch has no code for it. "
        f"Install a build for {remedy} ({_BUILDS}), or use --device cpu."
    )
