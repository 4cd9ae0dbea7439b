import shutil

import numpy as np
import pytest
from PIL import Image

from skcl.data.pictures import read_picture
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
        ({"classes": "leaves"}, "--classes takes top or leaf"),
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


def test_twelve_bits_in_sixteen_get_a_warning_and_a_way_to_set_the_range(tmp_path):
    for index in range(6):
        (folder := tmp_path / "ab"[index % 2]).mkdir(exist_ok=True)
        Image.new("I;16", (9, 9), 4095 - 100 * index).save(folder / f"{index}.tif")
    dark = load(tmp_path)
    assert dark.train.images.max() <= 15
    assert "0 to 4095" in dark.warnings[0] and "--pixel-max 4095" in dark.warnings[0]
    assert load(tmp_path).warnings == dark.warnings
    bright = load(tmp_path, pixel_max=4095)
    assert (bright.warnings, max(split.images.max() for split in bright.splits.values())) == ((), 255)
    assert "6 images have values up to 4095" in load(tmp_path, pixel_max=1023).warnings[0]


@pytest.mark.parametrize("highest", [65535, 4095])
def test_a_16_bit_pgm_is_read_by_its_own_range(tmp_path, highest):
    (path := tmp_path / "scan.pgm").write_bytes(b"P5 2 2 %d\n" % highest + (highest // 2).to_bytes(2) * 4)
    assert np.array_equal(read_picture(path, 8), np.full((8, 8, 3), 127))
