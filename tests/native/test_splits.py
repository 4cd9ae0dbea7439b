"""Training with a validation split, with a cut for each seed, and on images that stay on disk."""

import shutil

import numpy as np
import pytest

from skcl.data.spec import DataSpec
from skcl.engines import train
from skcl.plan.preparation import prepare
from skcl.plan.request import Request
from skcl.scoring.summary import summarise
from tests.support.images import COUNTS, write_classes, write_folder
from tests.support.training import CPU, assert_same_bits, stored

pytestmark = pytest.mark.usefixtures("shallow")


def experiment(variant, data, out, graph=None, reading=(), **changes):
    spec = DataSpec(str(data), image_size=8, **dict(reading))
    return prepare(Request("native", variant, 3, "own", spec, None, graph, {"batch_size": 8} | changes, out=out))


def test_with_validation_images_the_test_set_decides_nothing(small_data, tmp_path):
    data = shutil.copytree(small_data[0], tmp_path / "data")
    write_classes(data / "val", dict.fromkeys(COUNTS, 3), seed=2)
    first = train(experiment("edges_redundant", data, tmp_path / "first", str(small_data[1])), 0, CPU)
    shutil.rmtree(data / "test")
    write_classes(data / "test", dict.fromkeys(reversed(COUNTS), 4), seed=3)
    second = train(experiment("edges_redundant", data, tmp_path / "second", str(small_data[1])), 0, CPU)

    assert all(
        np.array_equal(value, stored(second)["state_dict"][key]) for key, value in stored(first)["state_dict"].items()
    )
    best = 1 + np.argmax([row["validation"] for row in first.metrics()])
    assert {(one.best_epoch, one.selected_on) for one in map(summarise, (first.metrics(), second.metrics()))} == {
        (best, "validation")
    }


def test_each_seed_may_draw_its_own_cut_which_all_variants_share(tmp_path):
    data = write_folder(tmp_path / "data", dict.fromkeys("abc", 12), size=8)
    bcl, la = (experiment(name, data, tmp_path, None, {"imbalance": 4}, subset_per_seed=True) for name in ("bcl", "la"))
    assert bcl.config(1).data.fingerprint == la.config(1).data.fingerprint != la.config(0).data.fingerprint
    assert la.config(0).data.class_counts == la.config(1).data.class_counts


def test_streamed_images_give_the_same_bits_whatever_the_number_of_workers(small_data, tmp_path, monkeypatch):
    in_memory = train(experiment("concutmix", small_data[0], tmp_path / "memory"), 0, CPU)
    monkeypatch.setattr("skcl.data.streaming.machine_memory", lambda: 1)
    for epoch, workers in enumerate((0, 3, 1), start=1):
        streamed = experiment("concutmix", small_data[0], tmp_path / "streamed", workers=workers)
        assert not streamed.dataset.train.in_memory
        train(streamed, 0, CPU, stop_after=epoch)
    assert_same_bits(streamed.folder(0), in_memory)
