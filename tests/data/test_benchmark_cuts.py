"""A benchmark is told by its pixels. CIFAR's are not at hand, so a small stand-in takes its place in the table."""

from dataclasses import replace

import numpy as np
import pytest

from skcl import Data
from skcl.data import benchmark_cuts, loading
from skcl.data.cifar import CIFAR
from skcl.data.copies import BenchmarkCopies
from skcl.data.record import DataRecord
from skcl.data.spec import DataSpec

NAMES = CIFAR["cifar100"].class_names
IMAGES = np.random.default_rng(0).integers(256, size=(400, 32, 32, 3), dtype=np.uint8)
LABELS = np.arange(400) % 100
# A training image in two classes, a test image that is a training image, and a test image that is there twice.
IMAGES[1], IMAGES[200], IMAGES[305] = IMAGES[2], IMAGES[0], IMAGES[205]


def load(order=slice(None), images=IMAGES, **options):
    train, test = ((images[rows][order], LABELS[rows][order]) for rows in (slice(200), slice(200, None)))
    return loading.load_dataset(DataSpec(arrays=Data(train, test, class_names=NAMES), **options))


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.setattr(loading, "TEST_IMAGES", 200)
    monkeypatch.setattr(loading, "long_tail_counts", lambda *_: np.full(100, 2))
    dataset = load()
    monkeypatch.setitem(benchmark_cuts._CUTS, benchmark_cuts.content_digest(dataset.train, dataset.test), 0)
    return dataset


def test_the_benchmarks_images_are_known_in_any_order_and_one_other_pixel_is_not(benchmark):
    record = DataRecord.of(load(slice(None, None, -1)))
    assert record.fingerprint != benchmark.fingerprint
    assert (record.benchmark_subset_seed, "are the benchmark's images" in record.benchmark_note) == (0, True)
    other = IMAGES.copy()
    other[7, 0, 0, 0] ^= 1
    record = DataRecord.of(load(images=other))
    assert (record.benchmark_subset_seed, "not the benchmark's" in record.benchmark_note) == (None, True)


@pytest.mark.parametrize(
    ("stored", "seed", "said"),
    [
        ({"fingerprint": "37cf040906c528bd"}, 10, "are the benchmark's"),
        ({"fingerprint": "51bd14a2d6dd5965", "source": "cifar100-lt"}, None, "not the benchmark's"),
        ({"source": "cifar100-lt", "cut": 100, "subset_seed": 0}, 0, "are the benchmark's"),
        ({"source": "cifar100-lt", "cut": 100, "subset_seed": 3}, None, "not the benchmark's"),
        ({}, None, "not known"),
        ({"name": "cifar10-lt", "family": "cifar10", "test_fingerprint": "new"}, None, "not known"),
    ],
)
def test_a_record_says_only_what_it_can_know(benchmark, stored, seed, said):
    unchecked = {"test_fingerprint": None, "benchmark_subset_seed": None, "from_arrays": False}
    record = replace(DataRecord.of(benchmark), **unchecked | stored)
    assert record.benchmark_subset_seed == seed and said in record.benchmark_note


def test_a_benchmarks_halves_never_change_and_its_copies_take_one_line(benchmark):
    dealt = np.lexsort((benchmark.test.digests, benchmark.test.labels))[1::2]
    for dataset in (benchmark, load(image_size=20)):
        assert np.flatnonzero(dataset.in_half_b).tolist() == sorted(dealt) and dataset.test.groups is None
        assert [(type(one), one.images) for one in dataset.overlaps] == [(BenchmarkCopies, 1)]
        assert len(dataset.warnings) == 1
