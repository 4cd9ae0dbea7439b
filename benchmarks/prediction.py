"""What a prediction costs on a CPU: python benchmarks/prediction.py MODEL FOLDER"""

import time
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import torch
from timing import in_new_process, run_main

import skcl
from skcl.inference.given_images import GivenImages
from skcl.plan.devices import describe_device
from skcl.plan.freed_memory import keeping_freed_memory

WAYS = {
    "skcl predict": keeping_freed_memory,
    "model.predict": nullcontext,
    "model.predict with torch's linear layers": lambda: mock.patch(
        "skcl.model.cpu_kernels._is_zen", return_value=False
    ),
}


def timed(way, folder, files):
    """CPU-seconds an image, and the features."""
    model = skcl.load(folder)
    with WAYS[way]():
        model.embed(files[:16])
        began = time.process_time()
        features = model.embed(files)
        return (time.process_time() - began) / len(files), features


def main(model: Path, folder: Path, /, images: int = 48, rounds: int = 3):
    """Time reading and encoding the folder's first images. The ways take turns, each time in a new process."""
    files = GivenImages.of(folder).items[:images]
    print(f"{len(files)} images on {describe_device(torch.device('cpu'))}, torch {torch.__version__}")
    results = [{way: in_new_process(timed, way, model, files) for way in WAYS} for _ in range(rounds)]
    for way in WAYS:
        times = ", ".join(f"{result[way][0]:.3f}" for result in results)
        gap = abs(results[0][way][1] - results[0]["skcl predict"][1]).max()
        print(f"{way}: {times} CPU-seconds an image; the features differ from the first way's by {gap:.1g}")


if __name__ == "__main__":
    run_main(main)
