"""What belongs together stays together in every split that skcl makes, and a user's own split is checked."""

import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.datasets import load_digits

from skcl import Data, UserError
from skcl.data.copies import SharedGroups
from skcl.data.held_out import half_b, held_out
from skcl.data.loading import load_dataset
from skcl.data.near_copies import connected
from skcl.data.record import DataRecord
from skcl.data.spec import DataSpec
from skcl.runs.migration.data import continued, stored_spec
from tests.support.images import load, write_images
from tests.support.photos import photos

PETS = ("train/cat/*3.png", "train/dog/*2.png", "test/cat/*1.png", "test/dog/*1.png")


def scene(seed, size=(96, 64)):
    blobs = np.random.default_rng(seed).integers(256, size=(9, 9, 3), dtype=np.uint8)
    return Image.fromarray(blobs).resize(size, Image.Resampling.BICUBIC)


def as_jpeg(image, quality=60):
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def versions(image):
    return [
        image,
        image,
        image.resize((48, 32)),
        image.resize((64, 64)),
        as_jpeg(image),
        as_jpeg(ImageOps.mirror(image)),
    ]


def load_arrays(images, labels, options=None, **arguments):
    return load_dataset(DataSpec(arrays=Data((images, labels), **arguments), **options or {}))


def sides(dataset):
    """The names in each part that skcl made."""
    test, in_b = dataset.test.names, dataset.in_half_b
    return [set(names) for names in (dataset.train.names, dataset.validation.names, test[in_b], test[~in_b])]


def owners(dataset, per_owner):
    return [{int(name.split("/")[1]) // per_owner for name in names} for names in sides(dataset)]


def test_copies_and_near_copies_stay_together():
    # More images than one leaf of the search holds.
    images = [version for seed in range(100) for version in versions(scene(seed))]
    dataset = load_arrays(images, np.arange(600) // 300, {"val_share": 0.25})
    assert [len(scenes) for scenes in owners(dataset, 6)] == [60, 20, 10, 10]
    assert len(np.unique(dataset.train.groups)) == 60 and dataset.warnings == ()


def test_many_copies_of_one_photograph_are_one_set():
    photo = Image.fromarray(photos(3, 200)[0])
    images = [as_jpeg(photo, quality) for quality in range(60, 90)] + [scene(seed) for seed in range(30)]
    groups = load_arrays(images, np.arange(60) // 45, test=(images[-2:], [1, 1])).train.groups
    assert len(set(groups[:30])) == 1 and len(set(groups)) == 31


def test_groups_stay_together():
    images = np.random.default_rng(0).integers(256, size=(160, 8, 8), dtype=np.uint8)
    dataset = load_arrays(images, np.arange(160) // 80, {"val_share": 0.25}, groups=np.arange(160) // 4)
    assert [len(patients) for patients in owners(dataset, 4)] == [24, 8, 4, 4]


def flat_images():
    noise = np.random.default_rng(0).integers(2, size=(200, 32, 32))
    return (np.arange(200)[:, None, None] + noise).astype(np.uint8)


def enlarged_digits():
    return [Image.fromarray(digit).resize((32, 32)) for digit in (load_digits().images[:600] * 15).astype(np.uint8)]


def one_shape_in_many_colours():
    disc = np.hypot(*np.mgrid[-12:20, -16:16])[..., None] < 14
    return np.array([disc * colour * 85 for colour in np.array(list(np.ndindex(4, 4, 4)))[1:]], np.uint8)


@pytest.mark.parametrize(
    "make", [flat_images, enlarged_digits, one_shape_in_many_colours, lambda: load_digits().images]
)
def test_images_that_only_look_alike_are_not_joined(make):
    images = make()
    dataset = load_arrays(images, np.arange(len(images)) % 2)
    sizes = np.bincount(np.concatenate([split.copy_sets for split in dataset.splits.values()]))
    assert sizes.max() <= 2 and (sizes > 1).sum() <= len(images) // 200


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_no_setting_and_no_file_name_moves_a_split(tmp_path, suffix):
    for index in range(30):
        (folder := tmp_path / "ab"[index % 2]).mkdir(exist_ok=True)
        scene(index, (400, 300)).save(folder / f"{index}.{suffix}")
    first, *others = (sides(load(tmp_path, image_size=size, val_share=0.2)) for size in (8, 9, 32, 100))
    assert others == [first] * 3
    for file in list(tmp_path.glob("*/*")):
        file.rename(file.with_name(f"{100 - int(file.stem)}_{file.name}"))
    renamed = sides(load(tmp_path, val_share=0.2))
    assert [{name[:2] + name.partition("_")[2] for name in names} for names in renamed] == first


def test_a_stored_run_keeps_the_split_that_depended_on_its_size(tmp_path):
    today = load(write_images(tmp_path, "cat/*9.png", "dog/*9.png"), image_size=9, val_share=0.2)
    record = replace(DataRecord.of(today), folder_rules=2)
    old = load_dataset(stored_spec(record))
    for label in (0, 1):
        assert old.test.digests[old.test.labels == label].max() < old.train.digests[old.train.labels == label].min()
    assert old.fingerprint != today.fingerprint
    assert continued(record, today.spec).rules == old.spec.rules
    assert continued(record, replace(today.spec, val_share=0.1)).rules == today.spec.rules


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 12)), min_size=1, max_size=60), st.floats(0.05, 0.5))
def test_any_groups_are_kept_whole_in_any_order_and_every_class_keeps_an_image(rows, share):
    labels, groups = np.array(rows).T
    labels = np.unique(labels, return_inverse=True)[1]
    generator = np.random.default_rng(len(rows))
    identities, order = generator.integers(2**64, size=len(rows), dtype=np.uint64), generator.permutation(len(rows))
    for divide in (lambda *columns: held_out(*columns, share), half_b):
        chosen = divide(labels, identities, groups)
        assert not set(groups[chosen]) & set(groups[~chosen])
        assert np.array_equal(divide(labels[order], identities[order], 50 - groups[order]), chosen[order])
    assert set(labels[~held_out(labels, identities, groups, share)]) == set(labels)
    assert half_b(labels, identities, groups).any() == (len(set(groups)) > 1)
    # Images that stand alone are dealt out as they always were.
    assert np.array_equal(
        np.flatnonzero(half_b(labels, identities, None)), np.sort(np.lexsort((identities, labels))[1::2])
    )


def test_a_class_of_two_large_groups_gives_one():
    labels, groups = np.repeat([0, 1], [10, 11]), np.r_[:10, [10] * 6, [11] * 5]
    assert np.bincount(labels[held_out(labels, np.arange(21, dtype=np.uint64), groups, 0.2)]).tolist() == [2, 5]


def test_data_that_cannot_be_divided_are_refused_and_one_test_site_is_named():
    images, labels = [scene(seed) for seed in range(12)], np.arange(12) % 2
    with pytest.raises(UserError, match="2 groups"):
        load_arrays(images, labels, groups=labels)
    dataset = load_arrays(images, labels, groups=np.arange(12) // 6)
    assert dataset.in_half_b.sum() == 3
    assert [(type(one), one.split) for one in dataset.overlaps] == [(SharedGroups, "half_a")]


def test_a_users_split_that_divides_a_group_gets_a_warning():
    images = [scene(seed) for seed in range(7)]
    groups = {"train": ["ann", "bob", "bob", "cy"], "test": ["di", "bob", "eve"]}
    dataset = load_arrays(images[:4], [0, 1, 1, 0], test=(images[4:], [0, 1, 0]), groups=groups)
    assert dataset.overlaps == (SharedGroups("test", "train", 1, 3, (("test/1", "train/1"),)),)
    assert dataset.warnings == (str(dataset.overlaps[0]),) and dataset.copies == ()


def test_copies_are_found_between_any_two_splits(tmp_path):
    assert load(write_images(tmp_path, *PETS, "val/cat/*2.png")).warnings == ()
    (tmp_path / "val/dog").mkdir()
    for original, copy in (("train/dog/0", "val/dog/y"), ("val/cat/0", "test/cat/z")):
        shutil.copy(tmp_path / f"{original}.png", tmp_path / f"{copy}.png")
    ImageOps.mirror(Image.open(tmp_path / "train/cat/1.png")).save(tmp_path / "test/cat/x.jpg")
    dataset = load(tmp_path)
    assert [(one.split, one.images, one.total, *one.examples) for one in dataset.copies] == [
        ("validation", 1, 3, ("val/dog/y.png", "train/dog/0.png")),
        ("test", 1, 4, ("test/cat/x.jpg", "train/cat/1.png")),
        ("test", 1, 4, ("test/cat/z.png", "val/cat/0.png")),
    ]
    assert dataset.warnings == tuple(map(str, dataset.copies))


def test_copies_follow_the_cut_that_a_seed_draws(tmp_path):
    write_images(tmp_path, *PETS)
    shutil.copy(tmp_path / "train/cat/0.png", tmp_path / "test/cat/seen.png")
    dataset = load(tmp_path, max_per_class=1)
    kept, left_out = (replace(dataset, train=dataset.uncut.take([first, -1])) for first in (0, 1))
    assert "seen.png = train/cat/0.png" in kept.warnings[0]
    assert left_out.warnings == ()


def test_copies_within_a_users_test_set_share_a_half(tmp_path):
    write_images(tmp_path, *PETS)
    shutil.copy(tmp_path / "test/cat/0.png", tmp_path / "test/cat/again.png")
    dataset = load(tmp_path)
    assert dataset.in_half_b.tolist() == [False, False, True] and dataset.warnings == ()


def test_one_photograph_in_two_classes_is_named(tmp_path):
    Image.open(write_images(tmp_path, *PETS) / "train/cat/1.png").save(tmp_path / "train/dog/also.jpg")
    (warning,) = load(tmp_path).warnings
    assert "train/cat/1.png (cat) = train/dog/also.jpg (dog)" in warning


@pytest.mark.parametrize("links", [0, 30, 150, 1000])
def test_linked_items_get_the_numbers_of_scipys_components(links):
    pairs = np.random.default_rng(links).integers(300, size=(links, 2))
    expected = connected_components(coo_array((np.ones(links), tuple(pairs.T)), shape=(300, 300)), directed=False)[1]
    assert np.array_equal(connected(300, pairs), expected)
