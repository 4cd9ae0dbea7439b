"""Records every step of upstream's real training loop. Python imports this when its folder is on PYTHONPATH."""

import atexit
import os
import sys

import torch
import torchvision
from torch.optim.optimizer import register_optimizer_step_pre_hook

steps = []


def record(optimizer, args, kwargs):
    frame = sys._getframe()
    while frame.f_code.co_name != "train":
        frame = frame.f_back
    loop = frame.f_locals
    mixed = bool(loop["r"] < loop["args"].cutmix_prob)
    first_layer = next(loop["model"].parameters())
    steps.append(
        {
            "epoch": loop["epoch"],
            "path": "plain" if not mixed else "corrected" if loop["epoch"] > loop["args"].l_d_warm else "mixed",
            "loss": loop["loss"].item(),
            "inputs": loop["inputs"].sum().item(),
            "weights": first_layer.detach().clone(),
            "gradient": first_layer.grad.clone(),
        }
    )


register_optimizer_step_pre_hook(record)
atexit.register(lambda: torch.save(steps, os.environ["PROBE_FILE"]))
# The tests' small CIFAR has other checksums, and must never be replaced by a download.
torchvision.datasets.cifar.check_integrity = lambda *arguments: True
