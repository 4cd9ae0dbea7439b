import json
import shutil

import pytest
from PIL import Image

from skcl.plan.preparation import prepare
from skcl.plan.request import Request
from skcl.plan.step_memory import StepMemory
from tests.support.images import load, write_images


@pytest.fixture
def root(tmp_path):
    """Twelve training images, of which one is also a test image."""
    root = write_images(tmp_path / "a_$b_$", "train/cat/*2.png", "train/dog/*9.png", "train/[b]$x_$/*1.png")
    write_images(root, "val/dog/*1.png", "test/cat/*1.png", "test/dog/*2.png", "spare/*4.png")
    shutil.copy(root / "train/cat/0.png", root / "test/cat/seen.png")
    return root


@pytest.fixture
def known_cost(monkeypatch):
    """A view takes 1 s and 1 MB to train on, and 2 s to turn into features."""
    monkeypatch.setattr("skcl.native.forecast.training_seconds", lambda *_: 1.0)
    monkeypatch.setattr("skcl.native.forecast.step_memory", lambda *_: StepMemory(0, 1e6))
    monkeypatch.setattr("skcl.native.forecast.forward_seconds", lambda *_, **__: 2.0)


def inspected(skcl, *arguments):
    outcome = skcl("inspect", *arguments, "--json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)


def test_the_json_has_what_would_be_trained_on(root, skcl):
    found = inspected(skcl, root)
    assert (found["format"], found["imbalance"], found["fingerprint"]) == (1, 9, load(root).fingerprint)
    assert found["splits"] == {"train": 12, "validation": 1, "test": 4}
    assert [(row["name"], *row["images"].values()) for row in found["classes"]] == [
        ("dog", 9, 1, 2),
        ("cat", 2, 0, 2),
        ("[b]$x_$", 1, 0, 0),
    ]
    assert [(group["images"], group["reason"]) for group in found["passed_over"]] == [
        (4, "outside the folders of the splits")
    ]
    assert found["copies"] == [
        {
            "split": "test",
            "of": "train",
            "images": 1,
            "total": 4,
            "examples": [["test/cat/seen.png", "train/cat/0.png"]],
        }
    ]
    assert found["cost"]["epoch_seconds"] > 0 and found["cost"]["memory_bytes"]["step"] > 0


def test_the_text_has_the_counts_the_notes_and_the_cost(root, skcl, known_cost):
    out = skcl("inspect", root, "--variant", "bcl", "--epochs", 100, "--batch-size", 4).out
    rows = [line.split() for line in out.splitlines() if "█" in line]
    assert [(row[0], len(row[1]), row[2]) for row in rows] == [("dog", 24, "9"), ("cat", 5, "2"), ("[b]$x_$", 3, "1")]
    # Three views of 12 images, and 5 evaluated at 0.3 each.
    for text in ("Imbalance 9", "Passed over 4 images", "Warning: 1 of the 4 test", "38 s an epoch, and 62 min"):
        assert text in out
    assert "step 12 MB" in out and "does not fit" not in out
    out = skcl("inspect", root, "--rows", 2).out
    assert [line.split()[0] for line in out.splitlines() if "█" in line] == ["dog", "[b]$x_$"] and "2 of the 3" in out


def test_a_step_that_does_not_fit_is_named(root, skcl, known_cost, monkeypatch):
    monkeypatch.setattr("skcl.native.forecast.machine_memory", lambda: 10**7)
    assert "does not fit. Use a smaller --batch-size" in skcl("inspect", root).out


def test_streamed_images_take_no_memory(root, skcl, known_cost, monkeypatch):
    assert inspected(skcl, root)["cost"]["memory_bytes"]["images"] == 17 * 32 * 32 * 3
    monkeypatch.setenv("SKCL_IMAGE_MEMORY", "0")
    found = inspected(skcl, root)
    assert (found["in_memory"], found["cost"]["memory_bytes"]["images"]) == (False, 0)


def test_a_named_backbone_is_costed_without_its_weights(root, skcl, known_cost, monkeypatch):
    import timm

    create = timm.create_model

    def untrained(name, pretrained=False, **options):
        assert not pretrained
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", untrained)
    found = inspected(skcl, root, "--backbone", "test_resnet", "--variant", "lda")
    assert (found["image_size"], found["cost"]["recipe"], found["cost"]["epoch_seconds"]) == (160, "frozen", None)
    assert found["cost"]["features_seconds"] == 2 * 17


@pytest.mark.parametrize("recipe", ["classic", "own"])
def test_a_cut_is_the_one_that_training_draws(root, skcl, known_cost, recipe):
    trained = prepare(Request("native", "la", 1, recipe, load(root, max_per_class=3).spec)).dataset
    found = inspected(skcl, root, "--recipe", recipe, "--max-per-class", 3)
    assert (found["fingerprint"], found["cut_images"]) == (trained.fingerprint, 6)


@pytest.mark.parametrize("most_named", [100, 2])
def test_the_plot_keeps_names_as_text_and_never_becomes_a_class(root, skcl, known_cost, monkeypatch, most_named):
    monkeypatch.setattr("skcl.report.class_counts._MOST_NAMED", most_named)
    for _ in range(2):
        assert len(inspected(skcl, root, "--out", root / "train/plot")["classes"]) == 3
    with Image.open(root / "train/plot/class_counts.png") as image:
        assert (0, 114, 178) not in (colours := {colour for _, colour in image.convert("RGB").getcolors(10**6)})
    assert (230, 159, 0) in colours  # Orange, since every class is Few.


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--imbalance", 0.01], "Did you mean --imbalance 100?"),
        (["--recipe", "frozn"], "Did you mean 'frozen'?"),
        (["--epochs", 0], "at least one epoch"),
        (["--batch-size", 0], "batch_size"),
        (["--backbone", "resnet32"], "no pretrained weights"),
    ],
)
def test_a_mistake_is_named(root, skcl, options, message):
    outcome = skcl("inspect", root, *options)
    assert outcome.status == 2 and message in outcome.err
