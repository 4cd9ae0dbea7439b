"""Real photographs, from the two that scikit-learn ships."""

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images


def photos(count=48, size=32):
    """uint8 [count, size, size, 3]: views of many scales, then a flat and a two-tone image as edge cases."""
    generator = np.random.default_rng(0)
    sources = [Image.fromarray(image) for image in load_sample_images().images]
    images = []
    for index in range(count - 2):
        side = int(generator.integers(size, 400))
        left, top = (int(generator.integers(limit - side)) for limit in (640, 427))
        images.append(np.asarray(sources[index % 2].resize((size, size), box=(left, top, left + side, top + side))))
    flat = np.full((size, size, 3), 77, np.uint8)
    return np.stack([*images, flat, flat + 100 * np.eye(size, dtype=np.uint8)[..., None]])
