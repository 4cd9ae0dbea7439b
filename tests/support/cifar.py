"""A small archive in CIFAR-10's layout."""

import pickle

import numpy as np
from PIL import Image

from skcl.data.cifar import CIFAR
from tests.support.images import picture

NAMES = CIFAR["cifar10"].class_names


def small_cifar(per_class, seed):
    """Images [N, 32, 32, 3] and their labels, with the classes interleaved."""
    generator = np.random.default_rng(seed)
    labels = generator.permutation(np.repeat(np.arange(10), per_class)).tolist()
    return np.stack([picture(label, generator) for label in labels]), labels


TRAIN, TEST = small_cifar(10, 0), small_cifar(2, 1)


def write_batches(root):
    """The unpacked archive, as torchvision reads it."""
    folder = root / "cifar-10-batches-py"
    folder.mkdir(parents=True)
    parts = {f"data_batch_{n + 1}": [part[20 * n : 20 * n + 20] for part in TRAIN] for n in range(5)}
    for name, (images, labels) in (parts | {"test_batch": TEST}).items():
        rows = images.transpose(0, 3, 1, 2).reshape(len(images), -1)
        (folder / name).write_bytes(pickle.dumps({"data": rows, "labels": labels}))
    (folder / "batches.meta").write_bytes(pickle.dumps({"label_names": list(NAMES)}))
    return folder


def write_as_folder(root):
    """The same images as an image folder."""
    for split, (images, labels) in {"train": TRAIN, "test": TEST}.items():
        for index, (image, label) in enumerate(zip(images, labels, strict=True)):
            (root / split / NAMES[label]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(root / split / NAMES[label] / f"{index:03}.png")
    return root
