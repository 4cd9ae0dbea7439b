import shutil

import numpy as np
import pytest
from PIL import Image

from skcl.data.dataset import DataSpec
from skcl.data.loading import load_dataset
from skcl.data.pictures import read_picture
from skcl.errors import UserError
from tests.support.images import COUNTS, write_classes, write_folder
from tests.support.tripwire import Tripwire


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "mes données")


def load(folder, **options):
    return load_dataset(DataSpec(str(folder), **options))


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


def test_a_changed_image_is_not_served_from_the_cache(folder):
    before = load(folder).fingerprint
    Image.new("RGB", (32, 32)).save(folder / "train/ant/0000.png")
    assert load(folder).fingerprint != before


def test_a_cache_that_needs_unpickling_is_made_again_and_not_run(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("SKCL_CACHE", str(tmp_path / "cache"))
    before = load(folder).fingerprint
    cached = list((tmp_path / "cache").rglob("*.npy"))
    for file in cached:
        np.save(file, np.array([Tripwire(tmp_path / "unpickled")]))
    assert cached and load(folder).fingerprint == before
    assert not (tmp_path / "unpickled").exists()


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


def test_two_folders_for_one_class_are_named(folder):
    shutil.copytree(folder / "train/ant", folder / "train/ant_")
    with pytest.raises(UserError, match="ant = ant_"):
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


@pytest.mark.parametrize(
    ("picture", "suffix", "colour"),
    [
        (Image.new("L", (50, 20), 77), "png", [77] * 3),
        (Image.new("I;16", (9, 9), 77 * 257), "png", [77] * 3),
        (Image.new("RGBA", (9, 40), (0, 0, 0, 0)), "png", [255] * 3),
        (Image.new("CMYK", (64, 48), (255, 0, 0, 0)), "tif", [0, 255, 255]),
        (Image.new("RGB", (64, 48), (0, 0, 255)), "gif", [0, 0, 255]),
    ],
)
def test_pictures_of_any_mode_and_size(picture, suffix, colour, tmp_path):
    picture.save(tmp_path / f"picture.{suffix}")
    assert np.array_equal(read_picture(tmp_path / f"picture.{suffix}", 16), np.full((16, 16, 3), colour))


def test_a_photograph_is_turned_upright_and_cropped_to_its_centre(tmp_path):
    sideways = Image.new("L", (3000, 2000), 0)
    sideways.paste(255, (500, 0, 1500, 2000))
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was held upright
    sideways.save(tmp_path / "photo.jpg", exif=exif)
    pixels = read_picture(tmp_path / "photo.jpg", 16)
    assert pixels[1:7].min() > 240 and pixels[9:].max() < 15


def test_unread_formats_are_counted_aloud(folder):
    (folder / "train/ant/IMG_1.HEIC").write_text("not read")
    assert "1 .heic" in load(folder).notes[0]


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("skcl.data.layout.MAX_CLASSES", 5, "6 class folders, and the limit is 5"),
        ("skcl.data.pictures.MAX_FILE_BYTES", 100, r"0000\.png \(larger than the limit"),
        ("PIL.Image.MAX_IMAGE_PIXELS", 100, r"0000\.png \(Image size"),
        ("os.sysconf", lambda name: 100, "32 images of 32×32 .* smaller --image-size"),
    ],
)
def test_limits_are_refused(folder, monkeypatch, limit, value, message):
    monkeypatch.setattr(limit, value)
    with pytest.raises(UserError, match=message):
        load(folder)
