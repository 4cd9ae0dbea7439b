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
from skcl.losses.labels import one_hot
from skcl.methods.base import Batch, class_count_tensor
from skcl.methods.paper import PaperVariant
from skcl.methods.variants import VARIANTS
from skcl.model.backbones.resnet32 import RESNET32, ResNet32
from skcl.model.network import Network
from skcl.model.upstream_weights import from_upstream
from skcl.native.learner import Learner
from skcl.native.modes import Mode
from skcl.native.process_group import ProcessGroup
from skcl.official.cpu import redirect_cuda_to_cpu
from skcl.recipes import recipe_values
from tests.support import ROOT, UPSTREAM
from tests.support.methods import task_of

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


def new_method(variant, **changes):
    """On CIFAR-100-LT, for 200 epochs. An adaptive graph has already moved."""
    values = {**recipe_values("official", "cifar100", 100), **OFFICIAL[variant].changes, **changes}
    graph = None if variant == "concutmix" else GRAPH
    task = task_of(
        PaperVariant, class_count_tensor(COUNTS), GRAPH.class_names, RESNET32.feature_dim, 200, graph, values
    )
    method = PaperVariant(task).to(torch.get_default_dtype())
    if task.options.adaptive:
        method.graph.means.copy_(noise("means", method.graph.means.shape))
        assert method.graph.refresh(20)["edges_changed"] > 0
    return method


def new_network(method, seed=0):
    return Network(ResNet32, RESNET32, 100, method.settings, method.heads, seed)


def outcome(loss, parameters, method):
    tensors = {name: parameter.grad for name, parameter in parameters.items() if parameter.grad is not None}
    return {
        "loss": loss.item(),
        "tensors": tensors | ({"means": method.graph.means} if method.settings.adaptive else {}),
    }


def native_learner(variant, device="cpu"):
    """With its parameters by name."""
    method = new_method(variant)
    network = new_network(method)
    set_weights(parameters := dict(network.named_parameters()) | dict(method.named_parameters()))
    return Learner(network, method, torch.device(device), Mode(bf16=False, compiled=False), ProcessGroup()), parameters


def native_learn(learner, path, rate):
    method, device = learner.method, learner.device
    learner.begin_epoch(method.task.epochs // 2 + (path == "corrected"), rate)
    method.boxes = np.array([[TOP, LEFT, BOTTOM, RIGHT]])
    views, labels = VIEWS.to(device, copy=True), LABELS.to(device)
    partners = () if path == "plain" else (views[3], PASTED_LABELS.to(device))
    target = one_hot(labels, 100, torch.get_default_dtype())
    return learner.step(Batch(views[:3].flatten(0, 1), labels, target, labels, 0, *partners))


def native_step(variant, path, dtype, device="cpu"):
    with default_dtype(dtype):
        learner, parameters = native_learner(variant, device)
        return outcome(native_learn(learner, path, rate=0), parameters, learner.method)


def load_upstream(device):
    """The globals of the patched main.py. Only for a process of its own, because the CPU adapter changes torch."""
    if device == "cpu":
        redirect_cuda_to_cpu()
    sys.path.insert(0, str(UPSTREAM))
    return runpy.run_path(str(UPSTREAM / "main.py"))["train"].__globals__


def script_arguments():
    return shlex.split((UPSTREAM / "run_files/cifar100_imb100.sh").read_text().replace("\\\n", " "))[2:-1]


def fix_the_mix(main):
    """The two draws that decide a mixed batch."""
    main["rand_bbox"] = lambda size, lam: (TOP, LEFT, BOTTOM, RIGHT)
    torch.randperm = torch.arange


def session_of(method):
    """As much of `args.skcl` as upstream's training function reaches."""
    return SimpleNamespace(
        settings=method.settings, guide=getattr(method, "graph", None), record_step=lambda loss, size: None
    )


def upstream_learn(main, args, model, criteria, optimizer, path):
    """Upstream's own `train`, on a loader of one batch."""
    args.cls_num, args.cutmix_prob = 100, float(path != "plain")
    normalise = main["transforms"].Normalize(RESNET32.mean, RESNET32.deviation)
    views = list(normalise(VIEWS.to(torch.get_default_dtype()) / 255))
    loader, epoch = [(views[:3], [views[3]] * 3, LABELS, PASTED_LABELS)], args.l_d_warm + (path == "corrected")
    return main["train"](loader, model, *criteria, optimizer, epoch, args, None, COUNTS.tolist())[-1]


def _upstream_step(main, variant, path, device):
    args, method, counts = (
        main["parser"].parse_args(script_arguments()),
        new_method(variant).to(device),
        COUNTS.tolist(),
    )
    args.skcl = session_of(method)
    model = main["BCLModel_32"](100, "resnet32", use_norm=args.use_norm, feat_dim=args.feat_dim)
    if method.settings.coarse_head:
        model.coarse_head = method.coarse_head
    set_weights(parameters := from_upstream(dict(model.to(device).named_parameters())))
    criteria = [main[name](counts, args.tau) for name in ("LogitAdjust", "cutmix_cross_entropy")]
    criteria.append(main["BalSCL"](counts, args.temp))
    loss = upstream_learn(main, args, model, criteria, torch.optim.SGD(model.parameters(), 0), path)
    return outcome(loss, parameters, method)


def _save_upstream_steps(file, device):
    fix_the_mix(main := load_upstream(device))
    steps = {}
    for dtype in (torch.float32, torch.float64):
        with default_dtype(dtype):
            steps |= {(*case, str(dtype)): _upstream_step(main, *case, device) for case in CASES}
    torch.save(steps, file)


def saved_by(module, *arguments):
    """What `python -m MODULE FILE ARGUMENTS` saves in FILE."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "saved.pt"
        command = [sys.executable, "-B", "-m", module, file, *arguments]
        subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
        return torch.load(file)


def upstream_steps(device="cpu"):
    """Every case in both precisions."""
    return saved_by("tests.support.parity", device)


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
