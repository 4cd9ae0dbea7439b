import json
import shutil
from dataclasses import asdict, fields

import pytest

from skcl.cli.data_options import DataOptions
from skcl.data.loading import load_dataset
from skcl.data.record import DataRecord
from skcl.data.spec import INTERNAL_FIELDS, DataSpec
from skcl.runs.migration.data import continued, stored_spec
from tests.support.images import load, write_images

PETS = ("train/cat/*3.png", "train/cat/b/*2.png", "train/Dog/*2.png", "test/cat/*1.png", "test/dog/*1.png")
RELEASED_KEYS = [field.name for field in fields(DataRecord)][:10]


def plain(root):
    write_images(root, *PETS, "extra/*2.png")


def with_validation(root):
    write_images(root, *PETS, "val/cat/*2.png")


def with_link(root):
    (write_images(root, *PETS, "extra/*2.png") / "train/cat/a").symlink_to(root / "extra")


def unpacked(root):
    write_images(root, *(f"seg_{split}/seg_{split}/{name}/*5.png" for split in ("train", "test") for name in "ab"))


def held_out(root):
    write_images(root, "cat/*9.png", "cat/more/*4.png", "Dog/*3.png", "_gnu/*1.png")


# What release 0.1.0 made of each folder, and whether today's rules make the same of it.
RELEASED = {
    plain: ("5f1b1bdb2c5d4060", True),
    with_validation: ("5f1b1bdb2c5d4060", True),
    held_out: ("a6ee6bea01b489be", True),
    with_link: ("5f1b1bdb2c5d4060", False),
    unpacked: ("54d2df4a1aa161a2", False),
}


@pytest.mark.parametrize("write", RELEASED)
def test_a_released_run_keeps_its_images(tmp_path, write):
    write(root := tmp_path / "pets")
    fingerprint, same_today = RELEASED[write]
    today = load(root)
    assert (today.name, today.fingerprint == fingerprint) == ("pets", same_today)
    stored = DataRecord(**{key: getattr(DataRecord.of(today), key) for key in RELEASED_KEYS})
    for spec in (stored_spec(stored), continued(stored, DataSpec(str(root)))):
        again = load_dataset(spec)
        assert (again.name, again.fingerprint, again.validation) == ("pets", fingerprint, None)


def test_a_record_gives_back_every_option_from_any_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(write_images(tmp_path, "pets/in/cat/*9.png", "pets/out/elk/*9.png"))
    shutil.copy("pets/in/cat/0.png", "pets/in/cat/copy.png")
    (tmp_path / "test.txt").write_text("in/cat/copy.png cat\nout/elk/0.png elk\n")
    options = DataOptions(test_list="test.txt", classes="leaf", val_share=0.1, max_per_class=8, pixel_max=4095)
    dataset = load_dataset(options.spec("pets", subset_seed=3))
    record = DataRecord(**json.loads(json.dumps(asdict(DataRecord.of(dataset)))))
    monkeypatch.chdir("/")
    assert {stored_spec(record)} == {dataset.spec}
    assert DataRecord.of(load_dataset(stored_spec(record))) == record
    assert (record.superclasses, record.validation_images) == (["in", "out"], 2)
    assert "copy.png = in/cat/0.png" in record.warnings[0]


def test_every_field_of_the_spec_is_an_option_with_the_same_default():
    assert DataOptions().spec("data") == DataSpec("data")
    assert {field.name for field in fields(DataOptions)} | {
        "source",
        "subset_seed",
        "for_trials",
        *INTERNAL_FIELDS,
    } == set(vars(DataSpec()))
