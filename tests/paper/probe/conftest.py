"""A probe that takes seconds: a tiny backbone of random weights, and made-up images."""

import json

import numpy as np
import pytest
import timm
import torch
from matplotlib.figure import Figure
from PIL import Image
from safetensors.torch import save_file

from skcl.graph.storage import save_graph
from tests.support.executors import InThisProcess
from tests.support.simulated_probes import World


@pytest.fixture
def quickly(monkeypatch):
    """The figures that were built. Saving them, and starting workers, take most of a small probe's time."""
    figures = {}
    monkeypatch.setattr("skcl.api.sweep.LocalExecutor", InThisProcess)
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.setdefault(figure))
    return figures


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    """One patch and one block, so that its features are nearly linear in the pixels."""
    folder = tmp_path_factory.mktemp("models") / "tiny"
    folder.mkdir()
    shape = {"img_size": 8, "patch_size": 8, "embed_dim": 48, "depth": 1, "num_heads": 1, "global_pool": "avg"}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = timm.create_model("vit_tiny_patch16_224", num_classes=0, **shape)
    save_file(model.state_dict(), folder / "model.safetensors")
    inputs = {"input_size": [3, 8, 8], "mean": [0.5] * 3, "std": [0.5] * 3}
    config = {"architecture": "vit_tiny_patch16_224", "num_classes": 0, "model_args": shape, "pretrained_cfg": inputs}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    """Images whose class means follow a graph without superclasses."""
    root, generator = tmp_path_factory.mktemp("made-up"), np.random.default_rng(0)
    world = World(0.9, features=48, spread=0.4)
    graph, means = world.draw_classes(generator)
    for split, count in (("train", 20), ("test", 20)):
        for index, (features, label) in enumerate(zip(*world.draw_images(generator, means, count), strict=True)):
            (folder := root / "birds" / split / graph.class_names[label]).mkdir(parents=True, exist_ok=True)
            pixels = (128 + 30 * features).clip(0, 255).astype(np.uint8).reshape(4, 4, 3)
            Image.fromarray(pixels.repeat(2, 0).repeat(2, 1)).save(folder / f"{index}.png")
    save_graph(graph, root / "graph.json")
    return root / "birds", root / "graph.json"


@pytest.fixture
def probe(skcl, backbone, small_data, tmp_path):
    def run(*arguments, data=small_data[0]):
        seeds = () if "--seeds" in arguments else ("--seeds", 0, 1)
        return skcl("probe", data, "--backbone", backbone, "--epochs", 1, "--out", tmp_path / "out", *seeds, *arguments)

    return run
