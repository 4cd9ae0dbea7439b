import json
import pickle
from dataclasses import asdict

import numpy as np
import pytest
import torch
from PIL import Image

from skcl import Data, UserError
from skcl.data.loading import load_dataset
from skcl.data.record import DataRecord
from skcl.data.spec import DataSpec
from skcl.runs.migration.data import stored_spec

IMAGES = np.random.default_rng(0).integers(256, size=(30, 12, 12, 3), dtype=np.uint8)
LABELS = np.arange(30) % 3
TEST = (IMAGES[:6] // 2, LABELS[:6])


def load(data, **options):
    return load_dataset(DataSpec(data.name, arrays=data, **options))


@pytest.mark.parametrize(
    "form",
    [
        lambda images: images.transpose(0, 3, 1, 2),
        lambda images: images / 255,
        lambda images: images.astype(np.float32),
        lambda images: images.astype(np.int64),
        lambda images: torch.tensor(images / 255, requires_grad=True).permute(0, 3, 1, 2),
        lambda images: list(torch.tensor(images / 255).permute(0, 3, 1, 2)),
        lambda images: [Image.fromarray(image) for image in images],
        lambda images: np.concatenate([images, np.full_like(images[..., :1], 255)], axis=3),
    ],
)
def test_every_form_of_the_same_images_gives_the_same_pixels(form):
    dataset = load(Data((form(IMAGES), torch.tensor(LABELS)), (form(TEST[0]), TEST[1][:, None] * 1.0)))
    assert np.array_equal(dataset.train.images, IMAGES) and np.array_equal(dataset.test.images, TEST[0])
    assert np.array_equal(dataset.train.labels, LABELS) and dataset.class_names == ("0", "1", "2")


def test_grey_images_are_resized_as_files_are():
    data = Data((IMAGES[..., 0], LABELS), (TEST[0][..., 0], TEST[1]))
    assert np.array_equal(load(data).train.images, IMAGES[..., :1].repeat(3, axis=3))
    assert load(data, image_size=20).image_size == 20
    assert load(Data((IMAGES[:, :9], LABELS))).image_size == 32


def test_labels_keep_their_classes():
    text = np.array(["owl", "Cat", "bee"])[LABELS]
    for data in (Data((IMAGES, list(text))), Data((IMAGES, LABELS), class_names=["owl", "Cat", "bee"])):
        dataset = load(data)
        for split in dataset.splits.values():
            rows = [int(name.removeprefix("train/")) for name in split.names]
            assert [dataset.class_names[label] for label in split.labels] == text[rows].tolist()
            assert np.array_equal(split.images, IMAGES[rows])
        assert np.bincount(dataset.test.labels).tolist() == [2, 2, 2]
    assert Data((IMAGES, LABELS * 5 + 2)).class_names == ("2", "7", "12")


def test_cuts_and_validation_apply_and_the_callers_arrays_stay_their_own():
    images = IMAGES.copy()
    data = Data((images, LABELS), TEST, groups=np.arange(30) // 2, name="digits-lt")
    images[:] = 0
    dataset = load(data, imbalance=4, val_share=0.2)
    assert dataset.name == "digits-lt-val0.2-imb4" and dataset.class_counts.tolist() == [8, 4, 2]
    rows = np.array([int(name.removeprefix("train/")) for name in dataset.train.names])
    assert np.array_equal(dataset.train.images, IMAGES[rows])
    assert np.array_equal(dataset.train.groups[:, None] == dataset.train.groups, rows[:, None] // 2 == rows // 2)
    assert load_dataset(pickle.loads(pickle.dumps(dataset.spec))).fingerprint == dataset.fingerprint


def test_a_record_holds_no_pixels_and_says_so():
    dataset = load(Data((IMAGES, LABELS), TEST))
    record = DataRecord(**json.loads(json.dumps(asdict(DataRecord.of(dataset)))))
    assert record.test_fingerprint == load(Data((IMAGES[:9], LABELS[:9]), TEST)).test_fingerprint
    assert record.test_fingerprint != load(Data((IMAGES, LABELS), (TEST[0][::-1], TEST[1][::-1]))).test_fingerprint
    with pytest.raises(UserError, match="arrays"):
        stored_spec(record)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"train": IMAGES}, "pair"),
        ({"train": ((IMAGES - 128.0) / 64, LABELS)}, "normalised"),
        ({"train": (IMAGES / 100, LABELS)}, "normalised"),
        ({"train": (IMAGES * np.uint16(16), LABELS)}, "4080"),
        ({"train": (np.where(IMAGES > 3, IMAGES, np.nan), LABELS)}, "NaN"),
        ({"train": (IMAGES / 255, LABELS), "test": (TEST[0] * 1.0, TEST[1])}, "alike"),
        ({"train": (IMAGES.reshape(30, -1), LABELS)}, "shape"),
        ({"train": (IMAGES[:, :3], LABELS)}, "shape"),
        ({"train": (["a.png"] * 30, LABELS)}, "folder"),
        ({"train": (IMAGES[:0], LABELS[:0])}, "no image"),
        ({"train": (IMAGES, LABELS[1:])}, "29"),
        ({"train": (IMAGES, np.eye(3)[LABELS])}, "argmax"),
        ({"train": (IMAGES, LABELS / 2)}, "whole"),
        ({"train": (IMAGES, ["a", "b", float("nan")] * 10)}, "position 2"),
        ({"train": (IMAGES, ["cat", "Cat", "dog"] * 10)}, "one name"),
        ({"train": (IMAGES, LABELS * 0)}, "1 classes"),
        ({"test": (TEST[0], TEST[1] + 1)}, "no training image: 3"),
        ({"test": (TEST[0], TEST[1] * 0 - 1)}, "-1"),
        ({"test": (TEST[0], list("012012"))}, "text"),
        ({"class_names": ["a", "b"]}, "class_names"),
        ({"groups": [1, 2]}, "groups"),
        ({"groups": {"val": LABELS}}, "val"),
        ({"name": "../up"}, "folder"),
    ],
)
def test_what_would_be_garbage_is_refused(arguments, cause):
    with pytest.raises(UserError, match=cause):
        Data(**{"train": (IMAGES, LABELS)} | arguments)


def test_a_class_with_no_training_image_is_named():
    with pytest.raises(UserError, match="gnu"):
        load(Data((IMAGES, LABELS), class_names=["a", "b", "c", "gnu"]))
