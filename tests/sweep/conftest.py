import json
import subprocess
import sys
import uuid
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import torch

from skcl.data import loading
from tests.support.images import write_folder, write_graph
from tests.support.processes import processes_naming, wait_until
from tests.support.runs import assert_same_runs

# A term of zero. While the file `stall` exists it holds a run up in its second epoch, and while `nan` exists it
# spoils that epoch. `crash` kills the process there.
TRAP = """import os, pathlib, time
calls = 0
def term(features, prototypes, logits, labels):
    global calls
    calls += 1
    while calls == 5 and pathlib.Path("stall").exists():
        pathlib.Path("stalled").touch()
        time.sleep(0.05)
    if calls == 5 and pathlib.Path("crash").exists():
        os.kill(os.getpid(), 9)
    return logits.sum() * (float("nan") if calls == 5 and pathlib.Path("nan").exists() else 0)
"""


def toml(table):
    """JSON's lists, texts and numbers are TOML's too."""

    def value(item):
        if isinstance(item, dict):
            return "{" + ", ".join(f"{key} = {value(one)}" for key, one in item.items()) + "}"
        return "[" + ", ".join(map(value, item)) + "]" if isinstance(item, list) else json.dumps(item)

    return "".join(f"{key} = {value(item)}\n" for key, item in table.items())


@dataclass
class Project:
    """The current directory of a user with 20 images, which make three steps an epoch."""

    root: Path
    mark: str
    sweeps: list = field(default_factory=list)

    def study(self, **keys):
        table = {"recipe": "own", "data": "data", "graph": "graph.json", "image_size": 8, "epochs": 3, "seeds": [0]}
        changes = keys.get("set", {})
        table |= keys | {"set": {"batch_size": 8} | changes if isinstance(changes, dict) else changes}
        (self.root / "study.toml").write_text(toml({key: item for key, item in table.items() if item is not None}))
        return "study.toml"

    def start(self, *options, command="sweep", **popen):
        """The sweep as a command of its own. Its output goes to `output`."""
        with (self.root / "output").open("wb") as log:
            line = [sys.executable, "-m", "skcl", command, "study.toml", "--device", "cpu", *options]
            self.sweeps.append(subprocess.Popen(line, stdout=log, stderr=log, **popen))
        return self.sweeps[-1]

    @property
    def output(self):
        return (self.root / "output").read_text()

    def wait_for(self, sweep, condition):
        def reached():
            ended = sweep.poll() is not None
            return condition() or (ended and pytest.fail(f"The sweep has ended:\n{self.output}"))

        wait_until(reached)

    def processes(self):
        """Every live process that this test has started, however deep, by a variable that they all inherit."""
        return processes_naming(self.mark, within="environ")

    assert_equal = staticmethod(assert_same_runs)


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path / "l'étude #1 $HOME"
    write_folder(root / "data")
    write_graph(root / "graph.json")
    (root / "trap.py").write_text(TRAP)
    monkeypatch.chdir(root)
    project = Project(root, uuid.uuid4().hex)
    monkeypatch.setenv("SKCL_TEST_MARK", project.mark)
    yield project
    for sweep in project.sweeps:
        sweep.kill()
        sweep.wait()


@pytest.fixture
def train(skcl):
    """`skcl train`, with the settings of the project's study."""

    def run(variant, *options, epochs=3, out="reference", seeds=(0,)):
        data = ["--data", "data", "--graph", "graph.json", "--image-size", 8, "--batch-size", 8, "--device", "cpu"]
        command = ["train", variant, "--recipe", "own", "--epochs", epochs, "--out", out, "--seeds", *seeds]
        return skcl(*command, *data, *options)

    return run


@pytest.fixture
def one_thread(monkeypatch):
    """Here and in every process that is started, so that runs side by side do not fight over the cores."""
    before = torch.get_num_threads()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    monkeypatch.setattr(loading, "download_cifar", lambda family: pytest.fail(f"tried to download {family}"))
