"""A run's mode: its precision, and whether its step is compiled."""

import importlib.util
import os
import platform
import shutil
import sysconfig
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch

from skcl.errors import UserError
from skcl.settings import Settings


@dataclass(frozen=True)
class Mode:
    """The precision of a run, and whether its step is compiled. `notices` explain what is not as asked."""

    bf16: bool
    compiled: bool
    notices: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{'bf16' if self.bf16 else 'fp32'}, {'compiled' if self.compiled else 'uncompiled'}"

    def record(self, device: torch.device) -> dict[str, str]:
        """What a new run stores, and gives back to `choose_mode` as `began`."""
        return {"mode": str(self)} | ({"bf16": "hardware" if has_bf16(device) else "emulated"} if self.bf16 else {})


def has_bf16(device: torch.device) -> bool:
    """In hardware. torch also computes in bf16 where it has to emulate it, far more slowly than in fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.is_available()


def choose_mode(settings: Settings, device: torch.device, began: Mapping[str, str] | None = None) -> Mode:
    """`began` is the stored environment of a run that has epochs. It goes on in its mode, as far as `device` can."""
    on_gpu, notices = device.type == "cuda", []
    if began and "mode" in began:
        precision, _, compilation = began["mode"].partition(", ")
        bf16, compiled = precision == "bf16", compilation == "compiled"
        emulated = settings.precision == "bf16" and not on_gpu and began.get("bf16") != "hardware"
        if bf16 and not (has_bf16(device) or emulated):
            bf16 = False
            notices.append("This run began in bf16, which this device lacks, so it goes on in fp32. Reports say so.")
    else:
        bf16 = settings.precision == "bf16" or (settings.precision == "auto" and has_bf16(device))
        # On a CPU the convolutions take most of a step, and compiling does not repay its minute (docs/native.md).
        compiled = settings.compile == "true" or (settings.compile == "auto" and on_gpu)
        if bf16 and on_gpu and not has_bf16(device):
            raise UserError(f"{torch.cuda.get_device_name(device)} has no bf16. Use --set precision=fp32.")
    if bf16 and not has_bf16(device):
        notices.append("This CPU emulates bf16, which is far slower than fp32. precision=auto would not choose it.")
    if compiled and (lack := missing_for_compilation(device)):
        compiled = False
        notices.append(f"{lack[0]}, so the engine runs uncompiled, which is slower. {lack[1]}")
    return Mode(bf16, compiled, tuple(notices))


def missing_for_compilation(device: torch.device) -> tuple[str, str] | None:
    """The cause and the remedy, if torch.compile cannot work here."""
    if not shutil.which(os.environ.get("CXX") or ("clang++" if platform.system() == "Darwin" else "g++")):
        return "No C++ compiler was found", "Install g++ or set CXX."
    headers = (sysconfig.get_path("include"), sysconfig.get_config_var("INCLUDEPY"))
    if not any(folder and Path(folder, "Python.h").is_file() for folder in headers):
        return "Python.h was not found", "Install Python's headers: python3-dev on Debian or Ubuntu."
    if device.type != "cuda":
        return None
    if importlib.util.find_spec("triton") is None or torch.cuda.get_device_capability(device)[0] < 7:
        return "Triton is missing or cannot use this GPU", "It comes with PyTorch's CUDA builds for Linux."
    if not any(map(shutil.which, [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"])):
        return "Triton needs a C compiler, and none was found", "Install gcc or set CC."
    return None
