"""Folders as people really have them."""

import os
from collections import Counter

import pytest

from skcl.data.tree import image_files
from skcl.errors import UserError
from skcl.output.folder import write_outputs
from tests.support.images import contents, load, said, write_images

PETS = ("train/cat/*3.png", "train/dog/*2.png", "test/cat/*1.png", "test/dog/*1.png")
PET_COUNTS = {"train": {"cat": 3, "dog": 2}, "test": {"cat": 1, "dog": 1}}


@pytest.mark.parametrize(
    ("train", "test"),
    [("seg_train/seg_train", "seg_test/seg_test"), ("train/train", "test/test"), ("TrainSet", "ValSet")],
)
def test_splits_as_archives_unpack(tmp_path, train, test):
    paths = [path.replace("train", train).replace("test", test) for path in PETS]
    dataset = load(write_images(tmp_path, *paths, "seg_pred/seg_pred/*4.png"))
    assert contents(dataset) == PET_COUNTS
    assert "Passed over 4 images outside the folders of the splits. For example: seg_pred/" in said(dataset)


def test_classes_with_a_splits_word_in_their_names_stay_classes(tmp_path):
    dataset = load(write_images(tmp_path, "bullet train/*5.png", "test tube/*5.png"))
    assert (dataset.class_names, dataset.warnings) == (("bullet train", "test tube"), ())


def test_a_layout_with_two_meanings_names_the_option_that_decides(tmp_path):
    vehicles = write_images(tmp_path / "vehicles", "train/*5.png", "bus/*5.png")
    with pytest.raises(UserError, match="--layout classes"):
        load(vehicles)
    assert load(vehicles, layout="classes").class_names == ("bus", "train")
    odd = write_images(tmp_path / "odd", "my_train/cat/*5.png", "my_train/dog/*5.png", "extra/*5.png")
    with pytest.raises(UserError, match="--layout splits"):
        load(odd)
    assert load(odd, layout="splits").class_names == ("cat", "dog")


def test_links_are_followed_with_no_loop_and_no_image_twice(tmp_path):
    root = write_images(tmp_path / "pets", *PETS)
    (root / "train/cat/more").symlink_to(write_images(tmp_path / "elsewhere", "*4.png"))
    (root / "train/cat/same").symlink_to(tmp_path / "elsewhere")
    (root / "train/cat/up").symlink_to(root)
    (root / "train/dog/self").symlink_to("self")
    (tmp_path / "elsewhere/back").symlink_to(root / "train/cat")
    dataset = load(root)
    assert contents(dataset)["train"] == {"cat": 7, "dog": 2}
    assert "4 images that are used by another path" in said(dataset)
    assert "not followed: train/cat/more/back, train/cat/same/back, train/cat/up." in said(dataset)


def test_a_link_to_nothing_is_named(tmp_path):
    (write_images(tmp_path, *PETS) / "train/cat/gone.png").symlink_to("nowhere.png")
    with pytest.raises(UserError, match=r"Cannot read these images: .*gone\.png"):
        load(tmp_path)


def test_tiny_imagenet(tmp_path):
    write_images(tmp_path, "train/n01/images/*3.JPEG", "train/n02/images/*2.JPEG")
    write_images(tmp_path, "val/images/val_*2.JPEG", "test/images/test_*2.JPEG")
    (tmp_path / "val/val_annotations.txt").write_text("val_0.JPEG\tn02\t0\t32\t44\t62\nval_1.JPEG\tn01\t5\t1\t9\t9\n")
    with pytest.raises(UserError, match=r"test/ and val/ are not in class .*--test-list \(found: val/val_annotations"):
        load(tmp_path)
    for classes in ("top", "leaf"):
        dataset = load(tmp_path, test_list="val/val_annotations.txt", classes=classes)
        assert contents(dataset) == {"train": {"n01": 3, "n02": 2}, "test": {"n01": 1, "n02": 1}}
        assert dataset.test.paths[0].endswith("val/images/val_1.JPEG")
        assert "2 images in test/, which has no class folders" in said(dataset)


@pytest.mark.parametrize("flat", ["test/*4.png", "test/test/*4.png", "test/unknown/*4.png"])
def test_with_an_unlabelled_test_folder_scores_are_on_the_validation_folder(tmp_path, flat):
    dataset = load(write_images(tmp_path, *(path.replace("test", "valid") for path in PETS), flat))
    assert contents(dataset) == PET_COUNTS
    assert "Scores are on valid/, since test/ has no labels." in said(dataset)


def test_our_own_output_is_never_data(tmp_path, monkeypatch):
    monkeypatch.chdir(write_images(tmp_path, "cat/*5.png", "dog/*5.png"))
    monkeypatch.setenv("SKCL_CACHE", str(tmp_path / "cache"))
    before = load(".")
    for out in ("runs", "elsewhere"):
        (run := tmp_path / out / "data/native-own/bcl@1/seed0").mkdir(parents=True)
        (run / "config.json").write_text("{}")
    for out in ("runs/reports/a", "report", "."):
        write_outputs(tmp_path / out, "report", {"figures/curves.png": (tmp_path / "cat/0.png").read_bytes()})
    after = load(".")
    assert after.fingerprint == before.fingerprint
    assert "3 images that skcl wrote" in said(after)


def test_a_class_may_be_called_runs(tmp_path):
    assert load(write_images(tmp_path, "runs/*5.png", "walks/*5.png")).class_names == ("runs", "walks")


@pytest.mark.parametrize("names", [("A", "A-"), ("-1", "1"), ("A", "a")])
def test_names_that_nearly_match_are_two_classes(tmp_path, names):
    first, second = names
    write_images(tmp_path, f"train/{first}/*3.png", f"train/{second}/*2.png", f"test/{second}/*2.png")
    assert contents(load(tmp_path)) == {"train": {first: 3, second: 2}, "test": {second: 2}}


def test_a_folder_whose_name_is_not_utf8_is_named(tmp_path):
    write_images(tmp_path, os.fsdecode(b"caf\xe9/*5.png"), "tea/*5.png")
    with pytest.raises(UserError, match=r"not UTF-8: caf\\xe9\. Rename"):
        load(tmp_path)


def test_a_file_whose_name_is_not_utf8_is_used_or_can_be_printed(tmp_path):
    dataset = load(write_images(tmp_path, *PETS, os.fsdecode(b"train/cat/\xe9.png"), os.fsdecode(b"\xe9.png")))
    assert contents(dataset)["train"]["cat"] == 4
    assert rb"\xe9.png" in said(dataset).encode()


NESTED = ("Fruit/Apple/Gala", "Fruit/Apple/Other", "Fruit/Kiwi", "Milk", "Roots/Other", "Roots/Roots")


def test_leaves_are_classes_and_their_parents_superclasses(tmp_path):
    root = write_images(tmp_path / "shop", *(f"train/{leaf}/*2.png" for leaf in NESTED))
    write_images(root, "test/Roots/Other/*1.png", "test/gala/*2.png")
    dataset = load(root, classes="leaf")
    assert dict(zip(dataset.class_names, dataset.superclasses, strict=True)) == {
        "Fruit/Apple/Other": "Apple",
        "Gala": "Apple",
        "Kiwi": "Kiwi",
        "Milk": "Milk",
        "Roots": "Roots",
        "Roots/Other": "Roots",
    }
    assert (dataset.name, contents(dataset)["test"]) == ("shop-leaf", {"Gala": 2, "Roots/Other": 1})


def test_merging_leaves_is_never_silent(tmp_path):
    dataset = load(write_images(tmp_path, *(f"{leaf}/*2.png" for leaf in NESTED)))
    assert (dataset.class_names, dataset.superclasses) == (("Fruit", "Milk", "Roots"), None)
    assert "merged into one class each: Fruit (3), Roots (2). With --classes leaf" in said(dataset)


def test_a_validation_folder_beside_the_test_folder(tmp_path):
    before = load(write_images(tmp_path, *PETS))
    dataset = load(write_images(tmp_path, "valid/Dog/*2.png", "valid/gnu/*1.png"))
    assert contents(dataset) == PET_COUNTS | {"validation": {"dog": 2}}
    assert "1 image in valid/, of classes that have no training image" in said(dataset)
    assert (dataset.fingerprint, before.validation_fingerprint) == (before.fingerprint, None)
    assert load(tmp_path, val_share=0).validation is None


def test_validation_images_are_held_out_before_the_cut_and_whatever_its_seed(tmp_path):
    write_images(tmp_path, "train/cat/*9.png", "train/dog/*8.png", "train/gnu/*1.png", *PETS[2:])
    plain, dataset = load(tmp_path), load(tmp_path, val_share=0.25, imbalance=4)
    assert contents(dataset)["validation"] == {"cat": 2, "dog": 2}
    assert sorted([*dataset.uncut.digests, *dataset.validation.digests]) == sorted(plain.train.digests)
    other = load(tmp_path, val_share=0.25, imbalance=4, subset_seed=1)
    assert other.validation_fingerprint == dataset.validation_fingerprint
    assert other.name.endswith("-val0.25-imb4")


def test_files_are_in_the_order_of_sorted_paths(tmp_path):
    write_images(tmp_path, "a.png", "a/z.png", "a b/c.png", "a-.png", "B.png")
    assert image_files(tmp_path, Counter()) == sorted(tmp_path.rglob("*.png"))


def test_superclasses_of_one_name_in_two_branches_stay_two(tmp_path):
    leaves = ("Fruit/Other/Fig", "Fruit/Other/Date", "Roots/Other/Yam")
    dataset = load(write_images(tmp_path, *(f"{leaf}/*2.png" for leaf in leaves)), classes="leaf")
    assert dataset.superclasses == ("Fruit/Other", "Fruit/Other", "Roots/Other")


@pytest.mark.parametrize(
    ("paths", "named"),
    [
        ([f"{name}/{split}/*2.png" for name in ("cat", "dog") for split in ("train", "test")], "cat/, dog/"),
        ([*(f"archive/pets/{path}" for path in PETS), "figures/*3.png"], "archive/"),
    ],
)
def test_splits_inside_a_class_are_never_mixed_silently(tmp_path, paths, named):
    with pytest.raises(UserError, match=f"classes: {named}. .*--layout classes"):
        load(write_images(tmp_path, *paths))
    assert load(tmp_path, layout="classes").warnings == ()


def test_folds_do_not_become_classes(tmp_path):
    write_images(tmp_path, *(f"fold_{fold}/{name}/*2.png" for fold in range(5) for name in "ab"))
    with pytest.raises(UserError, match=r"--classes inner.*--layout classes"):
        load(tmp_path)
    dataset = load(tmp_path, classes="inner")
    assert contents(dataset) == {"train": {"a": 8, "b": 8}, "test": {"a": 2, "b": 2}}
    assert len({name.split("/")[0] for name in dataset.test.names}) == 1
    assert len(load(tmp_path, layout="classes").class_names) == 5


@pytest.mark.parametrize("test", ["test/east/", "test/"])
def test_sites_inside_a_split(tmp_path, test):
    write_images(
        tmp_path, *(f"{site}{name}/*2.png" for site in ("train/north/", "train/south/", test) for name in "ab")
    )
    with pytest.raises(UserError, match=r"--classes inner.*--layout splits"):
        load(tmp_path)
    assert contents(load(tmp_path, classes="inner")) == {"train": {"a": 4, "b": 4}, "test": {"a": 2, "b": 2}}


def test_masks_are_not_trained_on(tmp_path):
    write_images(tmp_path, *(f"{name}/{kind}/*5.png" for name in "ab" for kind in ("images", "masks")))
    with pytest.raises(UserError, match="--subfolder images"):
        load(tmp_path)
    dataset = load(tmp_path, subfolder="images")
    assert contents(dataset) == {"train": {"a": 4, "b": 4}, "test": {"a": 1, "b": 1}}
    assert all("/images/" in name for name in dataset.train.names) and dataset.passed_over[0].images == 10
    with pytest.raises(UserError, match="no folder photos"):
        load(tmp_path, subfolder="photos")


@pytest.mark.parametrize("names", [("images", "masks"), ("scans_part_1", "scans_part_2"), ("fold0", "fold1")])
def test_folders_that_only_store_images_are_no_classes(tmp_path, names):
    with pytest.raises(UserError, match=r"--train-list.*--layout classes"):
        load(write_images(tmp_path, *(f"{name}/*5.png" for name in names)))
    assert load(tmp_path, layout="classes").class_names == names
