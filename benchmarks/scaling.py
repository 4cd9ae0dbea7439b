"""The native engine on ten times the images: python benchmarks/scaling.py [--images N] [--no-model]"""

import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import tyro
from timing import in_new_process, peak_gb, time_run

from skcl.data.dataset import Dataset, Split
from skcl.native.batches import Batches
from skcl.native.runtime import configure
from skcl.settings import Settings
from skcl.training.devices import choose_device
from skcl.training.experiment import Request

CLASSES = 100
IMAGE_BYTES = 32 * 32 * 3


def noise(count):
    images = np.random.default_rng(0).integers(256, size=(count, 32, 32, 3), dtype=np.uint8)
    return Split(images, np.arange(count) % CLASSES)


def noise_dataset(count, spec):
    train = noise(count)
    return Dataset("noise", None, spec, tuple(map(str, range(CLASSES))), train, train, noise(count))


def whole_epochs(count, device, epochs):
    with tempfile.TemporaryDirectory() as out:
        request = Request("native", "concutmix", 300, "official", out=Path(out))
        timing = time_run(request, device, epochs, partial(noise_dataset, count))
    return timing.epochs[1:], timing.peak_gb, 2 * count


def batches_only(count, device, epochs):
    configure(device)
    batches = Batches(noise(count), Settings(), 0, 300, device)
    seconds = []
    for epoch in range(epochs):
        began = time.perf_counter()
        for batch in batches.epoch(epoch):
            batch.images.max().item()
        seconds.append(time.perf_counter() - began)
    return seconds[1:], peak_gb(), count


def main(images: int = 512, model: bool = True, device: str | None = None):
    """Time warm epochs on random images. Without the model, only the batches are made."""
    measure, chosen = whole_epochs if model else batches_only, choose_device(device)
    # A machine's speed drifts, so the small set trains for as long as the large one: half before it, half after.
    before, large, after = (
        in_new_process(measure, count, chosen, 1 + timed)
        for count, timed in ((images, 5), (10 * images, 1), (images, 5))
    )
    small = (before[0] + after[0], *after[1:])
    for count, (seconds, memory, _) in ((images, small), (10 * images, large)):
        spread = f"{min(seconds):.3g} to {max(seconds):.3g}"
        print(f"{count:,} training images: {fmean(seconds):.3g} s an epoch ({spread}), peak {memory:.2f} GB")
    print(
        f"{fmean(large[0]) / fmean(small[0]):.1f}× the time; {1000 * (large[1] - small[1]):.0f} MB more memory, "
        f"for {(large[2] - small[2]) * IMAGE_BYTES / 1e6:.0f} MB more images"
    )


if __name__ == "__main__":
    tyro.cli(main)
