"""A dataset's images as the files of an image folder, with no pixel changed."""

import io

from PIL import Image


def image_files(splits, class_names):
    """Each file's path and content. Lossless WebP is a fifth smaller than PNG on CIFAR."""
    for role, split in splits.items():
        for path, pixels in zip(_paths(role, split, class_names), split.images, strict=True):
            Image.fromarray(pixels).save(file := io.BytesIO(), "WEBP", lossless=True, method=1, quality=0)
            yield path, file.getvalue()


def _paths(role, split, class_names):
    """Their own, endings included, if they are laid out so already: a comparison matches images by name."""
    folders = [f"{role}/{class_names[label]}" for label in split.labels]
    if split.names is not None and [name.rpartition("/")[0] for name in split.names] == folders:
        return split.names.tolist()
    return [f"{folder}/{index:07}.webp" for index, folder in enumerate(folders)]
