"""Compile the native step for an H100 that is not there: `python -m tests.support.fake_h100 FILE`.

Autograd needs a real device, so the step is traced on the CPU and its two graphs are then moved to the GPU, as shapes
without memory. Inductor and Triton do all of their work short of loading a kernel.
It changes torch for good, so run it through `saved_by`.
"""

import os
import sys
import tempfile
from contextlib import suppress
from types import SimpleNamespace

import torch
import triton
from torch._dynamo.device_interface import CudaInterface
from torch._dynamo.utils import counters
from torch._guards import detect_fake_mode
from torch._inductor import scheduler
from torch._inductor.compile_fx import compile_fx, compile_fx_inner
from torch._inductor.runtime import triton_helpers
from torch._inductor.runtime.triton_heuristics import CachingAutotuner
from torch.fx.node import map_aggregate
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
graphs, kernels = [], []


class Built(BaseException):
    """Ends the call before the first kernel would run."""


def pretend():
    build = triton.compile

    def recording(*arguments, **options):
        kernel = build(*arguments, **options)
        kernels.append({part: kernel.asm[part] for part in ("ptx", "cubin")})
        return kernel

    def build_one(kernel, *arguments, **options):
        # The other configurations differ only in their block sizes.
        kernel.configs = kernel.configs[:1]
        kernel._precompile_worker()

    triton.compile = recording
    triton.runtime.driver.set_active(SimpleNamespace(get_current_target=lambda: GPUTarget("cuda", 90, 32)))
    CachingAutotuner.precompile = build_one
    torch.cuda.get_device_properties = lambda device=None: H100
    CudaInterface.get_device_properties = staticmethod(torch.cuda.get_device_properties)
    torch.cuda.current_device = lambda: 0
    triton_helpers.set_driver_to_gpu = lambda: None
    CudaInterface.is_bf16_supported = staticmethod(lambda including_emulation=False: True)
    scheduler.has_triton = lambda: True


def compile_for_gpu(graph, inputs, **options):
    """Inductor's work on a forward or a backward graph, with every tensor moved to the GPU."""

    def moved(value):
        return GPU if isinstance(value, torch.device) else value

    for node in graph.graph.nodes:
        node.args, node.kwargs = map_aggregate((node.args, node.kwargs), moved)
    graph.recompile()
    with detect_fake_mode(inputs):
        inputs = [torch.empty_strided(one.shape, one.stride(), dtype=one.dtype, device=GPU) for one in inputs]
    built = compile_fx_inner(graph, inputs, **options)
    graphs.append({"devices": sorted(built.device_types), "cuda graph": bool(options["cudagraphs"])})
    return built


def build_step():
    """With every term, at the real batch size. One block a stage has every kind of operation."""
    resnet32.BLOCKS_PER_STAGE = 1
    method = new_method("skcl_adapt", smoothing=0.1)
    labels, images = torch.zeros(256, dtype=torch.long), torch.zeros(768, 3, 32, 32, dtype=torch.uint8)

    def backend(graph, inputs):
        compile_fx(graph, inputs, inner_compile=compile_for_gpu, config_patches=inductor_options("cuda"))
        raise Built

    with suppress(Built), torch._functorch.config.patch(force_non_lazy_backward_lowering=True):
        objective = Objective(new_network(method), method, bf16=True)
        compiled_forward("cuda", backend)(objective, Batch(images, labels, torch.zeros(256, 100), labels))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        for variable in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
            os.environ.setdefault(variable, cache)
        torch._inductor.config.compile_threads = 1
        torch._inductor.config.fx_graph_cache = torch._functorch.config.enable_autograd_cache = False
        pretend()
        build_step()
    faults = {name: counters["inductor"][name] for name in ("cudagraph_skips", "cudagraph_partitions")}
    torch.save({"graphs": graphs, "kernels": kernels, "counters": faults}, sys.argv[1])
