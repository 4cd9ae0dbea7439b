"""Measure the search for near-copies: its time, and what it finds.

    python benchmarks/near_copies.py [--images 100000]
    python benchmarks/near_copies.py --folder FOLDER [--cifair META]

Without a folder it times made-up images of 32 pixels, from their decoded pixels to their sets, and the exit status is 1
if that takes a minute. With one, it alters some of the folder's images and counts the copies that are found among all.

META is the `meta` folder of ciFAIR (Barz and Denzler), which has their labelled pairs. FOLDER must then be CIFAR-100,
as `train/<class>/` and `test/<class>/`, with file names that sort in the order of the archive.
"""

import argparse
import csv
import io
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from skcl.data.image_cache import decode_cached
from skcl.data.near_copies import copy_sets
from skcl.data.pictures import Decoding, examine
from skcl.data.sketches import THUMBNAIL_SIDE
from skcl.data.tree import walk

MOST_SECONDS, COPIES_OF_EACH_KIND = 60, 200
DECODING = Decoding(THUMBNAIL_SIDE)
JUDGEMENTS = ("exact", "near", "very similar")


def as_jpeg(image, quality):
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file).convert("RGB")


def scaled(image, factor):
    return image.resize([round(side * factor) for side in image.size], Image.Resampling.BILINEAR)


ALTERATIONS = {
    "mirrored": ImageOps.mirror,
    "half the size": partial(scaled, factor=0.5),
    "twice the size": partial(scaled, factor=2),
    "JPEG at 75": partial(as_jpeg, quality=75),
    "JPEG at 30": partial(as_jpeg, quality=30),
    "mirrored, three quarters the size, JPEG at 75": lambda image: as_jpeg(scaled(ImageOps.mirror(image), 0.75), 75),
}


def describe(images):
    """The identities and the sketches of PIL images."""
    examined = (examine(image.copy, DECODING) for image in images)
    return tuple(map(np.array, zip(*((one.identity, one.sketch) for one in examined), strict=True)))


def time_search(count):
    generator = np.random.default_rng(0)
    blobs = generator.integers(256, size=(count - count // 100, 9, 9, 3), dtype=np.uint8)
    images = [Image.fromarray(blob).resize((32, 32), Image.Resampling.BICUBIC) for blob in blobs]
    images += [as_jpeg(ImageOps.mirror(image), 75) for image in images[: count // 100]]
    began = time.perf_counter()
    sets = copy_sets(*describe(images))
    seconds = time.perf_counter() - began
    found = (sets[len(blobs) :] == sets[: count // 100]).sum()
    print(f"{count:,} images in {seconds:.1f} s: {found:,} of {count // 100:,} copies found")
    return seconds


def count_altered(paths, decoded):
    chosen = np.random.default_rng(0).permutation(len(paths))[: COPIES_OF_EACH_KIND * len(ALTERATIONS)]
    parts = np.array_split(chosen, len(ALTERATIONS))
    identities, sketches = describe(
        alter(ImageOps.exif_transpose(Image.open(paths[row])).convert("RGB"))
        for alter, rows in zip(ALTERATIONS.values(), parts, strict=True)
        for row in rows
    )
    sets = copy_sets(np.concatenate([decoded.identities, identities]), np.concatenate([decoded.sketches, sketches]))
    for name, found in zip(ALTERATIONS, np.array_split(sets[len(paths) :] == sets[chosen], len(parts)), strict=True):
        print(f"{name}: {found.sum()} of {len(found)} found")


def count_labelled(sets, paths, meta):
    """An alarm is false if ciFAIR pairs that test image with no training image."""
    order = np.argsort([Path(path).name for path in paths])
    is_test = np.array([Path(path).parts[-3] == "test" for path in paths])[order]
    train, test = sets[order][~is_test], sets[order][is_test]
    with (meta / "duplicates_cifar100.csv").open() as file:
        pairs = np.array([[int(row[key]) for key in ("TestID", "TrainID", "Judgment")] for row in csv.DictReader(file)])
    found = test[pairs[:, 0]] == train[pairs[:, 1]]
    for judgement, name in enumerate(JUDGEMENTS):
        print(f"ciFAIR, {name}: {found[pairs[:, 2] == judgement].sum()} of {(pairs[:, 2] == judgement).sum()} found")
    alarms = np.flatnonzero(np.isin(test, train))
    false = np.setdiff1d(alarms, pairs[:, 0])
    print(f"{len(alarms)} test images are joined to a training image, and {len(false)} of them are in no ciFAIR pair")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--cifair", type=Path, metavar="META")
    options = parser.parse_args()
    if not options.folder:
        sys.exit(int(time_search(options.images) >= MOST_SECONDS))
    paths = [str(options.folder / path) for path in walk(options.folder).top.all_images()]
    decoded = decode_cached(paths, DECODING, keep_pixels=False)
    sets = copy_sets(decoded.identities, decoded.sketches)
    sizes = np.bincount(sets)
    print(f"{len(paths):,} images: {sizes[sizes > 1].sum():,} have a copy, and the largest set has {sizes.max()}")
    count_altered(paths, decoded)
    if options.cifair:
        count_labelled(sets, paths, options.cifair)


if __name__ == "__main__":
    main()
