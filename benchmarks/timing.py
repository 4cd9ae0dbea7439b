"""Timing whole epochs of either engine, each in a process of its own."""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from itertools import pairwise
from statistics import median

import torch
from torch.utils.flop_counter import FlopCounterMode

from skcl.data.loading import load_dataset
from skcl.model.resnet import ResNet32
from skcl.training.devices import describe_device
from skcl.training.experiment import prepare
from skcl.training.listener import Listener

ENGINES = {"official": "skcl.official.launcher", "native": "skcl.native.trainer"}


@dataclass(frozen=True)
class Timing:
    """`epochs` holds seconds from one stored epoch to the next: augmentation, steps, evaluation and checkpoint."""

    epochs: list[float]
    total: float
    peak_gb: float
    metrics: list[dict]

    @property
    def warm(self):
        """The first epoch counts only if it is the only one."""
        return median(self.epochs[1:] or self.epochs)


class Stopwatch(Listener):
    def __init__(self):
        self.marks = []

    def started(self, *details):
        self.marks = [time.perf_counter()]

    def epoch(self, metrics):
        self.marks.append(time.perf_counter())


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_gb():
    """The most resident memory of this process or any one of its children. Linux counts it in KiB."""
    return max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)) * 1024e-9


def time_run(request, device, stop_after, load=load_dataset):
    began, stopwatch = time.perf_counter(), Stopwatch()
    folder = import_module(ENGINES[request.engine]).train(prepare(request, load), 0, device, stop_after, stopwatch)
    epochs = [later - earlier for earlier, later in pairwise(stopwatch.marks)]
    return Timing(epochs, time.perf_counter() - began, peak_gb(), folder.metrics())


def epoch_flops(dataset):
    """The encoder's arithmetic in one epoch: three views forward and back, and the test set forward."""
    encoder, image = ResNet32(), torch.zeros(1, 3, dataset.image_size, dataset.image_size)
    with FlopCounterMode(display=False) as counter:
        features = encoder(image)
        forward = counter.get_total_flops()
        features.sum().backward()
    return 3 * len(dataset.train) * counter.get_total_flops() + len(dataset.test) * forward


def matmul_rate(device):
    """FLOP/s of a large matrix product, in fp32 on a CPU and bf16 on a GPU."""
    size, dtype = (8192, torch.bfloat16) if device.type == "cuda" else (2048, torch.float32)
    matrix, best = torch.randn(size, size, dtype=dtype, device=device), float("inf")
    for _ in range(10):
        began = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        best = min(best, time.perf_counter() - began)
    return 2 * size**3 / best


def print_comparison(timings, dataset, device):
    flops, rate = epoch_flops(dataset), matmul_rate(device)
    print(f"{dataset.name}, {len(dataset.train):,} images, on {describe_device(device)}, torch {torch.__version__}")
    print(f"floor: {flops / 1e12:.1f} TFLOP an epoch at {rate / 1e9:,.0f} GFLOP/s is {flops / rate:.3g} s")
    for engine, timing in timings.items():
        print(
            f"{engine}: {timing.warm:.4g} s an epoch (the first took {timing.epochs[0]:.4g} s), "
            f"{timing.warm * rate / flops:.2f}× the floor, peak host memory {timing.peak_gb:.2f} GB"
        )
    if len(timings) == len(ENGINES):
        print(f"native is {timings['official'].warm / timings['native'].warm:.2f}× as fast as official")
