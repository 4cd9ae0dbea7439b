import importlib.util

import pytest
import torch

from tests.support.parity import saved_by


@pytest.mark.long
@pytest.mark.skipif(
    not (torch.version.cuda and importlib.util.find_spec("triton")), reason="needs a CUDA build of torch"
)
def test_the_steps_triton_kernels_build_for_an_h100(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    built = saved_by("tests.support.fake_h100")
    assert built["graphs"] == 2 * [{"devices": ["cuda"], "cuda graph": True}]
    assert built["counters"] == {"cudagraph_skips": 0, "cudagraph_partitions": 0}
    assert all(".target sm_90" in kernel["ptx"] and kernel["cubin"] for kernel in built["kernels"])
    assert any("bf16" in kernel["ptx"] for kernel in built["kernels"])
    # Atomic sums would round differently from run to run.
    assert not any("atom." in kernel["ptx"] for kernel in built["kernels"])
