"""The runs that ship in results/."""

import csv
import json
import os

import numpy as np
import pytest
import torch
from PIL import Image

from skcl.api.load import load
from skcl.comparison.run_folders import read_run_folders
from skcl.data.loading import load_dataset
from skcl.data.spec import DataSpec
from skcl.runs.folder import RunFolder, find_runs, kept_epoch
from skcl.scoring.metrics import measure
from skcl.scoring.scores import Scores
from skcl.scoring.summary import summarise
from tests.support import ROOT

RUNS = find_runs(ROOT / "results")
MAIN = RunFolder(ROOT / "results/cifar100-lt/native-official/skcl_full05@300/seed0")
BASELINES = ROOT / "results/cifar100-lt/native-classic"
IMAGES = os.environ.get("SKCL_TEST_IMAGES")


def assert_logged(scores, row, tolerance):
    found = {key: value for key, value in measure(scores).items() if key in row}
    assert found == pytest.approx({key: row[key] for key in found}, abs=tolerance)


@pytest.mark.parametrize("run", RUNS, ids=lambda run: str(run.path.relative_to(ROOT / "results")))
def test_a_run_is_finished_and_its_predictions_give_its_scores(run):
    config, rows = run.config(), run.metrics()
    assert (len(rows), run.scored_epoch()) == (config.rows, kept_epoch(config, rows))
    assert_logged(run.scores(), rows[run.scored_epoch() - 1], tolerance=1e-4)


def test_the_manual_gives_their_figures():
    page = (ROOT / "docs/results.md").read_text(encoding="utf-8")
    assert RUNS
    for variant in {run.path.parent for run in RUNS}:
        balanced = np.mean(read_run_folders(find_runs(variant)).arms[0].values("balanced"))
        assert f"| {balanced:.1f} " in page or f"| {balanced:.2f} " in page, variant


def test_the_manual_gives_each_baselines_best_and_last_epochs():
    page, runs = (ROOT / "docs/results.md").read_text(encoding="utf-8"), find_runs(BASELINES)
    assert runs
    for run in runs:
        scores = summarise(run.metrics()).scores
        assert f"| {scores['best']:.2f} | {scores['last10']:.2f} |" in page


def test_the_main_run_classifies_an_image_with_its_last_weights(skcl, tmp_path):
    Image.new("RGB", (40, 32), "orange").save(image := tmp_path / "orange.png")
    outcome = skcl("predict", MAIN.path, image, "--device", "cpu")
    assert (outcome.status, outcome.err) == (0, "")
    (row,) = csv.DictReader(outcome.out.splitlines())
    assert row["prediction"] in MAIN.config().data.class_names
    assert MAIN.weights_file.stat().st_size < 5e6


def test_the_manual_gives_the_main_runs_redundancy(skcl):
    found = json.loads(skcl("redundancy", MAIN.path, "--json").out)
    assert f"| {found['overlap']:.1f}% " in (ROOT / "docs/results.md").read_text(encoding="utf-8")


@pytest.mark.skipif(not IMAGES, reason="needs SKCL_TEST_IMAGES, a folder with CIFAR-100's test images")
def test_the_main_runs_weights_give_its_scores():
    dataset, model, last = load_dataset(DataSpec(IMAGES)), load(MAIN.path), MAIN.metrics()[-1]
    test = dataset.test
    with torch.inference_mode():
        parts = torch.tensor(test.images).permute(0, 3, 1, 2).split(250)
        predictions = torch.cat([model(part.float()).argmax(dim=1) for part in parts]).numpy()
    # Another copy of the images may order its classes otherwise.
    labels = np.array([model.class_names.index(name) for name in dataset.class_names])[test.labels]
    scores = Scores(predictions, labels, in_half_b=dataset.in_half_b, class_counts=model.config.data.class_counts)
    # Another CPU's rounding may turn a near tie.
    assert_logged(scores, last, tolerance=0.1)
