"""Memory grows with images plus classes, not with their product."""

import tracemalloc

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

import skcl

CLASSES = 8_142


class LargestTensor(TorchFunctionMode):
    """`tracemalloc` sees NumPy's memory, but not torch's."""

    entries = 0

    def __torch_function__(self, function, types, arguments=(), options=None):
        if isinstance(result := function(*arguments, **options or {}), torch.Tensor):
            self.entries = max(self.entries, result.numel())
        return result


@pytest.mark.long
def test_lda_never_holds_a_number_for_every_image_and_class(tiny_backbone, tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(2, CLASSES, 8, 8, 3), dtype=np.uint8)
    data = skcl.Data(train=(pixels[0], np.arange(CLASSES)), test=(pixels[1], np.arange(CLASSES)))
    tracemalloc.start()
    try:
        with LargestTensor() as largest:
            [run] = skcl.train("lda", data, backbone=tiny_backbone, seeds=[0], out=tmp_path, progress=False)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(run.history) == 1
    assert CLASSES < largest.entries < CLASSES**2 / 4
    assert peak < 4 * CLASSES**2 / 2
