"""The runs that ship in results/."""

import csv
import json
import os
import re

import numpy as np
import pytest
import torch
from PIL import Image

from skcl.api.load import load
from skcl.comparison.run_folders import read_run_folders
from skcl.comparison.stored_evaluations import with_scores
from skcl.data.loading import load_dataset
from skcl.data.spec import DataSpec
from skcl.runs.folder import RunFolder, find_runs, kept_epoch
from skcl.scoring.metrics import measure
from skcl.scoring.scores import Scores
from tests.support import ROOT

RUNS = find_runs(ROOT / "results")
MAIN = RunFolder(ROOT / "results/cifar100-lt/native-official/skcl_full05@300/seed0")
GROCERIES = "groceries-leaf-max60-imb30"
SCRATCH, BASELINES, PRETRAINED = "The main run", "Two baselines", "Pretrained backbones"
# Where each variant stands in docs/results.md: the heading, and the first cells of its row.
ROWS = {
    "cifar100-lt/native-official/skcl_full05@300": (SCRATCH, ("skcl_full05",)),
    "cifar100-lt/native-official/concutmix@300": (SCRATCH, ("concutmix",)),
    **{
        f"cifar100-lt-seed0/native-frozen-ViT-B-16-openai-224/{name}@20": ("CLIP on CIFAR-100-LT", (name,))
        for name in ("zero_shot", "lda_counts", "text_prior")
    },
    "cifar100-lt/native-classic/ce@200": (BASELINES, ("ce",)),
    "cifar100-lt/native-classic/ldam_drw@200": (BASELINES, ("ldam_drw",)),
    "cifar100-lt-custom/native-frozen-dinov2-small-112/la@20": (PRETRAINED, ("CIFAR-100-LT", "DINOv2-small, 112")),
    f"{GROCERIES}/native-frozen-dinov2-small-168/la@20": (PRETRAINED, ("Groceries", "DINOv2-small, 168")),
    f"{GROCERIES}/native-frozen-resnet18-112/la@20": (PRETRAINED, ("Groceries", "ResNet-18, 112", "frozen")),
    f"{GROCERIES}/native-finetune-resnet18-112/la@10": (PRETRAINED, ("Groceries", "ResNet-18, 112", "finetune")),
}
IMAGES = os.environ.get("SKCL_TEST_IMAGES")


def assert_logged(scores, row, tolerance):
    found = {key: value for key, value in measure(scores).items() if key in row}
    assert found == pytest.approx({key: row[key] for key in found}, abs=tolerance)


@pytest.mark.parametrize("run", RUNS, ids=lambda run: str(run.path.relative_to(ROOT / "results")))
def test_a_run_is_finished_and_its_predictions_give_its_scores(run):
    config, rows = run.config(), run.metrics()
    assert (len(rows), run.scored_epoch()) == (config.rows, kept_epoch(config, rows))
    assert_logged(run.scores(), rows[run.scored_epoch() - 1], tolerance=1e-4)


def table(heading):
    """The rows of the first table under a heading of docs/results.md, each by its columns' names."""
    section = (ROOT / "docs/results.md").read_text(encoding="utf-8").split(f"# {heading}\n")[1]
    lines = re.search(r"^(\|.*\n)+", section, re.MULTILINE)[0].splitlines()
    columns, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def shown_row(heading, key):
    """The one row that begins with these cells."""
    (found,) = [row for row in table(heading) if tuple(row.values())[: len(key)] == key]
    return found


@pytest.mark.parametrize("variant", sorted({run.path.parent for run in RUNS}), ids=lambda path: path.parent.name)
def test_the_manual_gives_a_variants_figures_in_its_own_row(variant):
    shown = shown_row(*ROWS[variant.relative_to(ROOT / "results").as_posix()])
    (arm,) = read_run_folders(find_runs(variant)).arms
    for column in {"Best", "Balanced", "Half A", "Half B", "Many", "Medium", "Few"} & set(shown):
        values = arm.values(column.lower().replace(" ", "_"))
        assert shown[column].split(" ± ")[0] == f"{np.mean(values):.2f}", column
    assert int(shown.get("Seeds", 1)) == len(find_runs(variant))


@pytest.mark.parametrize("name", ["lift", "lift-mixed-filters"])
def test_the_manual_gives_the_figures_of_lifts_evaluations(name):
    shown = shown_row("CLIP on CIFAR-100-LT", (name,))
    (scores,) = with_scores({name: ROOT / "results/cifar100-lt-seed0" / name})[name]
    for column in ("Balanced", "Many", "Medium", "Few"):
        assert shown[column].split(" ± ")[0] == f"{measure(scores)[column.lower()]:.2f}", column


def test_the_readme_gives_the_main_runs_best_epochs():
    with_graph, without = (shown_row(SCRATCH, (name,))["Best"] for name in ("skcl_full05", "concutmix"))
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert f"{with_graph}% and {without}%](docs/results.md#the-main-run)" in readme


def test_a_report_says_which_runs_had_the_benchmarks_images(skcl, tmp_path):
    said = " ".join(skcl("report", ROOT / "results/cifar100-lt", "--out", tmp_path).out.split())
    assert re.search(r"For concutmix@300\W+(and )?skcl_full05@300, these are the benchmark's images", said)
    assert re.search(r"For ce@200\W+(and )?ldam_drw@200, the data have [^.]* not the benchmark's images", said)


def test_the_main_run_classifies_an_image_with_its_last_weights(skcl, tmp_path):
    Image.new("RGB", (40, 32), "orange").save(image := tmp_path / "orange.png")
    outcome = skcl("predict", MAIN.path, image, "--device", "cpu")
    assert (outcome.status, outcome.err) == (0, "")
    (row,) = csv.DictReader(outcome.out.splitlines())
    assert row["prediction"] in MAIN.config().data.class_names
    assert MAIN.weights_file.stat().st_size < 5e6


@pytest.mark.parametrize("name", ["skcl_full05", "concutmix", "ce", "ldam_drw"])
def test_the_manual_gives_each_runs_overlap(name, skcl):
    (run,) = (ROOT / "results/cifar100-lt").glob(f"*/{name}@*/seed0")
    found = json.loads(skcl("redundancy", run, "--json").out)
    shown = shown_row("How much of the graph a model knows", (name,))["Shipped"]
    assert shown == f"{found['overlap']:.1f} ({found['correlation']:.3f})"


@pytest.mark.skipif(not IMAGES, reason="needs SKCL_TEST_IMAGES, a folder with CIFAR-100's test images")
def test_the_main_runs_weights_give_its_scores():
    dataset, model, last = load_dataset(DataSpec(IMAGES)), load(MAIN.path), MAIN.metrics()[-1]
    test = dataset.test
    with torch.inference_mode():
        parts = torch.tensor(test.images).permute(0, 3, 1, 2).split(250)
        logits = torch.cat([model(part.float()) for part in parts])
    # Another copy of the images may order its classes otherwise.
    labels = np.array([model.class_names.index(name) for name in dataset.class_names])[test.labels]
    scores = Scores(logits, labels, in_half_b=dataset.in_half_b, class_counts=model.config.data.class_counts)
    # Another CPU's rounding may turn a near tie.
    assert_logged(scores, last, tolerance=0.1)
