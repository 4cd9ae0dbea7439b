import shutil

import numpy as np
import pytest

from skcl.errors import UserError
from tests.support.images import COUNTS, load, write_classes, write_folder


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "mes données")


def test_a_folder_is_used_as_it_is_and_every_image_keeps_its_label(folder):
    dataset = load(folder)
    assert dict(zip(dataset.class_names, dataset.class_counts, strict=True)) == COUNTS
    assert (dataset.name, dataset.family) == ("mes données", None)
    for split in (dataset.train, dataset.test):
        assert np.array_equal(split.images[:, 0, 0, 0], split.labels)
    assert load(folder, subset_seed=3).fingerprint == dataset.fingerprint


def test_a_cut_follows_the_classes_sizes_and_the_subset_seed(tmp_path):
    folder = write_folder(tmp_path, {"a": 6, "b": 16, "c": 2})
    dataset = load(folder, imbalance=16)
    assert dataset.class_counts.tolist() == [4, 16, 1]
    assert np.array_equal(dataset.train.images[:, 0, 0, 0], dataset.train.labels)
    assert load(folder, imbalance=16).fingerprint == dataset.fingerprint
    other = load(folder, imbalance=16, subset_seed=0)
    assert set(other.train.digests) != set(dataset.train.digests)
    assert np.array_equal(other.in_half_b, dataset.in_half_b)


def test_stray_files_and_other_spellings_change_nothing(folder):
    before = load(folder).fingerprint
    for stray in ("README.txt", "train/.DS_Store", "train/ant/Thumbs.db", "train/ant/._0000.png"):
        (folder / stray).write_text("stray")
    shutil.copytree(folder / "train/ant", folder / "train/.ipynb_checkpoints")
    (folder / "train/bee/0004.png").rename(folder / "train/bee/0004.PNG")
    (folder / "test/cat").rename(folder / "test/Cat")
    (folder / "test").rename(folder / "Val")
    assert load(folder).fingerprint == before


def test_a_truncated_image_is_named(folder):
    broken = folder / "train/bee/0002.png"
    broken.write_bytes(broken.read_bytes()[:200])
    with pytest.raises(UserError, match=r"bee/0002\.png"):
        load(folder)


@pytest.mark.parametrize("empty", ["train/gnu", "test/gnu"])
def test_a_class_without_training_images_is_named(folder, empty):
    (folder / empty).mkdir()
    with pytest.raises(UserError, match=r"No training image.*gnu"):
        load(folder)


def test_the_wrong_path_gets_a_hint(folder):
    with pytest.raises(UserError, match=r"Did you mean .*mes données"):
        load(folder.parent)
    with pytest.raises(UserError, match="unpack"):
        load(folder / "train/ant/0000.png")
    with pytest.raises(UserError, match=r"no such folder.*cifar100-lt"):
        load("cifar1000")


def test_without_a_test_folder_a_fifth_is_held_out(tmp_path):
    dataset = load(write_classes(tmp_path, {"a": 20, "b": 4, "c": 1}))
    assert dataset.class_counts.tolist() == [16, 3, 1]
    assert dataset.test.labels.tolist() == [0, 0, 0, 0, 1]
    assert not set(dataset.train.digests) & set(dataset.test.digests)
    assert "5 images" in dataset.notes[0]
    assert dataset.notes[1].endswith(": c.")


def test_a_benchmarks_name_is_not_given_to_other_data(folder):
    assert load(folder.rename(folder.with_name("cifar100-lt"))).name == "cifar100-lt-custom"


def test_unread_formats_are_counted_aloud(folder):
    (folder / "train/ant/IMG_1.CR2").write_text("not read")
    assert "1 .cr2" in load(folder).notes[0]


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("skcl.data.layout.MAX_CLASSES", 5, "6 classes, and the limit is 5"),
        ("skcl.data.pictures.MAX_FILE_BYTES", 100, r"0000\.png \(larger than the limit"),
        ("PIL.Image.MAX_IMAGE_PIXELS", 100, r"0000\.png \(Image size"),
    ],
)
def test_limits_are_refused(folder, monkeypatch, limit, value, message):
    monkeypatch.setattr(limit, value)
    with pytest.raises(UserError, match=message):
        load(folder)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"imbalance": 0.01}, r"Did you mean --imbalance 100\?"),
        ({"val_share": 10}, "as in 0.1"),
        ({"val_share": 0.1, "val_list": "val.txt"}, "Give one of them"),
        ({"classes": "leaves"}, "--classes takes top, inner or leaf"),
        ({"train_list": "absent.txt"}, "--train-list absent.txt: no such file"),
    ],
)
def test_a_wrong_option_is_named(folder, options, message):
    with pytest.raises(UserError, match=message):
        load(folder, **options)


def test_built_in_data_take_no_list():
    with pytest.raises(UserError, match="--train-list is for a folder"):
        load("digits-lt", train_list="train.txt")


def test_a_cut_can_start_below_the_largest_class(tmp_path):
    folder = write_folder(tmp_path / "shop", {"a": 6, "b": 16, "c": 2})
    dataset = load(folder, max_per_class=8, imbalance=4)
    assert (dataset.name, dataset.class_counts.tolist()) == ("shop-max8-imb4", [4, 8, 2])
    assert load(folder, max_per_class=5).class_counts.tolist() == [5, 5, 2]
