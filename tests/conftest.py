import os
from dataclasses import dataclass, replace

import pytest

from skcl.cli import let_idle_threads_sleep, main
from skcl.data.spec import DataSpec
from skcl.plan.request import Request
from tests.support import UPSTREAM
from tests.support.images import write_folder, write_graph

let_idle_threads_sleep()
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
pytest_plugins = ["tests.support.comparing"]


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests that are marked long")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]
    if not (UPSTREAM / "main.py").exists():
        skip = pytest.mark.skip(reason="needs upstream/: run `bash setup_upstream.sh` first")
        for item in items:
            if item.get_closest_marker("upstream"):
                item.add_marker(skip)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's cache."""
    os.environ["SKCL_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def skcl(capsys):
    """Run an `skcl` command in this process."""

    def run(*arguments):
        capsys.readouterr()
        status = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def small_data(tmp_path_factory):
    root = tmp_path_factory.mktemp("small")
    return write_folder(root / "data"), write_graph(root / "graph.json")


@pytest.fixture
def small_request(small_data, tmp_path):
    """Ask for a variant on 20 images of 8×8, at batch 8."""
    data, graph = small_data
    common = Request("native", "", 3, data=DataSpec(str(data), image_size=8), graph=str(graph))

    def request(variant, recipe=None, out="runs", epochs=3, backbone=None, **changes):
        choices = {"variant": variant, "recipe": recipe, "epochs": epochs, "backbone": backbone and str(backbone)}
        return replace(common, **choices, changes={"batch_size": 8} | changes, out=tmp_path / out)

    return request


@pytest.fixture
def small(small_request):
    """Prepare a `small_request`."""
    from skcl.plan.preparation import prepare

    return lambda *arguments, **options: prepare(small_request(*arguments, **options))


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    from tests.support.backbones import timm_folder

    return timm_folder(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture
def shallow(monkeypatch):
    """ResNet-32 with one block a stage, which has every kind of operation."""
    monkeypatch.setattr("skcl.model.backbones.resnet32.BLOCKS_PER_STAGE", 1)


@pytest.fixture(scope="session")
def colour_run(small_data, tiny_backbone, tmp_path_factory):
    """The folder of a finished run that tells most classes of `small_data` apart."""
    from skcl import train

    options = {"recipe": "frozen", "epochs": 4, "seeds": [0], "batch_size": 8, "image_size": 8, "progress": False}
    return train("la", small_data[0], backbone=tiny_backbone, out=tmp_path_factory.mktemp("runs"), **options)[0].path
