import pickle
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from skcl.data.streaming import prefetched
from skcl.errors import UserError
from tests.support.images import load, write_classes, write_folder


@pytest.fixture
def both(tmp_path, monkeypatch):
    """The same data in memory and on disk, with every split made by us."""
    folder = write_classes(tmp_path / "data", {"a": 20, "b": 12, "c": 8}, size=40)
    loaded = []
    for memory in ("1", "0"):
        monkeypatch.setenv("SKCL_CACHE", str(tmp_path / memory))
        monkeypatch.setenv("SKCL_IMAGE_MEMORY", memory)
        loaded.append(load(folder, imbalance=4, val_share=0.2, image_size=24))
    return loaded


def test_streamed_images_are_the_same_images(both):
    held, streamed = both
    assert (streamed.fingerprint, streamed.validation_fingerprint) == (held.fingerprint, held.validation_fingerprint)
    assert np.array_equal(streamed.in_half_b, held.in_half_b)
    for role, split in streamed.splits.items():
        assert (split.in_memory, held.splits[role].in_memory, split.size) == (False, True, 24)
        assert np.array_equal(pickle.loads(pickle.dumps(split)).fetch(np.arange(len(split))), held.splits[role].images)


@pytest.mark.parametrize("workers", [0, 1, 3])
def test_chunks_come_in_order_with_bounded_read_ahead(both, workers):
    held, streamed = both
    chunks = np.random.default_rng(0).integers(len(held.train), size=(12, 5))
    asked = []
    source = (asked.append(chunk) or chunk for chunk in chunks)
    for done, images in enumerate(prefetched(streamed.train, source, workers)):
        assert np.array_equal(images, held.train.images[chunks[done]])
        assert len(asked) == min(len(chunks), done + 1 + workers)
    assert done == len(chunks) - 1


def test_an_image_that_changes_during_training_is_named(both):
    train = both[1].train
    Image.new("RGB", (9, 9)).save(train.paths[3])
    with pytest.raises(UserError, match=f"have changed .*{train.paths[3]}"):
        list(prefetched(train, [np.arange(5)], 2))


def test_images_that_do_not_fit_are_never_all_in_memory(tmp_path, monkeypatch):
    folder = write_folder(tmp_path, {"a": 300, "b": 100}, size=8)
    needed = 404 * 128 * 128 * 3
    monkeypatch.setattr("skcl.data.streaming.machine_memory", lambda: needed)
    monkeypatch.setattr("skcl.data.pictures.cores", lambda: 2)
    tracemalloc.start()
    try:
        dataset = load(folder, image_size=128)
        seen = sum(map(len, prefetched(dataset.train, np.arange(400).reshape(-1, 8), 2)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert seen == 400 and peak < needed / 3
    assert "stay on disk" in dataset.notes[0]


def test_a_long_first_reading_shows_its_progress(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("skcl.data.decoded.SECONDS_BETWEEN_LINES", 0)
    load(write_folder(tmp_path))
    printed = capsys.readouterr()
    assert "20 of 20" in printed.err and not printed.out
