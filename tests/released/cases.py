"""The commands whose runs release 0.1.0 stored, and how to make the archive of them.

In a clone of this project at commit a52af95, after its `setup_upstream.sh`, with its environment active:

    python PATH/TO/tests/released/cases.py

Never make `0.1.0.tar.xz` again with later code: what it holds must be migrated. A checkpoint is 5 MB of noise, so
each large tensor in it keeps only its signs and mean size. The release itself then predicted with those checkpoints
and went on from them, and `expected.json` holds what it gave.
"""

import contextlib
import io
import json
import re
import shutil
import tarfile
import tempfile
import zlib
from pathlib import Path

import numpy as np
import torch

from skcl.cli import COMMANDS, main

ARCHIVE = Path(__file__).with_name("0.1.0.tar.xz")
# With a larger rate, two steps would magnify one rounding into a difference that could hide a fault.
SHARED = "--data data --graph graph.json --batch-size 8 --device cpu --set learning_rate=2e-5 correction_share=0"
ADAPTIVE = "--set adaptive_start=1 adaptive_every=1"
# Each is stored after the first of its epochs.
PAUSED = {
    "bcl": "train bcl --epochs 2",
    "adaptive": f"train adapt --epochs 2 {ADAPTIVE} cutmix_probability=0.5 smoothing=0.1",
    "extra": "train concutmix_linear --epochs 2 --extra-loss idea.py:pull",
    "official": f"official skcl_adapt 2 --extra-loss idea.py:pull {ADAPTIVE} workers=1",
}
FINISHED = {"native_done": "train skcl_full05 --epochs 1", "official_done": "official skcl_full05 1 --set workers=1"}
STUDY = "sweep study.toml --device cpu --out runs"
FILES = {
    "idea.py": "def pull(features, prototypes, logits, labels):\n"
    "    return -(features[:, 0] * prototypes[labels]).sum()\n",
    "study.toml": 'format = 1\nvariants = ["bcl", "skcl"]\nepochs = 2\nseeds = [5]\ndata = "data"\n'
    'graph = "graph.json"\n[set]\nbatch_size = 8\n[grid]\nlearning_rate = [2e-5]\n',
}
ANSWERS = {
    "compare": "compare native_done@1 official_done@1 runs --engine native/official --json",
    "paper": "compare skcl_full05@300 concutmix@300 --paper --recipe official --metric best --json",
    "redundancy": "redundancy runs/data/native-official/native_done@1/seed0 --graph graph.json --json",
}


def training(name):
    return f"{(PAUSED | FINISHED)[name]} {SHARED} --seeds 0 --out runs --name {name}".split()


def folder(name):
    (found,) = Path("runs").glob(f"*/*/{name}@*/seed0")
    return found


def state(run):
    """The losses, and the product of each part of the checkpoint with fixed noise, beside that part's length."""
    checkpoint = torch.load(run / "checkpoint.pt", weights_only=True)
    # Format 3 holds the native engine's by name, in the same order.
    slots = checkpoint["optimizer"].get("state") or dict(enumerate(checkpoint["optimizer"].values()))
    momenta = {f"{index}": slot["momentum_buffer"] for index, slot in slots.items()}
    parts = {"weights": checkpoint["state_dict"], "momenta": momenta, "graph": checkpoint.get("graph", {})}
    # Format 2 keeps the coarse head and the graph with the method.
    for name, tensor in checkpoint.get("method", {}).items():
        parts["graph" if name.startswith("graph.") else "weights"][name.removeprefix("graph.")] = tensor
    found = {"loss": [json.loads(line)["loss"] for line in (run / "metrics.jsonl").read_text().splitlines()]}
    for part, tensors in parts.items():
        values = [(name, tensor.double().flatten().numpy()) for name, tensor in tensors.items()]
        product = sum(np.random.RandomState(zlib.crc32(name.encode())).randn(len(x)) @ x for name, x in values)
        found[part] = [float(product), float(sum(x @ x for _, x in values) ** 0.5)]
    return found


def _skcl(arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        try:
            main(arguments.split() if isinstance(arguments, str) else arguments)
        except SystemExit as stop:
            assert not stop.code, arguments
    return out.getvalue()


def _coarsen(file):
    checkpoint = torch.load(file, weights_only=True)
    momenta = [slot["momentum_buffer"] for slot in checkpoint["optimizer"]["state"].values()]
    for tensor in [*checkpoint["state_dict"].values(), *momenta]:
        if tensor.numel() > 1000:
            tensor.copy_(tensor.sign() * tensor.abs().mean())
    torch.save(checkpoint, file)


def _interface():
    from skcl.recipes import VARIANTS
    from skcl.training.experiment import Request, prepare

    def resolved(row):
        request = Request("native", row.name, 1, row.recipe, "data", graph="graph.json")
        return vars(prepare(request).settings)

    return {
        "options": {name: sorted(set(re.findall(r"--[a-z][a-z-]+", _skcl([name, "--help"])))) for name in COMMANDS},
        "variants": {f"{row.recipe} {row.name}": resolved(row) for row in VARIANTS},
    }


def _make():
    from tests.support.images import write_folder, write_graph

    write_folder(Path("data"))
    write_graph(Path("graph.json"))
    for name, text in FILES.items():
        Path(name).write_text(text)
    for name in PAUSED | FINISHED:
        _skcl([*training(name), "--stop-after", "1"])
    _skcl(f"{STUDY} --stop-after 1")
    _skcl("train bcl --epochs 2 --seeds 5 --data data --batch-size 8 --set learning_rate=2e-5")
    for pattern in ("tensorboard", "reports"):
        for leftover in list(Path("runs").rglob(pattern)):
            shutil.rmtree(leftover)
    for leftover in [*Path("runs").rglob("*.log"), *Path("runs").rglob(".lock")]:
        leftover.unlink()
    for config in Path("runs").rglob("config.json"):
        config.write_text(config.read_text().replace(str(Path.cwd()), "/where/it/was"))
        _coarsen(config.with_name("checkpoint.pt"))

    expected = _interface() | {name: json.loads(_skcl(command)) for name, command in ANSWERS.items()}
    expected["predict"] = {name: _skcl(f"predict {folder(name)} data/test --device cpu") for name in PAUSED | FINISHED}
    shutil.copytree("runs", "stored")
    for name in PAUSED:
        _skcl(training(name))
    _skcl(STUDY)
    expected["resumed"] = {name: state(folder(name)) for name in PAUSED}
    expected["study"] = {run.parent.name: state(run) for run in Path("runs").glob("*/*/*/seed5")}
    shutil.rmtree("runs")
    for name in PAUSED:
        _skcl(training(name))
    expected["unbroken"] = {name: state(folder(name)) for name in PAUSED}
    Path("expected.json").write_text(json.dumps(expected))

    def anonymous(entry):
        return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for name in ("data", "graph.json", "expected.json", *FILES):
            archive.add(name, filter=anonymous)
        archive.add("stored", "runs", filter=anonymous)


if __name__ == "__main__":
    import sys

    sys.path.insert(0, str(Path.cwd()))
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        _make()
