import pytest

from skcl.errors import UserError
from tests.support.images import contents, load, said, write_images

TRAIN = {"train/sea otter/0.png": 1, "train/sea otter/1.png": 1, "train/tench/0.png": 0}
TEST = {"val/sea otter/0.png": 1, "val/tench/0.png": 0}
COUNTS = {"train": {"sea otter": 2, "tench": 1}, "test": {"sea otter": 1, "tench": 1}}
NAMES = ("tench", "sea otter")


@pytest.fixture
def root(tmp_path):
    root = write_images(tmp_path / "fish", *TRAIN, *TEST, "train/tench/unlisted.png")
    write_lists(root, "{path} {label}")
    return root


def write_lists(root, form, header="", order=1):
    for name, rows in (("train.txt", TRAIN), ("test.txt", TEST)):
        lines = [
            form.format(path=path, label=label, name=NAMES[label], root=root, windows=path.replace("/", "\\"))
            for path, label in rows.items()
        ]
        (root / name).write_text(header + "\n".join(lines[::order]))


def listed(root, **options):
    return load(root, **{"train_list": "train.txt", "test_list": "test.txt"} | options)


def test_a_list_is_used_when_asked_for_and_named_otherwise(root):
    dataset = listed(root)
    assert (dataset.name, contents(dataset)) == ("fish-train", COUNTS)
    assert "1 image that no list in use names. For example: train/tench/unlisted.png" in said(dataset)
    whole = load(root)
    assert len(whole.train) == 4
    assert "are not used: test.txt, train.txt. --train-list" in said(whole)


def test_lists_and_folders_of_the_same_images_are_the_same_data(root):
    (root / "train/tench/unlisted.png").unlink()
    expected = load(root).fingerprint
    for lists in ({}, {"train_list": None}, {"test_list": None}):
        assert listed(root, **lists).fingerprint == expected


@pytest.mark.parametrize(
    ("form", "header"),
    [
        ("{path}, {label}, 7", ""),
        ("{path}\t{label}.0\t\t", "My list\n\n"),
        ("./{path}  {label} 7\r\n", "\ufeff"),
        ("{root}/{path} {name}", "# path label\n"),
        ("/{path} {label}", ""),
        ('"{windows}";"{name}"', ""),
        ("{name};x;{path}", "Fish;;\n;;\nLabel;Note;File Name\n"),
        ("{label},{path},{name}", "class id,filepaths,labels\n"),
    ],
)
def test_a_list_as_people_save_it(root, form, header):
    expected = listed(root).fingerprint
    write_lists(root, form, header, order=-1)
    assert listed(root).fingerprint == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train/tench/gone.png 0", r"1 of 4 images that are not in .*gone\.png \(line 4\)"),
        ("train/tench/0.png 1", "line 3 and line 4: .* two labels"),
        ("train/tench/unlisted.png", "line 4: .* has no label"),
        ("train/tench/notes.doc 0", "line 4 names no image"),
    ],
)
def test_a_bad_row_is_named(root, line, message):
    (root / "train.txt").write_text((root / "train.txt").read_text() + "\n" + line)
    with pytest.raises(UserError, match=message):
        listed(root)


def test_a_test_label_that_training_lacks_is_named(root):
    (root / "test.txt").write_text("val/tench/0.png 0\nval/sea otter/0.png 2")
    with pytest.raises(UserError, match=r"No training image .*: 2 \(in test\.txt\)"):
        listed(root)


def test_a_row_in_both_lists_is_a_copy(root):
    (root / "test.txt").write_text("val/tench/0.png 0\ntrain/tench/0.png 0")
    assert [(one.split, one.images) for one in listed(root).copies] == [("test", 1)]


def test_a_validation_list_takes_its_images_out_of_a_training_folder(root):
    (root / "mine.txt").write_text("train/tench/unlisted.png 0\n")
    assert contents(load(root, val_list="mine.txt")) == COUNTS | {"validation": {"tench": 1}}


def test_one_table_with_a_split_column_and_superclasses(tmp_path):
    write_images(tmp_path, "all/*6.png")
    rows = ("cat,pets,train", "cat,pets,Test", "elk,elk,train", "elk,elk,test", "elk,elk,valid", "cat,pets,train")
    table = "image,label,superclass,split\n" + "".join(f"{index}.png,{row}\n" for index, row in enumerate(rows))
    (tmp_path / "all.csv").write_text(table)
    dataset = load(tmp_path, train_list="all.csv")
    assert contents(dataset) == {"train": {"cat": 2, "elk": 1}, "validation": {"elk": 1}, "test": {"cat": 1, "elk": 1}}
    assert dataset.superclasses == ("pets", "elk")
    (tmp_path / "all.csv").write_text(table.replace("valid", "fold3"))
    with pytest.raises(UserError, match="line 6: the column 'split' holds 'fold3'"):
        load(tmp_path, train_list="all.csv")


def test_a_competitions_table_of_bare_ids(tmp_path):
    write_images(tmp_path, "train/*6.jpg", "test/*6.jpg")
    (tmp_path / "labels.csv").write_text("id,breed\n" + "".join(f"{n},{'ab'[n % 2]}\n" for n in range(6)))
    with pytest.raises(UserError, match=r"--train-list \(found: labels\.csv\)"):
        load(tmp_path)
    dataset = load(tmp_path, train_list="labels.csv")
    assert contents(dataset) == {"train": {"a": 2, "b": 2}, "test": {"a": 1, "b": 1}}
    assert all("/train/" in path for path in dataset.test.paths)
    assert "6 images in test/, which has no class folders" in said(dataset)
    (tmp_path / "train").rename(tmp_path / "first")
    with pytest.raises(UserError, match=r"fit several folders .*first/, test/"):
        load(tmp_path, train_list="labels.csv")


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("names.txt", "Tinca tinca\nEnhydra lutris\n\n"),
        ("names.txt", "1 Enhydra lutris\n0 Tinca tinca\n2 Unused\n"),
        ("names.txt", "Tinca tinca 0\nEnhydra lutris 1\n"),
        ("names.csv", "Class Name (str),Class ID (int)\nEnhydra lutris,1\nTinca tinca,0.0\n"),
        ("names.csv", "folder;name\nSea_Otter;Enhydra lutris\ntench;Tinca tinca\n"),
        ("names.json", '["Tinca tinca", "Enhydra lutris"]'),
        ("names.json", '{"1": "Enhydra lutris", "0": "Tinca tinca"}'),
    ],
)
def test_class_names(root, file, text):
    (root / file).write_text(text)
    assert contents(listed(root, class_names=file))["train"] == {"Enhydra lutris": 2, "Tinca tinca": 1}


@pytest.mark.parametrize("text", ["My classes\nTinca tinca\nEnhydra lutris\n", "1 Enhydra lutris\n2 Unused\n", ""])
def test_names_are_never_shifted_to_fit(root, text):
    (root / "names.txt").write_text(text)
    with pytest.raises(UserError, match="gives no name for"):
        listed(root, class_names="names.txt")


def test_folders_of_codes_get_names_and_two_cranes_stay_two(tmp_path):
    write_images(tmp_path, "n01/*5.png", "n02/*4.png", "n03/*3.png")
    (tmp_path / "words.txt").write_text("n03\tcrane\nn02\tcrane\nn01\ttench, Tinca tinca\n")
    assert contents(load(tmp_path, class_names="words.txt"))["train"] == {
        "crane (n02)": 3,
        "crane (n03)": 2,
        "tench, Tinca tinca": 4,
    }


@pytest.mark.parametrize(("on_disk", "in_list"), [("\u00e9", "e\u0301"), ("e\u0301", "\u00e9")])
def test_differences_that_nobody_can_see_change_nothing(tmp_path, on_disk, in_list):
    write_images(tmp_path, f"caf{on_disk}/*6.png")
    labels = ["sea otter", "sea\u00a0otter", "sea  otter", f"caf{on_disk}", f"caf{in_list}", "café"]
    (tmp_path / "all.csv").write_text(
        "path,label\n" + "".join(f"caf{in_list}/{number}.png,{label}\n" for number, label in enumerate(labels))
    )
    assert contents(load(tmp_path, train_list="all.csv"))["train"] == {"café": 2, "sea otter": 2}


def test_spellings_of_one_superclass_are_one(root):
    parents = ("water life", "Water Life", "Water_life")
    rows = (f"{path},{label},{parent}\n" for (path, label), parent in zip(TRAIN.items(), parents, strict=True))
    (root / "train.txt").write_text("path,label,superclass\n" + "".join(rows))
    assert len(set(listed(root).superclasses)) == 1


@pytest.mark.parametrize("text", ["id,superclass\n0,fish\n1,mammal\n", "id,latin,common\n0,Tinca,tench\n1,Lutra,otter"])
def test_another_column_is_never_taken_for_the_names(root, text):
    (root / "names.csv").write_text(text)
    with pytest.raises(UserError, match="no column called name beside 'id'"):
        listed(root, class_names="names.csv")


def test_names_under_two_columns_of_numbers_are_not_guessed(root):
    (root / "names.csv").write_text("id,class_id,name\n0,1,Enhydra lutris\n1,0,Tinca tinca\n")
    with pytest.raises(UserError, match=r"ambiguous.*'id'.*'class_id'"):
        listed(root, class_names="names.csv")
    (root / "names.csv").write_text("id,class_id,name\n1,1,Enhydra lutris\n0,0,Tinca tinca\n")
    assert contents(listed(root, class_names="names.csv"))["train"] == {"Enhydra lutris": 2, "Tinca tinca": 1}


@pytest.mark.parametrize("names", [("Audi S4 2012", "Fiat 500"), ("2012 Audi S4", "500 Fiat")])
def test_a_name_may_hold_a_number(root, names):
    (root / "names.txt").write_text("\n".join(names))
    assert contents(listed(root, class_names="names.txt"))["train"] == {names[0]: 1, names[1]: 2}


def test_names_in_another_order_than_the_folders_show_are_refused(root):
    (root / "names.txt").write_text("Sea Otter\nTench\n")
    with pytest.raises(UserError, match="Mend its order"):
        listed(root, class_names="names.txt")


def test_a_test_list_that_numbers_the_classes_otherwise_is_refused(root):
    (root / "test.txt").write_text("val/sea otter/0.png 0\nval/tench/0.png 1")
    with pytest.raises(UserError, match="one class in every split"):
        listed(root)
