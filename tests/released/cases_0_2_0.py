"""The commands whose runs release 0.2.0 stored, and how to make the archive of them.

From the root of this project, with its environment active:

    mkdir ../release && git archive 8ec00d7 | tar -x -C ../release
    PYTHONPATH=../release/overlay:../release OMP_NUM_THREADS=1 python tests/released/cases_0_2_0.py

Never make `0.2.0.tar.xz` again with later code: what it holds must be migrated. To keep it small, each large tensor of
a checkpoint is replaced by a repeating pattern of its own signs and mean size. The release itself then predicted with
those checkpoints and went on from them, and `expected.json` holds what it gave.
"""

import contextlib
import json
import os
import re
import shutil
import tarfile
import tempfile
import zlib
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from PIL import Image, ImageOps

import skcl

ARCHIVE = Path(__file__).with_name("0.2.0.tar.xz")
# Stands in the stored files for the folder in which they were made.
PLACEHOLDER = "/where/it/was"

TIMM, VIT = "--backbone models/timm", "--backbone models/vit"
SMALL = "--batch-size 16 --set precision=fp32"
FROZEN = f"--epochs 4 {SMALL}"
# At the recipe's own rate these tiny backbones collapse, and then give every image the same class.
FINETUNE = f"--recipe finetune --epochs 4 {SMALL} learning_rate=0.0005"
# The epochs after which each run was paused, and its command. A name that starts with `streamed` keeps images on disk.
PAUSED = {
    "frozen_fifth": (2, f"la --data flat {TIMM} {FROZEN}"),
    "frozen_val": (2, f"la --data split {VIT} {FROZEN}"),
    "frozen_share": (2, f"mixup --data flat --val-share 0.2 {TIMM} {FROZEN}"),
    "finetune_fifth": (2, f"la --data flat {TIMM} {FINETUNE}"),
    "finetune_val": (2, f"la --data split {VIT} {FINETUNE}"),
    "finetune_share": (2, f"ce --data split --val-share 0.2 {VIT} {FINETUNE}"),
    "streamed_fifth": (2, f"la --data flat {VIT} {FINETUNE}"),
    "streamed_val": (2, f"la --data split {TIMM} {FINETUNE}"),
    "streamed_frozen": (2, f"ce --data flat --val-share 0.2 {VIT} {FROZEN}"),
    "table": (2, f"la --data flat --train-list table.csv {TIMM} {FROZEN}"),
    "large": (1, f"la --data photos --recipe large {TIMM} --epochs 2 {SMALL}"),
    # These set nothing, so that they show whether a run keeps the defaults that it began with.
    "ce": (4, "ce --data split --imbalance 5 --epochs 5"),
    "focal": (1, "focal --data split --epochs 2"),
    "focal_tiny": (2, f"focal --data split --recipe classic {TIMM} --epochs 5"),
    "crt_first_stage": (2, f"crt --data split --recipe classic {VIT} --epochs 4"),
    "crt_second_stage": (6, f"crt --data split --recipe classic {TIMM} --epochs 4"),
    "proco": (1, "proco --data split --max-per-class 4 --epochs 2"),
    "proco_classic": (2, f"proco --data split --recipe classic {VIT} --epochs 4"),
    "own_method": (2, f"mine.py:Margin --data split {TIMM} {FROZEN} strength=0.5"),
    "own_bcl": (2, f"mine.py:Pulled --data split {TIMM} {FROZEN} ce_weight=1.5 temperature=0.2 pull=0.3"),
    "bcl_as_skcl": (2, f"bcl --data split --graph graph.json {TIMM} {FROZEN} graph_weight=1 member_sets=fine"),
}
# Each is stored with the seeds 0 and 1.
FINISHED = {
    "frozen_fifth_done": f"la --data flat {TIMM} {FROZEN}",
    "frozen_fifth_ce_done": f"ce --data flat {TIMM} {FROZEN}",
    "frozen_val_done": f"la --data split {TIMM} {FROZEN}",
    "finetune_fifth_done": f"la --data flat {TIMM} {FINETUNE}",
    "finetune_val_done": f"la --data split {VIT} {FINETUNE}",
    "finetune_val_ce_done": f"ce --data split {VIT} {FINETUNE}",
    "streamed_fifth_done": f"la --data flat {VIT} {FINETUNE}",
    "streamed_share_done": f"ce --data flat --val-share 0.2 {VIT} {FINETUNE}",
    "classic_ce_done": f"ce --data split --imbalance 5 --recipe classic {VIT} --epochs 4 --set precision=fp32",
    "classic_focal_done": f"focal --data split --imbalance 5 --recipe classic {VIT} --epochs 4 --set precision=fp32",
    "lda_done": f"lda --data split {TIMM}",
}
# Finished runs that are compared as they are, and again after each has got a third seed.
PAIRS = {
    "fifth": ("frozen_fifth_done", "frozen_fifth_ce_done"),
    "val": ("finetune_val_done", "finetune_val_ce_done"),
    "classic": ("classic_focal_done", "classic_ce_done"),
}
EXPORTS = {"timm": "finetune_fifth_done", "transformers": "finetune_val_done", "lda": "lda_done"}
INSPECTIONS = {
    "split": "inspect split --json",
    "cut": "inspect split --imbalance 5 --json",
    "table": "inspect flat --train-list table.csv --json",
}
LOGGED = ("epoch", "loss", "learning_rate", "top1", "balanced", "half_a", "half_b", "few", "validation")

_OWN_METHODS = """import torch
from torch.nn.functional import cross_entropy

import skcl


class Margin(skcl.Method):
    class Options(skcl.Options):
        strength: float = 1.0
        floor: float = 0.25

    def __init__(self, task):
        super().__init__(task)
        self.margin = torch.nn.Parameter(torch.zeros(len(task.class_counts)))

    def loss(self, outputs, batch):
        margins = self.options.strength * self.margin - self.options.floor * batch.target
        return cross_entropy(outputs.logits + margins, batch.labels)


class Pulled(skcl.BCL):
    class Options(skcl.Options):
        pull: float = 0.1

    def loss(self, outputs, batch):
        cosines = outputs.embeddings[:, 0] @ outputs.prototypes.T
        pull = cross_entropy(cosines / self.settings.temperature, batch.labels)
        return super().loss(outputs, batch) + self.options.pull * self.settings.ce_weight * pull
"""


def train(run, name, *options):
    """Give the command of the case `name` to `run`, which takes the words that follow `skcl`."""
    command = FINISHED[name] if name in FINISHED else PAUSED[name][1]
    with mock.patch.dict(os.environ, {"SKCL_IMAGE_MEMORY": "0"} if name.startswith("streamed") else {}):
        return run("train", *command.split(), "--device", "cpu", "--out", f"runs/{name}", *options)


def comparison(pair, metric):
    sides = [folder(name).parent.name for name in PAIRS[pair]]
    return ["compare", *sides, *(f"runs/{name}" for name in PAIRS[pair]), "--metric", metric, "--json"]


def folder(name, seed=0):
    """The case's one run of that seed. A command that began another run beside it fails here."""
    (found,) = Path("runs", name).glob(f"*/*/*/seed{seed}")
    return found


def history(run):
    rows = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    return {key: [row.get(key) for row in rows] for key in (*LOGGED, "seconds") if key in rows[0]}


def weights(run):
    """The network's and the method's tensors of real numbers, flattened, by name."""
    checkpoint = torch.load(run / "checkpoint.pt", weights_only=True)
    return {
        f"{part}.{name}": tensor.double().flatten().numpy()
        for part in ("state_dict", "method")
        for name, tensor in checkpoint[part].items()
        if tensor.is_floating_point()
    }


def digests(before, after):
    """Digests of the weights after resuming, and of how far training moved them.

    The second shows a lost momentum or another weight decay, which hardly change the weights themselves. It leaves
    out the batch statistics, whose movement would hide the rest.
    """
    moved = {name: after[name] - before[name] for name in before if ".running_" not in name}
    return {"weights": _digest({name: after[name] for name in before}), "moved": _digest(moved)}


def _digest(tensors):
    """The products with three fixed vectors of noise, and then the length."""
    products = sum(np.random.RandomState(zlib.crc32(name.encode())).randn(3, len(x)) @ x for name, x in tensors.items())
    return [*products.tolist(), float(sum(x @ x for x in tensors.values()) ** 0.5)]


def loaded_scores(path):
    """What `skcl.load` makes of the images in `new/`: the class names, and logits [N, C]."""
    model, images = skcl.load(path), []
    for file in sorted(Path("new").iterdir()):
        with Image.open(file) as image:
            images.append(model.preprocess(image))
    with torch.no_grad():
        return {"class_names": list(model.class_names), "logits": model(torch.stack(images)).tolist()}


def _picture(label, generator, size):
    """Patches around the class's colour, so that a crop or another filter changes it and the classes overlap."""
    colour = np.random.default_rng(label).integers(60, 196, 3) + generator.integers(-35, 35, 3)
    patches = (colour + generator.integers(-50, 50, (4, 5, 3))).clip(0, 255).astype(np.uint8)
    return Image.fromarray(patches).resize(size, Image.Resampling.NEAREST)


def _write_images():
    from tests.support.images import ANGLES

    generator = np.random.default_rng(0)
    small, large = [(30, 20), (20, 28), (24, 24)], [(120, 80), (72, 112)]
    for root, counts, sizes, suffix in (
        ("flat", (15, 11, 8, 6, 3, 2), small, "png"),
        ("split/train", (10, 7, 5, 4, 3, 3), small, "png"),
        ("split/val", (3,) * 6, small, "png"),
        ("split/test", (4,) * 6, small, "png"),
        ("photos/train", (5, 4, 3, 2), large, "jpg"),
        ("photos/test", (2,) * 4, large, "jpg"),
    ):
        for label, (name, count) in enumerate(zip(ANGLES, counts, strict=False)):
            Path(root, name).mkdir(parents=True)
            for index in range(count):
                _picture(label, generator, sizes[index % len(sizes)]).save(f"{root}/{name}/{index:02}.{suffix}")
    # Every elk has a mirrored twin and every fox an exact one, so the release's fifth parts a pair of each.
    for file in sorted(Path("flat/elk").iterdir()):
        ImageOps.mirror(Image.open(file)).save(file.with_stem(f"{file.stem}_mirrored"))
    for file in [*sorted(Path("flat/fox").iterdir()), Path("flat/ant/00.png")]:
        shutil.copy(file, file.with_stem(f"{file.stem}_copy"))
    rows = [
        f"{file.parent.name}/{file.name},{file.parent.name},{('train', 'test', 'train', 'val')[index % 4]}\n"
        for index, file in enumerate(sorted(Path("flat").glob("[a-d]*/??.png")))
    ]
    Path("table.csv").write_text("path,label,split\n" + "".join(rows))
    Path("new").mkdir()
    for label, size in enumerate([*small, *large, (11, 14)]):
        _picture(label, generator, size).save(f"new/{label}.{'jpg' if size in large else 'png'}")


def _coarsen(file):
    checkpoint = torch.load(file, weights_only=True)
    momenta = [slot["momentum_buffer"] for slot in checkpoint["optimizer"]["state"].values()]
    for tensor in [*checkpoint["state_dict"].values(), *momenta]:
        if tensor.numel() > 2000:
            # A prime period, so that no two rows are alike.
            signs = np.resize(tensor.flatten()[:1009].sign().numpy(), tensor.shape)
            tensor.copy_(torch.from_numpy(signs) * tensor.abs().mean())
    torch.save(checkpoint, file)


def _store(run):
    from tests.support.backbones import timm_folder, transformers_folder
    from tests.support.images import write_graph

    _write_images()
    timm_folder(Path("models/timm"))
    transformers_folder(Path("models/vit"))
    write_graph(Path("graph.json"))
    Path("mine.py").write_text(_OWN_METHODS)
    for name, (epochs, _) in PAUSED.items():
        train(run, name, "--seeds", 0, "--stop-after", epochs)
        _coarsen(folder(name) / "checkpoint.pt")
    for name in FINISHED:
        train(run, name, "--seeds", 0, 1)
    for name in ("frozen_val_done", "finetune_val_done"):
        validation = history(folder(name))["validation"]
        assert max(validation) > validation[-1], f"The best epoch of {name} must not be its last: {validation}"
    for name, case in EXPORTS.items():
        run("export", folder(case), "--out", f"exports/{name}")
    for leftover in list(Path("runs").rglob("tensorboard")):
        shutil.rmtree(leftover)
    for leftover in list(Path("runs").rglob(".lock")):
        leftover.unlink()


def _answers(run):
    """What the release gives for the stored files. It trains on, so `runs/` is no longer as it was stored."""
    from skcl.cli import COMMANDS
    from skcl.methods.variants import VARIANTS

    models = {name: folder(name) for name in PAUSED | FINISHED} | {name: f"exports/{name}" for name in EXPORTS}
    expected = {
        "options": {name: sorted(set(re.findall(r"--[a-z][a-z-]+", run(name, "--help")))) for name in COMMANDS},
        "variants": sorted({row.name for row in VARIANTS}),
        "inspect": {name: json.loads(run(*command.split())) for name, command in INSPECTIONS.items()},
        "compare": {
            pair: {metric: json.loads(run(*comparison(pair, metric))) for metric in ("last10", "best")}
            for pair in PAIRS
        },
        "predict": {name: run("predict", path, "new", "--device", "cpu") for name, path in models.items()},
        "load": {name: loaded_scores(path) for name, path in models.items()},
        "resumed": {},
        "third_seed": {},
    }
    for name in PAUSED:
        before = weights(folder(name))
        train(run, name, "--seeds", 0)
        expected["resumed"][name] = history(folder(name)) | digests(before, weights(folder(name)))
    for name in (name for pair in PAIRS.values() for name in pair):
        train(run, name, "--seeds", 2)
        expected["third_seed"][name] = history(folder(name, 2))
    return expected


def _without_owner(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def _make():
    from tests.released.cases import _skcl

    def run(*arguments):
        return _skcl([str(argument) for argument in arguments])

    _store(run)
    shutil.copytree(".", "../stored", ignore=shutil.ignore_patterns("__pycache__", "README.md"))
    Path("../stored/expected.json").write_text(json.dumps(_answers(run)))
    for file in Path("../stored").rglob("*.json"):
        file.write_text(file.read_text().replace(str(Path.cwd()), PLACEHOLDER))
    with tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
        for path in sorted(Path("../stored").iterdir()):
            archive.add(path, path.name, filter=_without_owner)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SKCL_CACHE"] = f"{scratch}/cache"
        Path(scratch, "work").mkdir()
        with contextlib.chdir(f"{scratch}/work"):
            _make()
