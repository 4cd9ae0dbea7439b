"""Compile the native step for an H100 that is not there: `python -m tests.support.fake_h100 FILE`.

Tensors have shapes and a device but no memory. Inductor and Triton do all of their work short of loading a kernel.
It changes torch for good, so run it through `saved_by`.
"""

import os
import sys
import tempfile
from types import SimpleNamespace

import torch
import triton
from torch._dynamo.utils import counters
from torch._inductor.compile_fx import compile_fx
from torch._inductor.runtime.triton_heuristics import CachingAutotuner
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend
from triton.backends.compiler import GPUTarget

from skcl.methods.base import Batch
from skcl.model.backbones import resnet32
from skcl.native.step import Objective, compiled_forward, inductor_options
from tests.support.parity import new_method, new_network

GPU = torch.device("cuda", 0)
H100 = SimpleNamespace(
    name="NVIDIA H100",
    gcnArchName="NVIDIA H100",
    major=9,
    minor=0,
    multi_processor_count=132,
    regs_per_multiprocessor=65536,
    max_threads_per_multi_processor=2048,
    warp_size=32,
    total_memory=80 << 30,
    L2_cache_size=50 << 20,
)


class Built(BaseException):
    """Ends the call before the first kernel would run."""


def pretend():
    """Gives the list into which each kernel's PTX and machine code go."""
    kernels, build = [], triton.compile

    def recording(*arguments, **options):
        kernel = build(*arguments, **options)
        kernels.append({part: kernel.asm[part] for part in ("ptx", "cubin")})
        return kernel

    triton.compile = recording
    triton.runtime.driver.set_active(SimpleNamespace(get_current_target=lambda: GPUTarget("cuda", 90, 32)))
    CachingAutotuner.precompile = lambda self, *arguments, **options: self._precompile_worker()
    torch.cuda.get_device_properties = lambda device=None: H100
    torch.cuda.current_device = lambda: 0
    torch._inductor.scheduler.has_triton = lambda: True
    # Autocast turns itself off where it finds no GPU.
    torch.cuda.amp.common.amp_definitely_not_available = lambda: False
    torch.cuda.is_bf16_supported = lambda *arguments, **options: True
    return kernels


def build_step():
    """With every term, at the real batch size. One block a stage has every kind of operation."""
    resnet32.BLOCKS_PER_STAGE = 1
    method, mode = new_method("skcl_adapt", smoothing=0.1), FakeTensorMode()
    objective = Objective(new_network(method), method, bf16=True)

    def fake(tensor):
        return FakeTensor(mode, tensor.detach().to("meta"), GPU).requires_grad_(tensor.requires_grad)

    for module in objective.modules():
        for tensors in (module._parameters, module._buffers):
            tensors.update({name: fake(tensor) for name, tensor in tensors.items() if tensor is not None})
    labels, images = torch.zeros(256, dtype=torch.long), torch.zeros(768, 3, 32, 32, dtype=torch.uint8)
    batch = Batch(*map(fake, (images, labels, torch.zeros(256, 100), labels)))

    def backend(graph, inputs):
        # Autograd asks the driver for the streams of torch's accelerator. With this it is no longer CUDA.
        _setup_privateuseone_for_python_backend("absent")
        compile_fx(graph, inputs, config_patches=inductor_options("cuda"))
        raise Built

    try:
        with mode, torch._functorch.config.patch(force_non_lazy_backward_lowering=True):
            compiled_forward("cuda", backend)(objective, batch)
    except Built:
        return {name: counters["inductor"][name] for name in ("cudagraph_skips", "cudagraph_partitions")}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TORCHINDUCTOR_CACHE_DIR=cache, TRITON_CACHE_DIR=cache)
        torch._inductor.config.compile_threads = 1
        torch._inductor.config.fx_graph_cache = torch._functorch.config.enable_autograd_cache = False
        kernels = pretend()
        torch.save({"counters": build_step(), "kernels": kernels}, sys.argv[1])
