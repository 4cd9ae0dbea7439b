"""The runs that ship in results/."""

import numpy as np
import pytest

from skcl.evaluation import score
from skcl.runs.folder import find_runs
from skcl.runs.summary import summarise
from tests.support import ROOT

RUNS = find_runs(ROOT / "results")


@pytest.mark.parametrize("run", RUNS, ids=lambda run: str(run.path.relative_to(ROOT / "results")))
def test_a_run_is_finished_and_its_predictions_give_its_scores(run):
    config, rows, stored = run.config(), run.metrics(), run.predictions()
    assert stored.epoch == len(rows) == config.rows
    found = score(stored.labels, stored.predictions, stored.in_half_b, np.array(config.data.class_counts))
    assert found == pytest.approx({key: rows[-1][key] for key in found})


def test_the_manual_gives_their_figures():
    page = (ROOT / "docs/results.md").read_text(encoding="utf-8")
    assert RUNS
    for variant in {run.path.parent for run in RUNS}:
        balanced = np.mean([summarise(run.metrics()).scores["balanced"] for run in find_runs(variant)])
        assert f"| {balanced:.1f}" in page, variant
