"""Lets upstream's CUDA-only loop run on a CPU. Only the launcher turns this on, in a process of its own."""

import warnings
from typing import Any

import torch


def redirect_cuda_to_cpu() -> None:
    load = torch.load

    def stay(self: Any, *args: Any, **kwargs: Any) -> Any:
        return self

    def load_on_cpu(*args: Any, **kwargs: Any) -> Any:
        kwargs["map_location"] = "cpu"
        return load(*args, **kwargs)

    def float_tensor(values: Any) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.get_default_dtype())

    for owner, name, replacement in (
        (torch.Tensor, "cuda", stay),
        (torch.nn.Module, "cuda", stay),
        (torch.cuda, "set_device", lambda device: None),
        (torch.cuda, "FloatTensor", float_tensor),
        (torch, "load", load_on_cpu),
    ):
        setattr(owner, name, replacement)
    warnings.filterwarnings("ignore", message=".*pin_memory.*")
