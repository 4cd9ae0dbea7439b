"""`skcl train mine.py:Mine`."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

import skcl as package
from skcl.engines import train
from skcl.errors import RunFailed, UserError
from skcl.runs.folder import find_runs
from tests.support import ROOT
from tests.support.own_methods import marked_line, mine
from tests.support.training import CPU, assert_same_bits, stored

pytestmark = pytest.mark.usefixtures("shallow")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


def test_its_parameters_train_and_its_buffers_and_draws_resume_to_the_same_bits(small):
    reference = mine("""
        def __init__(self, task):
            super().__init__(task)
            self.margin = torch.nn.Parameter(torch.zeros(len(task.class_counts)))
            self.register_buffer("walk", torch.randn(()))

        def loss(self, outputs, batch):
            self.walk += torch.rand(()) + np.random.rand() + random.random()
            return cross_entropy(outputs.logits * self.walk.cos() + self.margin, batch.labels)
        """)
    train(small(reference, out="paused"), 0, CPU, stop_after=1)
    unbroken = train(small(reference), 0, CPU)
    assert_same_bits(train(small(reference, out="paused"), 0, CPU), unbroken)
    state = stored(unbroken)["method"]
    assert state["margin"].all() and state["walk"] != stored(train(small(reference), 1, CPU))["method"]["walk"]


def test_every_hook_acts(small):
    reference = mine("""
        views = ("plain", "contrastive")
        heads = ("projection",)

        class Options(skcl.Options):
            favourite: int = 0

        def sample(self, labels, generator):
            return np.flatnonzero(labels == 1)

        def mix(self, batch):
            return batch._replace(labels=batch.labels + 1)

        def parameter_groups(self, network):
            return [{"params": network.classifier.parameters(), "lr": 0.5}]

        def begin_epoch(self, epoch, network):
            self.labels = []

        def loss(self, outputs, batch):
            assert outputs.embeddings.shape == (5, 1, 128)
            self.labels += batch.labels.tolist()
            return cross_entropy(outputs.logits, batch.labels)

        def end_epoch(self, epoch, network):
            return {"label_sum": sum(self.labels), "stem": network.encoder.stem.conv.weight.sum().item()}

        def scores(self, outputs):
            return torch.eye(6)[self.options.favourite].expand_as(outputs.logits)
        """)
    run = train(small(reference, epochs=2, favourite="4"), 0, CPU)
    first, second = run.metrics()
    assert run.path.parent.name == "Mine+favourite=4@2"
    assert first["label_sum"] == 10 and first["stem"] == second["stem"]
    assert set(run.scores().predictions) == {4}
    assert {name.split(".")[1] for name in torch.load(run.checkpoint_file)["optimizer"]} == {"classifier"}
    with pytest.raises(UserError, match="Name it again"):
        package.load(run.path)
    assert package.load(run.path, reference)(torch.zeros(1, 3, 8, 8)).argmax() == 4
    with pytest.raises(UserError, match="Did you mean 'favourite'"):
        small(reference, favorite=1)


def test_it_may_build_on_the_papers_methods(small):
    Path("mine.py").write_text("import skcl\nclass Mine(skcl.BCL):\n    pass\n")
    assert_same_bits(train(small("mine.py:Mine", epochs=1), 0, CPU), train(small("bcl", epochs=1), 0, CPU))


@pytest.mark.parametrize("edited", ["mine.py", "tools/__init__.py", "tools/deeper.py"])
def test_edited_code_never_continues_the_old_run(small, edited):
    Path("tools").mkdir()
    Path("tools/__init__.py").write_text("def late():\n    from . import deeper\n")
    Path("tools/deeper.py").write_text("WEIGHT = 1\n")
    reference = mine("", head="import tools")
    before = train(small(reference), 0, CPU, stop_after=1).checkpoint_file.read_bytes()
    Path(edited).write_text(Path(edited).read_text() + "\nWEIGHT = 2\n")
    with pytest.raises(UserError, match="differs in method_source"):
        train(experiment := small(reference), 0, CPU)
    assert experiment.folder(0).checkpoint_file.read_bytes() == before


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def loss(self, o, b):\n    return (o.logits + torch.ones(7)).sum()  # here", "RuntimeError: The size of"),
        ("def loss(self, o, b):  # here\n    return o.logits", r"one value.*shape \[8, 6\]"),
        ("def loss(self, o, b):  # here\n    return torch.ones(())", "depends on nothing"),
        ("def loss(self, o, b):\n    x = (o.logits - 99).log()  # here\n    return x.sum()", "first NaN"),
        ("def loss(self, o, b):\n    x = (0 * o.logits).sqrt()  # here\n    return x.sum()", "gradient of this line"),
        ("def __init__(self, task):\n    super().__init__(task)\n    task.classes  # here", "AttributeError"),
        ("def sample(self, labels, generator):  # here\n    return [20]", "from 0 to 19"),
        ("def scores(self, outputs):  # here\n    return outputs.logits.T", r"scores of shape \[12, 6\]"),
        ("def mix(self, batch):  # here\n    pass", "must return a batch"),
        ("def end_epoch(self, epoch, network):  # here\n    return {'top1': 100}", "names other than"),
        ("size = 1 / 0  # here", "ZeroDivisionError"),
        ("def loss(self)  # here", "SyntaxError"),
    ],
)
def test_a_mistake_is_reported_with_its_file_and_line(small, body, message):
    with pytest.raises((UserError, RunFailed), match=message) as caught:
        train(small(mine(body), epochs=1), 0, CPU)
    assert re.search(rf"{marked_line()}\b", str(caught.value))


@pytest.mark.parametrize(
    ("reference", "body", "message"),
    [
        ("mine.py", "", "FILE.py:CLASS"),
        ("absent.py:Mine", "", "There is no file"),
        ("mine.py:Other", "", "It has Mine"),
        ("mine.py:Mine", "views = 'plain'", "are tuples"),
        ("mine.py:Mine", "views = ('contrastiv',)", "Did you mean 'contrastive'"),
        ("mine.py:Mine", "class Options(skcl.Options):\n    momentum: float = 1", "already a setting"),
    ],
)
def test_a_wrong_declaration_is_refused_before_training(small, reference, body, message):
    mine(body)
    with pytest.raises(UserError, match=message):
        small(reference)


def test_a_step_that_cannot_be_compiled_runs_uncompiled_and_says_so(small, small_data, skcl):
    reference = mine("""
        def loss(self, outputs, batch):
            if outputs.logits.sum() > 1e9:  # here
                return outputs.logits.sum()
            return cross_entropy(outputs.logits, batch.labels)
        """)
    options = ["--data", small_data[0], "--image-size=8", "--batch-size=8", "--seeds=0", "--device=cpu", "--out=asked"]
    outcome = skcl("train", reference, "--epochs=2", *options, "--set", "compile=true")
    assert outcome.status == 0 and "runs uncompiled" in outcome.out and marked_line() in outcome.out
    assert_same_bits(find_runs(Path("asked"))[0], train(small(reference, epochs=2), 0, CPU))


def test_the_example_is_short_and_learns(skcl):
    example = ROOT / "examples/running_margin.py"
    assert len(example.read_text().splitlines()) < 40
    options = ["--recipe=demo", "--data=digits-lt", "--epochs=4", "--seeds=0"]
    assert skcl("train", f"{example}:RunningMargin", *options).status == 0
    rows = find_runs(Path("runs"))[0].metrics()
    assert rows[-1]["balanced"] > 60 and np.all(np.diff([row["running_error"] for row in rows]) < 0)
