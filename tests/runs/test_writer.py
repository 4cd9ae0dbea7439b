import errno
import json
import os

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from skcl.data.spec import DataSpec
from skcl.errors import RunFailed, UserError
from skcl.plan.preparation import prepare
from skcl.plan.request import Request
from skcl.plan.run_folders import is_complete, opened
from skcl.runs.config import load_config
from skcl.runs.folder import find_runs
from skcl.runs.summary import summarise
from skcl.runs.writer import RunWriter
from skcl.scoring.metrics import METRICS, Metric
from tests.support.images import write_folder
from tests.support.tripwire import Tripwire


@pytest.fixture
def writer(tmp_path):
    """A run with two epochs done."""
    data = DataSpec(str(write_folder(tmp_path / "data")))
    experiment = prepare(Request("official", "concutmix", 3, data=data, out=tmp_path))
    with opened(experiment, 0, {}) as folder:
        writer = RunWriter(folder, experiment.dataset)
        commit(writer, 1.0)
        commit(writer, 2.0)
        yield writer
        writer.close()


def commit(writer, loss, weight=0.0):
    predictions = np.full(len(writer.dataset.test), len(writer.history))
    return writer.commit_epoch(
        {"loss": loss, "seconds": 1.0}, predictions, {"state_dict": {"w": torch.tensor([weight])}}
    )


def reopen(writer):
    writer.close()
    return RunWriter(writer.folder, writer.dataset)


def losses(writer):
    return [row["loss"] for row in writer.folder.metrics()]


def test_what_an_epoch_leaves(writer):
    folder = writer.folder
    assert folder.metrics()[1] == {
        "epoch": 2, "loss": 2.0, "seconds": 1.0, "many": None, "medium": None,
        **dict.fromkeys(["top1", "balanced", "half_a", "half_b", "few"], pytest.approx(100 / 6)),
    }  # fmt: skip
    assert folder.predictions().predictions.tolist() == [1] * 12
    checkpoint = torch.load(folder.checkpoint_file, weights_only=True)
    assert (checkpoint["format"], checkpoint["epoch"]) == (2, 2)
    assert (is_complete(folder, 2), is_complete(folder, 3)) == (True, False)


@pytest.mark.parametrize("damage", [lambda text: text[:-30], lambda text: "junk\n" + text, lambda text: text * 2])
def test_damaged_metrics_are_restored_without_losing_or_doubling_an_epoch(writer, damage):
    file = writer.folder.metrics_file
    file.write_text(damage(file.read_text()))
    assert not is_complete(writer.folder, 2)
    commit(resumed := reopen(writer), 3.0)
    resumed.close()
    assert losses(writer) == [1, 2, 3]
    board = EventAccumulator(str(writer.folder.path / "tensorboard")).Reload()
    assert [(event.step, event.value) for event in board.Scalars("train/loss")] == [(1, 1), (2, 2), (3, 3)]


@pytest.mark.parametrize(("failing_write", "kept"), [(1, [1, 2]), (2, [1, 2, 3]), (3, [1, 2, 3])])
def test_a_full_disk_at_any_write_leaves_a_run_that_resumes(writer, monkeypatch, failing_write, kept):
    writes = iter(range(1, 9))

    def fsync(descriptor):
        if next(writes) == failing_write:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(UserError, match="No space left"):
        patch.setattr(os, "fsync", fsync)
        commit(writer, 3.0)
    assert not is_complete(writer.folder, 3)
    reopen(writer).close()
    assert losses(writer) == kept
    assert writer.folder.predictions().epoch == len(kept)


@pytest.mark.parametrize(("loss", "weight"), [(float("nan"), 0.0), (1.0, float("inf"))])
def test_a_diverged_epoch_is_named_and_not_stored(writer, loss, weight):
    before = writer.folder.checkpoint_file.read_bytes()
    with pytest.raises(RunFailed, match=r"in epoch 3 .* epoch 2 is kept"):
        commit(writer, loss, weight)
    assert writer.folder.checkpoint_file.read_bytes() == before


def test_a_damaged_or_missing_checkpoint_never_costs_the_metrics(writer):
    file = writer.folder.checkpoint_file
    file.write_bytes(file.read_bytes().replace(b"balanced", b"balancex"))
    with pytest.raises(UserError, match="damaged"):
        reopen(writer)
    file.unlink()
    with pytest.raises(UserError, match=r"no checkpoint\.pt"):
        reopen(writer)
    assert losses(writer) == [1, 2]


def test_a_checkpoint_that_needs_unpickling_is_refused_and_not_run(writer, tmp_path):
    stored = torch.load(writer.folder.checkpoint_file)
    torch.save(stored | {"note": Tripwire(tmp_path / "unpickled")}, writer.folder.checkpoint_file)
    with pytest.raises(UserError, match="not a checkpoint of skcl"):
        reopen(writer)
    assert not (tmp_path / "unpickled").exists()


def test_predictions_that_need_unpickling_are_refused_and_not_run(writer, tmp_path):
    stored = dict(np.load(writer.folder.predictions_file))
    np.savez(writer.folder.predictions_file, **stored | {"labels": np.array([Tripwire(tmp_path / "unpickled")])})
    with pytest.raises(UserError, match="predictions"):
        writer.folder.predictions()
    assert not (tmp_path / "unpickled").exists()


def test_the_config_is_versioned(writer):
    file = writer.folder.config_file
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))
    with pytest.raises(UserError, match="newer skcl"):
        load_config(file)


def test_runs_are_found_through_links_and_only_once(writer, tmp_path):
    (links := tmp_path / "links").mkdir()
    for name, target in {"first": writer.folder.path.parent, "second": writer.folder.path, "loop": links}.items():
        (links / name).symlink_to(target)
    assert [run.path for run in find_runs(links)] == [links / "first/seed0"]


def test_selection_rules_by_hand():
    groups = {"balanced": 1, "many": 1, "medium": 1, "few": None}
    history = [{"epoch": n, "top1": n, "half_a": 2 * n, "half_b": 0, **groups} for n in range(1, 13)]
    history[0]["top1"], history[3]["half_b"] = 50, 10
    summary = summarise(history)
    assert summary.best_epoch == 1
    assert summary.scores == {"best": 50, "last10": 7.5, "half_a": 15, "half_b": 1, "a_at_best_b": 8, **groups}


def test_a_new_metric_is_logged_and_older_epochs_still_open(writer, monkeypatch):
    monkeypatch.setitem(METRICS, "worst", Metric("the worst class", lambda test: test.by_class().min(keepdims=True)))
    assert commit(writer, 3.0)["worst"] == 0
    history = writer.folder.metrics()
    assert (summarise(history).scores["worst"], summarise(history[2:]).scores["worst"]) == (None, 0)
