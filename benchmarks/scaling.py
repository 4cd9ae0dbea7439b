"""The native engine on ten times the images, streamed from disk: python benchmarks/scaling.py [--images N]"""

import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
from PIL import Image
from timing import in_new_process, peak_gb, run_main, time_run

from skcl.data.loading import load_dataset
from skcl.data.spec import DataSpec
from skcl.data.streaming import image_bytes
from skcl.errors import UserError
from skcl.plan.devices import choose_device, describe_device
from skcl.plan.request import Request

CLASSES, BATCH_SIZE, SIDE, FACTOR = 8, 64, 128, 10
# timm's smallest ResNet, so that reading the images is a large share of the time.
BACKBONE = "test_resnet"


@dataclass(frozen=True)
class Measured:
    """Seconds are pairs: on the clock, and of the CPU. `reading` is the first pass, which makes the index."""

    images: int
    reading: tuple[float, float]
    epoch: tuple[float, float]
    peak_mb: float
    index_mb: float


def write_images(root, count):
    """`count` training images and a quarter as many test images, as smooth JPEG files that all differ."""
    generator = np.random.default_rng(count)
    for split, images in (("train", count), ("test", count // 4)):
        for number in range(images):
            folder = root / split / f"class{number % CLASSES}"
            folder.mkdir(parents=True, exist_ok=True)
            coarse = Image.fromarray(generator.integers(256, size=(8, 8, 3), dtype=np.uint8))
            coarse.resize((SIDE, SIDE), Image.Resampling.BILINEAR).save(folder / f"{number}.jpg")
    return root


def measure(warm_up, folder, device, epochs):
    def request(data, out):
        spec = DataSpec(str(data), image_size=SIDE)
        return Request("native", "la", 100, "large", spec, BACKBONE, changes={"batch_size": BATCH_SIZE}, out=Path(out))

    with tempfile.TemporaryDirectory() as out:
        # What a process pays once would flatter the ratio, so it is paid before the timing.
        time_run(request(warm_up, out), device, 1)
        began = time.perf_counter(), time.process_time()
        dataset = load_dataset(request(folder, out).data)
        reading = time.perf_counter() - began[0], time.process_time() - began[1]
        timing = time_run(request(folder, out), device, epochs, lambda _: dataset)
    splits = dataset.splits.values()
    assert not any(split.in_memory for split in splits)
    index = sum(s.labels.nbytes + s.digests.nbytes + s.paths.nbytes + sum(map(sys.getsizeof, s.paths)) for s in splits)
    epoch = fmean(timing.epochs), fmean(timing.cpu_epochs)
    return Measured(sum(map(len, splits)), reading, epoch, 1000 * peak_gb(), index / 1e6)


def main(images: int = 384, device: str | None = None):
    """Train on `images` files and on ten times as many, with none held in memory."""
    if images < BATCH_SIZE:
        raise UserError(f"--images must be at least one batch, which is {BATCH_SIZE}.")
    chosen = choose_device(device)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(SKCL_IMAGE_MEMORY="0", SKCL_CACHE=f"{scratch}/cache")
        warm_up = write_images(Path(scratch, "warm-up"), BATCH_SIZE)
        # Both take the same number of steps, so the allocator has had as long to grow.
        small, large = (
            in_new_process(measure, warm_up, write_images(Path(scratch, str(count)), count), chosen, epochs)
            for count, epochs in ((images, FACTOR), (FACTOR * images, 1))
        )
    print(f"la with {BACKBONE} at {SIDE} pixels, streamed, on {describe_device(chosen)}")
    for found in (small, large):
        print(
            f"{found.images:,} images: first reading {found.reading[0]:.3g} s ({found.reading[1]:.3g} CPU), "
            f"an epoch {found.epoch[0]:.3g} s ({found.epoch[1]:.3g} CPU), peak {found.peak_mb:,.0f} MB"
        )
    for label, less, more in (("First reading", small.reading, large.reading), ("An epoch", small.epoch, large.epoch)):
        print(f"{label}: {more[0] / less[0]:.1f}× the time and {more[1] / less[1]:.1f}× the CPU-seconds (target: 11)")
    print(
        f"Peak memory: {large.peak_mb - small.peak_mb:+.0f} MB. "
        f"The index grew by {large.index_mb - small.index_mb:.1f} MB, "
        f"and the added images would take {image_bytes(large.images - small.images, SIDE) / 1e6:.0f} MB."
    )


if __name__ == "__main__":
    run_main(main)
