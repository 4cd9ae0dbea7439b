"""Small image folders and graphs that the tests make."""

import zlib

import numpy as np
from PIL import Image

from skcl.data.loading import load_dataset
from skcl.data.spec import DataSpec
from skcl.graph.descriptions import Descriptions, Node
from skcl.graph.language import Graph
from skcl.graph.storage import save_graph

# Six classes in two superclasses, at these angles on a circle.
ANGLES = {"ant": 0, "bee": 20, "cat": 50, "dog": 100, "elk": 140, "fox": 170}
SUPERCLASSES = {"small": 12, "large": 125}
COUNTS = dict(zip(ANGLES, (7, 5, 3, 2, 2, 1), strict=True))


def picture(label, generator, size=32):
    """Noise around a colour that depends on the class. The first pixel's red value is the label."""
    colour = np.random.default_rng(label).integers(40, 216, 3)
    pixels = (colour + generator.integers(-40, 40, (size, size, 3))).astype(np.uint8)
    pixels[0, 0, 0] = label
    return pixels


def write_classes(folder, counts, seed=0, size=32):
    generator = np.random.default_rng(seed)
    for label, (name, count) in enumerate(counts.items()):
        (folder / name).mkdir(parents=True)
        for index in range(count):
            Image.fromarray(picture(label, generator, size)).save(folder / name / f"{index:04}.png")
    return folder


def write_folder(root, counts=COUNTS, test_counts=None, size=32):
    write_classes(root / "train", counts, 0, size)
    write_classes(root / "test", test_counts or dict.fromkeys(counts, 2), 1, size)
    return root


def write_images(root, *patterns):
    """An image for each path, with pixels that follow from it. `cat/*3.png` stands for `cat/0.png` to `cat/2.png`."""
    for pattern in patterns:
        start, star, end = pattern.partition("*")
        for path in [f"{start}{index}{end[1:]}" for index in range(int(end[0]))] if star else [pattern]:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            generator = np.random.default_rng(zlib.crc32(path.encode(errors="surrogateescape")))
            Image.fromarray(generator.integers(256, size=(32, 32, 3), dtype=np.uint8)).save(root / path)
    return root


def load(folder, **options):
    return load_dataset(DataSpec(str(folder), **options))


def contents(dataset):
    """For each split, the number of images in each class that has any."""
    return {
        role: {dataset.class_names[label]: int(count) for label, count in enumerate(np.bincount(split.labels)) if count}
        for role, split in dataset.splits.items()
    }


def said(dataset):
    return " ".join(dataset.notes)


def circle_graph(angles=ANGLES, superclasses=SUPERCLASSES):
    """A graph that can be worked out by hand. Each class belongs to the nearest superclass."""

    def parent(angle):
        return min(superclasses, key=lambda name: abs(superclasses[name] - angle), default=None)

    classes = tuple(Node(name, name, parent(angle)) for name, angle in angles.items())
    radians = np.radians([*angles.values(), *superclasses.values()])
    embeddings = np.stack([np.cos(radians), np.sin(radians)], axis=1).round(6).tolist()
    return Graph(Descriptions(classes, tuple(Node(name, name) for name in superclasses)), tuple(embeddings), "by hand")


def write_graph(path, *arguments):
    save_graph(circle_graph(*arguments), path)
    return path
