"""Timing whole epochs of either engine, each in a process of its own."""

import contextlib
import multiprocessing
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

import torch
import tyro
from torch.utils.flop_counter import FlopCounterMode

from skcl.cli import let_idle_threads_sleep
from skcl.data.loading import load_dataset
from skcl.engines import ready, train
from skcl.errors import UserError
from skcl.model.backbones.resnet32 import ResNet32
from skcl.plan.devices import describe_device
from skcl.plan.listener import Listener


@dataclass(frozen=True)
class Timing:
    """`epochs` holds seconds from one stored epoch to the next: augmentation, steps, evaluation and checkpoint.

    `cpu_epochs` holds their CPU-seconds, which other work on the machine disturbs less.
    """

    epochs: list[float]
    cpu_epochs: list[float]
    total: float
    peak_gb: float
    metrics: list[dict]


class Stopwatch(Listener):
    def __init__(self):
        self.marks = []

    def started(self, *details):
        self.marks = [(time.perf_counter(), cpu_seconds())]

    def epoch(self, metrics):
        self.marks.append((time.perf_counter(), cpu_seconds()))


def cpu_seconds():
    """Of this process, and on Linux of its children with their ended loader workers."""
    ticks = 0
    for file in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            fields = file.read_bytes().rpartition(b")")[2].split()
            if int(fields[1]) == os.getpid():
                ticks += sum(map(int, fields[11:15]))
    return sum(os.times()[:4]) + ticks / os.sysconf("SC_CLK_TCK")


def in_new_process(function, *arguments):
    """With its threads set as the `skcl` command sets them."""
    let_idle_threads_sleep()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_gb():
    """The most resident memory of this process or any one of its children. Linux counts it in KiB."""
    return max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)) * 1024e-9


def time_run(request, device, stop_after, load=load_dataset, seed=0):
    began, stopwatch = time.perf_counter(), Stopwatch()
    folder = train(ready(request, load), seed, device, stop_after, stopwatch)
    wall, cpu = ([later[clock] - earlier[clock] for earlier, later in pairwise(stopwatch.marks)] for clock in (0, 1))
    return Timing(wall, cpu, time.perf_counter() - began, peak_gb(), folder.metrics())


def epoch_flops(dataset):
    """The encoder's arithmetic in one epoch: three views forward and back, and the test set forward."""
    encoder, image = ResNet32(), torch.zeros(1, 3, dataset.image_size, dataset.image_size)
    with FlopCounterMode(display=False) as counter:
        features = encoder(image)
        forward = counter.get_total_flops()
        features.sum().backward()
    return 3 * len(dataset.train) * counter.get_total_flops() + len(dataset.test) * forward


def matmul_rate(device, bf16):
    """FLOP/s of a large matrix product."""
    size, dtype = 8192 if device.type == "cuda" else 2048, torch.bfloat16 if bf16 else torch.float32
    matrix, best = torch.randn(size, size, dtype=dtype, device=device), float("inf")
    for _ in range(10):
        began = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        best = min(best, time.perf_counter() - began)
    return 2 * size**3 / best


def print_comparison(timings, dataset, device):
    """`timings` holds each engine's runs. A run's first epoch is cold."""
    modes = {engine: runs[0].metrics[-1]["mode"] for engine, runs in timings.items()}
    flops, rate = epoch_flops(dataset), matmul_rate(device, any("bf16" in mode for mode in modes.values()))
    print(f"{dataset.name}, {len(dataset.train):,} images, on {describe_device(device)}, torch {torch.__version__}")
    print(f"floor: {flops / 1e12:.3g} TFLOP an epoch at {rate / 1e9:,.0f} GFLOP/s is {flops / rate:.3g} s")
    wall, cpu = {}, {}
    for engine, runs in timings.items():
        warm = [seconds for run in runs for seconds in run.epochs[1:]]
        wall[engine] = median(warm)
        cpu[engine] = median(seconds for run in runs for seconds in run.cpu_epochs[1:])
        print(
            f"{engine} ({modes[engine]}): {wall[engine]:.4g} s a warm epoch ({len(warm)} took {min(warm):.4g} to "
            f"{max(warm):.4g} s), {cpu[engine]:.4g} CPU-seconds, {wall[engine] * rate / flops:.2f}× the floor, "
            f"peak host memory {max(run.peak_gb for run in runs):.2f} GB"
        )
    if len(timings) == 2:
        print(
            f"native is {wall['official'] / wall['native']:.2f}× as fast as official, "
            f"and {cpu['official'] / cpu['native']:.2f}× in CPU-seconds"
        )


def run_main(main):
    """A benchmark's command line, with one message for a mistake."""
    try:
        tyro.cli(main)
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
