"""One training step from given weights on a given batch, by either engine.

`python -m tests.support.parity` stores a few of upstream's numbers in tests/native/upstream_steps.json.
"""

import json
import runpy
import shlex
import subprocess
import sys
import tempfile
import zlib
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

from skcl.data.longtail import long_tail_counts
from skcl.graph.storage import shipped_graph
from skcl.model.network import DEVIATION, MEAN
from skcl.model.weights import from_upstream
from skcl.native.batches import Batch
from skcl.native.objective import Objective
from skcl.official.cpu import redirect_cuda_to_cpu
from skcl.recipes import VARIANTS, recipe_settings
from skcl.training.guide import GraphGuide
from skcl.training.networks import new_coarse_head, new_network
from tests.support import ROOT, UPSTREAM

FIXTURES = ROOT / "tests/native/upstream_steps.json"
OFFICIAL = {row.name: row for row in VARIANTS if "official" in row.engines}
PATHS = ("plain", "mixed", "corrected")
CASES = [(variant, path) for variant in OFFICIAL for path in PATHS]
GRAPH, COUNTS = shipped_graph("cifar100"), long_tail_counts(np.full(100, 500), 100)

# Drawn by NumPy's legacy generator, whose streams never change. Views 0 to 2 are the batch's; 3 is the foreground.
_random = np.random.RandomState(0)
VIEWS = torch.from_numpy(
    _random.randint(0, 200, (4, 6, 3, 4, 4)).repeat(8, 3).repeat(8, 4) + _random.randint(0, 56, (4, 6, 3, 32, 32))
).byte()
LABELS, PASTED_LABELS = torch.tensor([0, 0, 0, 17, 55, 99]), torch.tensor([98, 0, 41, 55, 72, 3])
TOP, LEFT, BOTTOM, RIGHT = np.array([5, 12, 22, 32])


def noise(name, shape):
    return torch.from_numpy(np.random.RandomState(zlib.crc32(name.encode())).standard_normal(tuple(shape)))


def set_weights(parameters):
    with torch.no_grad():
        for name, parameter in parameters.items():
            scale = (2 / parameter[0].numel()) ** 0.5 if parameter.ndim > 1 else 0.1
            parameter.copy_(scale * noise(name, parameter.shape) + name.endswith("norm.weight"))


@contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def settings_and_guide(variant, dtype, device):
    settings = recipe_settings("official", "cifar100", 100, 100).changed(OFFICIAL[variant].changes)
    guide = GraphGuide(GRAPH, COUNTS, settings).to(device, dtype) if settings.needs_graph else None
    if settings.adaptive:
        guide.means.copy_(noise("means", guide.means.shape))
        assert guide.refresh(20)["edges_changed"] > 0
    return settings, guide


def outcome(loss, parameters, guide):
    tensors = {name: parameter.grad for name, parameter in parameters.items() if parameter.grad is not None}
    return {
        "loss": loss.item(),
        "tensors": tensors | ({"means": guide.means} if guide and guide.settings.adaptive else {}),
    }


def native_step(variant, path, dtype, device="cpu", forward=Objective.forward, bf16=False):
    with default_dtype(dtype):
        settings, guide = settings_and_guide(variant, dtype, device)
        network = new_network(settings, 100, GRAPH, seed=0)
        set_weights(parameters := dict(network.named_parameters()))
        views, share = VIEWS.clone(), 0.0
        if path != "plain":
            views[0, ..., TOP:BOTTOM, LEFT:RIGHT] = views[3, ..., TOP:BOTTOM, LEFT:RIGHT]
            share = (BOTTOM - TOP) * (RIGHT - LEFT) / 32**2
        flags = torch.tensor([share, path == "corrected"], dtype=torch.float32)
        batch = Batch(*(part.to(device) for part in (views[:3].flatten(0, 1), LABELS, PASTED_LABELS, *flags)))
        loss = forward(Objective(network, guide, COUNTS, settings, bf16).to(device, dtype), batch).loss
        loss.backward()
        return outcome(loss, parameters, guide)


def _upstream_step(main, variant, path, dtype, device):
    """Upstream's own `train`, with its script's arguments, on a loader of one batch."""
    script = (UPSTREAM / "run_files/cifar100_imb100.sh").read_text().replace("\\\n", " ")
    args = main["parser"].parse_args(shlex.split(script)[2:-1])
    settings, guide = settings_and_guide(variant, dtype, device)
    args.skcl = SimpleNamespace(settings=settings, guide=guide, record_step=lambda loss, size: None)
    args.cls_num, args.cutmix_prob = 100, float(path != "plain")
    model = main["BCLModel_32"](100, "resnet32", use_norm=args.use_norm, feat_dim=args.feat_dim)
    if settings.coarse_head:
        model.coarse_head = new_coarse_head(settings, GRAPH, 0)
    set_weights(parameters := from_upstream(dict(model.named_parameters())))
    views = list(main["transforms"].Normalize(MEAN, DEVIATION)(VIEWS.to(dtype) / 255))
    counts = COUNTS.tolist()
    criteria = [main[name](counts, args.tau) for name in ("LogitAdjust", "cutmix_cross_entropy")]
    *_, loss = main["train"](
        [(views[:3], [views[3]] * 3, LABELS, PASTED_LABELS)],
        model.to(device),
        *criteria,
        main["BalSCL"](counts, args.temp),
        torch.optim.SGD(model.parameters(), 0),
        args.l_d_warm + (path == "corrected"),
        args,
        None,
        counts,
    )
    return outcome(loss, parameters, guide)


def _save_upstream_steps(file, device):
    if device == "cpu":
        redirect_cuda_to_cpu()
    sys.path.insert(0, str(UPSTREAM))
    main = runpy.run_path(str(UPSTREAM / "main.py"))
    # The two draws that decide a mixed batch.
    main["train"].__globals__["rand_bbox"] = lambda size, lam: (TOP, LEFT, BOTTOM, RIGHT)
    torch.randperm = torch.arange
    steps = {}
    for dtype in (torch.float32, torch.float64):
        with default_dtype(dtype):
            steps |= {(*case, str(dtype)): _upstream_step(main, *case, dtype, device) for case in CASES}
    torch.save(steps, file)


def upstream_steps(device="cpu"):
    """Every case in both precisions. In a process of its own, because the CPU adapter changes torch."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "steps.pt"
        subprocess.run(
            [sys.executable, "-B", "-m", "tests.support.parity", file, device],
            cwd=ROOT,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        return torch.load(file)


def digest(step):
    """The loss, and for each part of the network the length of its gradient and its product with fixed noise."""
    parts = {}
    for name, tensor in step["tensors"].items():
        squares, product = parts.get(name.split(".")[0], (0, 0))
        parts[name.split(".")[0]] = (
            squares + tensor.square().sum().item(),
            product + (tensor.cpu() * noise(name + "?", tensor.shape)).sum().item(),
        )
    return {"loss": step["loss"]} | {part: [squares**0.5, product] for part, (squares, product) in parts.items()}


if __name__ == "__main__":
    if sys.argv[1:]:
        _save_upstream_steps(*sys.argv[1:])
    else:
        steps = upstream_steps()
        rows = (f'"{" ".join(case)}": {json.dumps(digest(steps[*case, "torch.float64"]))}' for case in CASES)
        FIXTURES.write_text("{\n" + ",\n".join(rows) + "\n}\n")
