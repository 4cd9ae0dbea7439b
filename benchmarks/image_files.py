"""A dataset's images as the files of an image folder, with no pixel changed."""

import io

from PIL import Image


def image_files(splits, class_names):
    """Each file's path and content. Lossless WebP is a fifth smaller than PNG on CIFAR."""
    for role, split in splits.items():
        for index, (pixels, label) in enumerate(zip(split.images, split.labels, strict=True)):
            Image.fromarray(pixels).save(file := io.BytesIO(), "WEBP", lossless=True, method=1, quality=0)
            yield f"{role}/{class_names[label]}/{index:07}.webp", file.getvalue()
