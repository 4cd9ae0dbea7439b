"""A stored file is used only if it is whole and this run's. A refusal changes nothing, and its advice works."""

import json
import shutil

import pytest
import torch

from skcl.engines import train
from skcl.errors import UserError
from tests.support.training import CPU, assert_same_bits

pytestmark = pytest.mark.usefixtures("shallow")


def files(run):
    return {path: path.read_bytes() for path in run.path.rglob("*") if path.is_file() and path != run.lock_file}


def as_format_1(file):
    checkpoint = torch.load(file)
    del checkpoint["owner"], checkpoint["method"]
    torch.save(checkpoint | {"format": 1}, file)


@pytest.mark.parametrize("released", [False, True], ids=["format 2", "format 1"])
@pytest.mark.parametrize(("variant", "seed"), [("concutmix", 0), ("bcl", 1)])
def test_another_runs_checkpoint_is_refused(small, skcl, small_data, variant, seed, released):
    run, other = train(small("bcl"), 0, CPU, stop_after=1), train(small(variant, "own"), seed, CPU, stop_after=2)
    if released:
        as_format_1(other.checkpoint_file)
    shutil.copy(other.checkpoint_file, run.checkpoint_file)
    before = files(run)
    with pytest.raises(UserError, match=r"belongs to another run.*remove"):
        train(small("bcl"), 0, CPU)
    assert "belongs to another run" in skcl("predict", run.path, small_data[0]).err
    assert files(run) == before


@pytest.mark.parametrize("figure", [None, "50", True])
def test_a_figure_that_is_no_number_is_restored_from_the_checkpoint(small, figure):
    run = train(small("ce", epochs=1), 0, CPU)
    (row,) = run.metrics()
    run.metrics_file.write_text(json.dumps(row | {"top1": figure}) + "\n")
    with pytest.raises(UserError, match="restores it from the checkpoint"):
        run.metrics()
    assert train(small("ce", epochs=1), 0, CPU).metrics() == [row]


def test_the_advice_for_lost_predictions_works(small):
    run, unbroken = (train(small("ce", out=out, epochs=1), 0, CPU) for out in ("runs", "unbroken"))
    run.scores_file("test").unlink()
    with pytest.raises(UserError, match="Run its training command again"):
        run.scores()
    assert train(small("ce", epochs=1), 0, CPU).scored_epoch() == 1
    run.scores_file("test").unlink()
    run.checkpoint_file.unlink()
    with pytest.raises(UserError, match=r"no checkpoint to restore it from.*remove"):
        run.scores()
    shutil.rmtree(run.path)
    assert_same_bits(train(small("ce", epochs=1), 0, CPU), unbroken)
