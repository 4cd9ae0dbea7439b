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
from skcl.runs.writer import RunWriter
from skcl.scoring.answers import Answers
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
    labels = writer.dataset.test.labels
    logits = np.eye(6, dtype=np.float32)[np.full(len(labels), len(writer.history))]
    training = {"loss": loss, "seconds": 1.0, "steps": 1, "images": 20}
    state = {"state_dict": {"w": torch.tensor([weight])}}
    return writer.commit_epoch(training, {"test": Answers.from_logits(logits, labels)}, state)


def reopen(writer):
    writer.close()
    return RunWriter(writer.folder, writer.dataset)


def losses(writer):
    return [row["loss"] for row in writer.folder.metrics()]


def test_what_an_epoch_leaves(writer):
    folder = writer.folder
    assert folder.metrics()[1] == folder.metrics()[1] | {
        "epoch": 2, "loss": 2.0, "seconds": 1.0, "steps": 1, "images": 20, "many": None, "medium": None,
        **dict.fromkeys(["top1", "balanced", "half_a", "half_b", "few"], pytest.approx(100 / 6)),
    }  # fmt: skip
    assert folder.scores().logits.shape == (12, 6) and folder.scores().names[0] == "test/ant/0000.png"
    assert folder.scores().predictions.tolist() == [1] * 12
    checkpoint = torch.load(folder.checkpoint_file, weights_only=True)
    assert (checkpoint["format"], checkpoint["epoch"]) == (3, 2)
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
    assert writer.folder.scored_epoch() == len(kept)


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
    stored = dict(np.load(writer.folder.scores_file("test")))
    np.savez(writer.folder.scores_file("test"), **stored | {"labels": np.array([Tripwire(tmp_path / "unpickled")])})
    with pytest.raises(UserError, match="predictions"):
        writer.folder.scores()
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


def test_epochs_that_lack_a_newer_metric_still_open(writer):
    first, second = writer.folder.metrics()
    released = ("epoch", "loss", "seconds", "top1", "balanced", "half_a", "half_b", "many", "medium", "few")
    rows = [{key: first[key] for key in released}, second]
    writer.folder.metrics_file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert [(row["steps"], row["images"]) for row in writer.folder.metrics()] == [(1, 20), (1, 20)]
