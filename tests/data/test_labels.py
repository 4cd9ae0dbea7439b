"""Labels come from the right column, and mean one class in every split."""

import csv
import json
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skcl import Data, UserError
from skcl.data.copies import SharedGroups
from skcl.data.layout import find_layout
from skcl.data.lists import read_list
from skcl.data.loading import load_dataset
from skcl.data.record import DataRecord
from skcl.data.spec import DataSpec
from skcl.runs.migration.data import stored_spec
from skcl.sweep.study import find_study
from tests.support.images import contents, load, said, write_images

NAMES = ("cat", "dog", "owl")
TRUTH = {f"{index}.png": NAMES[index % 3] for index in range(60)}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("labels"), *TRUTH)


def write(root, header, form, name="list.csv", rows=range(60)):
    lines = [
        form.format(
            index=index,
            path=f"{index}.png",
            name=NAMES[index % 3],
            number=index % 3,
            marks=[int(index % 3 == label) for label in range(3)],
            width=640 + 160 * (index % 2),
            split="test" if index >= 48 else "train",
            patient=index // 12 * 3 + index % 3,
        )
        for index in rows
    ]
    (root / name).write_text("\n".join([header] * bool(header) + lines))
    return name


def labels(root, name, **options):
    layout = find_layout(DataSpec(str(root), train_list=name, **options))
    return {
        role: {path: label for label, paths in zip(layout.class_names, classes, strict=True) for path in paths}
        for role, classes in layout.files.items()
    }


@pytest.mark.parametrize(
    ("header", "form", "name"),
    [
        ("filename, cat, dog, owl", "{path}, {marks[0]}, {marks[1]}, {marks[2]}", "list.csv"),
        ("image,cat,dog,owl,UNK", "{index},{marks[0]}.0,{marks[1]}.0,{marks[2]}.0,0.0", "list.csv"),
        ("image,label,dataset", "{path},{name},vienna", "list.csv"),
        (",photo,class", "{index},{path},{name}", "list.csv"),
        ("image_id class_id label path", "{index} {number} {name} {path}", "list.txt"),
        ("", '{{"file_name": "{path}", "label": "{name}"}}', "metadata.jsonl"),
        ("", '{{"file_name": "{path}", "labels": ["{name}"], "box": [1, 2]}}', "lines.json"),
    ],
)
def test_a_table_is_read_by_its_headings(root, header, form, name):
    assert labels(root, write(root, header, form, name)) == {"train": TRUTH}


@pytest.mark.parametrize(
    ("header", "form", "advice", "column"),
    [
        ("filename,width,height,kind", "{path},{width},480,{name}", "filename, width, height, kind", "label=kind"),
        ("# filename,width,kind", "{path},{width},{name}", "width, kind", "label=kind"),
        ("filename width kind", "{path} {width} {name}", "width, kind", "label=kind"),
        ("photo;size;kind", "{path};{width};{name}", "size, kind", "label=kind"),
        ("image_id,dx", "{index},{name}", "image_id, dx", "label=dx"),
        ("path,category,species", "{path},animal,{name}", "disagree", "label=species"),
        ("path,age,cat,dog,owl", "{path},{index},{marks[0]},{marks[1]},{marks[2]}", "age", "label=cat,dog,owl"),
        ("", "{path},{width},480,{name}", "no header", "label=4"),
        ("", "{path} {width} 480 {name}", "no header", "label=4"),
        ("", "{path} {name} {width}", "several values", "label=2"),
        ("", "{index},{name}", "no header", "path=1"),
        ("", "{index} {name}", "suffix", "path=1"),
        ("", "TRAIN,{path},{name}", "no header", "path=2"),
    ],
)
def test_a_doubt_is_refused_with_the_option_that_decides(root, header, form, advice, column):
    with pytest.raises(UserError, match=f"{advice}.*--column {column}"):
        labels(root, name := write(root, header, form))
    assert labels(root, name, column=column) == {"train": TRUTH}


@pytest.mark.parametrize(
    ("header", "form", "message"),
    [
        ("filename,cat,dog,owl", "{path},1,{marks[1]},{marks[2]}", "line 3 .*multi-label"),
        ("filename,cat,dog", "{path},{marks[0]},{marks[1]}", "line 4: .*no label"),
        ("", "{path},{marks[0]},{marks[1]},{marks[2]}", "Add a header"),
        ("", "{path} {name} train", "several values"),
        ("path,label", "{path},\"['cat', '{name}']\"", "multi-label"),
        ("path,label,label", "{path},{name},{width}", "twice"),
    ],
)
def test_what_gives_no_one_label_is_refused(root, header, form, message):
    with pytest.raises(UserError, match=message):
        labels(root, write(root, header, form))


@pytest.mark.parametrize(
    ("header", "form"),
    [("", "{path} {name} {split}"), ("", "{path},{split},{name}"), ("path,label,phase", "{path},{name},{split}")],
)
def test_test_rows_are_never_trained_on(root, header, form):
    found = labels(root, write(root, header, form))
    assert found == {"train": dict(list(TRUTH.items())[:48]), "test": dict(list(TRUTH.items())[48:])}


def test_a_bare_name_is_found_where_it_is_unique(tmp_path):
    write_images(tmp_path, *(f"part_{index // 3 + 1}/{index}.png" for index in range(6)))
    name = write(tmp_path, "image_id,dx", "{index},{name}", rows=range(6))
    assert labels(tmp_path, name, column="label=dx")["train"]["part_2/4.png"] == "dog"
    write_images(tmp_path, "part_2/0.png")
    with pytest.raises(UserError, match=r"part_1/0\.png, part_2/0\.png"):
        labels(tmp_path, name, column="label=dx")


def test_a_missing_training_image_is_not_found_among_the_test_images(tmp_path):
    write_images(tmp_path, "train/*5.png", "test/5.png")
    with pytest.raises(UserError, match="1 of 6"):
        labels(tmp_path, write(tmp_path, "id,label", "{index},{name}", rows=range(6)))


def coco(root, name, rows, order, extra=()):
    stored = {
        "images": [{"id": 100 + row, "file_name": f"{row}.png", "width": 32} for row in rows],
        "annotations": [*({"image_id": 100 + row, "category_id": order[row % 3]} for row in [*rows, rows[0]]), *extra],
        "categories": [
            {"id": id_, "name": name, "supercategory": "all"} for id_, name in zip(order, NAMES, strict=True)
        ],
    }
    (root / name).write_text(json.dumps(stored, indent=1))
    return name


def test_coco_files_meet_by_the_names_of_their_categories(root):
    test = coco(root, "test.json", range(48, 60), (3, 1, 2))
    found = labels(root, coco(root, "train.json", range(48), (1, 2, 3)), test_list=test)
    assert found["train"] | found["test"] == TRUTH
    with pytest.raises(UserError, match=r"entry 1: 0\.png .*multi-label"):
        labels(root, coco(root, "train.json", range(48), (1, 2, 3), [{"image_id": 100, "category_id": 2}]))
    with pytest.raises(UserError, match="COCO"):
        labels(root, coco(root, "train.json", range(48), (1, 2, 3), [{"image_id": 100, "category_id": 9}]))


def test_arrays_and_workbooks_are_named_with_the_way_in(root):
    for name in ("images.npz", "labels.xlsx"):
        (root / name).touch()
    with pytest.raises(UserError, match=r"skcl\.Data"):
        load(root / "images.npz")
    with pytest.raises(UserError, match="CSV"):
        labels(root, "labels.xlsx")


@pytest.mark.parametrize(("label", "rows"), [("-1", range(57, 60)), ("0", range(48, 60)), ("nan", range(57, 60))])
def test_an_unlabelled_test_list_is_refused(root, label, rows):
    test = write(root, "", "{path} " + label, "test.txt", rows)
    with pytest.raises(UserError, match="unlabelled"):
        labels(root, write(root, "", "{path} {number}", rows=range(48)), test_list=test)


def test_minus_one_is_a_class_only_beside_one_or_by_name(root):
    (root / "signs.txt").write_text("0.png -1\n1.png 1\n")
    assert labels(root, "signs.txt")["train"] == {"0.png": "-1", "1.png": "1"}
    (root / "signs.txt").write_text("0.png -1\n1.png 1\n2.png 0\n")
    with pytest.raises(UserError, match="--class-names"):
        labels(root, "signs.txt")
    (root / "names.txt").write_text("-1 cat\n1 dog\n0 owl\n")
    assert labels(root, "signs.txt", class_names="names.txt")["train"] == dict(list(TRUTH.items())[:3])


def test_two_spellings_of_a_label_are_not_two_classes(root):
    (root / "train.txt").write_text("0.png cat\n1.png dog\n3.png Cat\n")
    with pytest.raises(UserError, match="cat = Cat"):
        labels(root, "train.txt")


def test_a_grade_with_a_minus_is_not_the_grade_without(root):
    (root / "train.txt").write_text("0.png A\n1.png B\n")
    (root / "test.txt").write_text("2.png A-\n3.png B\n")
    with pytest.raises(UserError, match="No training image"):
        labels(root, "train.txt", test_list="test.txt")


def test_numbers_are_checked_against_the_names_beside_them(root):
    (root / "test.csv").write_text("path,label,species\n58.png,0,dog\n59.png,1,owl\n")
    with pytest.raises(UserError, match=r"label 0 is dog, but in list\.csv it is cat"):
        labels(root, write(root, "path,label,species", "{path},{number},{name}", rows=range(48)), test_list="test.csv")


def patients(split):
    return {index // 12 * 3 + index % 3 for index in (int(name.removesuffix(".png")) for name in split.names)}


@pytest.mark.parametrize(
    ("headings", "cells", "column"),
    [
        ("patient_id", "{patient}", ()),
        ("Lesion ID,PatientID", "{index},P{patient}", ()),
        ("patient,site", "{patient},{width}", ()),
        ("site,animal", "{patient},{name}", ()),
        ("herd", "{patient}", {"group": "Herd"}),
    ],
)
def test_a_tables_groups_stay_together(root, headings, cells, column):
    name = write(root, f"image,label,{headings}", "{path},{name}," + cells)
    dataset = load(root, train_list=name, column=column, val_share=0.25)
    assert [len(patients(split)) for split in dataset.splits.values()] == [9, 3, 3]
    assert len(np.unique(dataset.test.groups)) == 3 and "one group" in said(dataset)
    assert load(root, train_list=name, column={"group": None}).test.groups is None


def test_an_unknown_patient_is_no_group(root):
    assert load(root, train_list=write(root, "image,label,patient", "{path},{name},NA")).test.groups is None


def test_a_users_lists_that_share_a_patient_get_a_warning(root):
    train = write(root, "image,label,patient_id", "{path},{name},{patient:03}", rows=range(45))
    test = write(root, "Patient;image;label", "{patient}.0;{path};{name}", "test.csv", range(45, 60))
    (overlap,) = load(root, train_list=train, test_list=test).overlaps
    assert (type(overlap), overlap.images) == (SharedGroups, 3)


def test_columns_are_given_alike_to_a_command_a_study_and_a_stored_run(root, tmp_path, skcl):
    name = write(root, "photo,dx,herd", "{path},{name},{patient}")
    dataset = load(root, train_list=name, column={"label": "dx", "group": "herd"})
    told = skcl("inspect", root, "--train-list", name, "--column", "label=dx", "--column", "group=herd", "--json")
    assert json.loads(told.out)["fingerprint"] == dataset.fingerprint
    record = DataRecord(**json.loads(json.dumps(asdict(DataRecord.of(dataset)))))
    assert stored_spec(record).column == dataset.spec.column and record == DataRecord.of(dataset)
    (study := tmp_path / "study.toml").write_text(
        'variants = "ce"\nepochs = 1\ncolumn = {label = "dx", group = "herd"}'
    )
    assert next(find_study(str(study)).blocks[0].requests(tmp_path)).data.column == dataset.spec.column


@pytest.mark.parametrize(
    ("column", "message"),
    [("dx", "OURS=THEIRS"), ("label=diagnosis", "photo, dx"), (["label=dx", "label=photo"], "two columns")],
)
def test_a_wrong_column_option_is_named(root, column, message):
    with pytest.raises(UserError, match=message):
        labels(root, write(root, "photo,dx", "{path},{name}"), column=column)


def test_a_stored_run_keeps_the_labels_that_it_began_with(root):
    record = DataRecord.of(load(root, train_list=write(root, "filename,label", "{path},{name}")))
    write(root, "filename,width,height,kind", "{path},{width},480,{name}")
    assert load_dataset(stored_spec(replace(record, folder_rules=2))).class_names == ("640", "800")


@pytest.mark.parametrize("kind", [dict, pd.DataFrame])
def test_a_table_in_memory_is_read_as_a_list_is(kind):
    images, rows = list(np.random.default_rng(0).integers(256, size=(24, 8, 8), dtype=np.uint8)), np.arange(24)
    table = kind({"scan": images, "dx": rows % 2, "patient": rows // 4, "phase": np.where(rows < 16, "train", "test")})
    with pytest.raises(UserError, match="label=dx"):
        Data(table)
    dataset = load_dataset(DataSpec(arrays=Data(table, column={"label": "dx"}, class_names=["no", "yes"])))
    assert contents(dataset) == {"train": {"no": 8, "yes": 8}, "test": {"no": 4, "yes": 4}}
    assert len(np.unique(dataset.test.groups)) == 2


DECOYS = {"width": "{width}", "score": "0.{row}", "note": "seen, {row}", "blurry": "{bit}", "mask": "m{row}.png"}


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["path", "File Name", "image_id", "photo"]),
    st.sampled_from(["label", "Class", "kind", "dx"]),
    st.lists(st.sampled_from(sorted(DECOYS)), unique=True),
    st.lists(st.sampled_from(["cat", "sea otter", "7", "0", "é", "a;b", "train"]), min_size=2, max_size=8),
    st.sampled_from([",", ";", "\t", "jsonl"]),
    st.sampled_from(["", "My photographs\n\n"]),
    st.randoms(use_true_random=False),
)
def test_any_table_gives_its_own_labels_or_a_refusal(root, path, label, decoys, truth, form, title, random):
    random.shuffle(headings := [path, label, *decoys])
    rows = [
        {path: f"my {row}.png", label: name}
        | {decoy: DECOYS[decoy].format(row=row, width=640 + row % 2, bit=row % 2) for decoy in decoys}
        for row, name in enumerate(truth)
    ]
    with (file := root / ("any.jsonl" if form == "jsonl" else "any.csv")).open("w", newline="") as out:
        if form == "jsonl":
            out.writelines(json.dumps({key: row[key] for key in headings}) + "\n" for row in rows)
        else:
            out.write(title)
            csv.writer(out, delimiter=form).writerows([headings, *([row[key] for key in headings] for row in rows)])

    def read(**asked):
        return [(row.path, row.label) for row in read_list(file, asked, is_first=True).rows]

    expected = [(row[path], row[label]) for row in rows]
    assert read(path=path, label=label) == expected
    if label in ("label", "Class") and (path != "photo" or "mask" not in decoys):
        assert read() == expected
    else:
        with pytest.raises(UserError):
            read()
