"""What release 0.1.0 stored and offered works in every later one. `cases.py` says how the archive was made."""

import csv
import json
import shutil
import tarfile
from pathlib import Path

import pytest

from skcl.data.spec import DataSpec
from skcl.plan.preparation import prepare
from skcl.plan.request import Request
from tests.released.cases import ANSWERS, ARCHIVE, FINISHED, PAUSED, STUDY, folder, state, training
from tests.support import PILLOW_ROUNDS

with tarfile.open(ARCHIVE) as archive:
    EXPECTED = json.load(archive.extractfile("expected.json"))


def on_either_engine(cases):
    return [pytest.param(name, marks=[pytest.mark.upstream] * name.startswith("official")) for name in cases]


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def assert_same_up_to_rounding(found, expected):
    assert found["loss"] == pytest.approx(expected["loss"], rel=1e-4)
    # A gradient turns on which side of zero each activation falls, so rounding moves it by far more than a weight.
    for part, tolerance in (("weights", 1e-4), ("graph", 1e-3), ("momenta", 0.1)):
        assert found[part] == pytest.approx(expected[part], abs=tolerance * expected[part][1]), part


def assert_trained_as_released(name, how):
    if name.startswith("official") and PILLOW_ROUNDS:
        pytest.skip("it trained, but upstream augments with Pillow, so the stored numbers need pillow<13.1")
    assert_same_up_to_rounding(state(folder(name)), EXPECTED[how][name])


def assert_holds(found, expected, where=""):
    """Every released key, with its value. Sentences may be reworded."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in found, f"{where}.{key}"
            if key not in ("verdict", "caveats", "notes"):
                assert_holds(found[key], value, f"{where}.{key}")
    elif isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_holds(one, other, where)
    else:
        assert found == (pytest.approx(expected) if isinstance(expected, float) else expected), where


@pytest.mark.parametrize("name", on_either_engine(PAUSED))
def test_a_paused_run_goes_on_as_the_release_would(name, skcl):
    outcome = skcl(*training(name))
    assert "resuming after epoch 1" in outcome.out, outcome.err
    assert outcome.status == 0, outcome.err
    assert_trained_as_released(name, "resumed")


@pytest.mark.parametrize("name", on_either_engine(PAUSED))
def test_its_command_still_trains_the_same_run_from_the_start(name, skcl):
    shutil.rmtree("runs")
    # The release never chose bf16 on a CPU.
    assert skcl(*training(name), "--set", "precision=fp32").status == 0
    assert_trained_as_released(name, "unbroken")


@pytest.mark.parametrize("name", on_either_engine(FINISHED))
def test_a_finished_run_is_known_and_left_as_it_is(name, skcl):
    before = (folder(name) / "checkpoint.pt").read_bytes()
    assert "finished, skipped" in skcl(*training(name)).out
    assert (folder(name) / "checkpoint.pt").read_bytes() == before


@pytest.mark.long
def test_a_half_done_study_is_finished(skcl):
    assert "1 done, 0 running, 0 failed, 1 waiting; 1 epochs to train" in skcl(*STUDY.split(), "--status").out
    assert skcl(*STUDY.split()).status == 0
    runs = {run.parent.name: state(run) for run in Path("runs").glob("*/*/*/seed5")}
    assert runs.keys() == EXPECTED["study"].keys()
    for name, found in runs.items():
        assert_same_up_to_rounding(found, EXPECTED["study"][name])


@pytest.mark.parametrize("name", PAUSED | FINISHED)
def test_it_predicts_what_it_did(name, skcl):
    found, expected = (
        list(csv.DictReader(text.splitlines()))
        for text in (skcl("predict", folder(name), "data/test", "--device", "cpu").out, EXPECTED["predict"][name])
    )
    assert_holds(found, [{key: row[key] for key in ("path", "prediction")} for row in expected])
    confidences = [[float(row["confidence"]) for row in rows] for rows in (found, expected)]
    assert confidences[0] == pytest.approx(confidences[1], abs=2e-3)


@pytest.mark.parametrize("name", ANSWERS)
def test_json_keeps_its_keys_and_their_meaning(name, skcl):
    # The upgrade steps of CHANGELOG.md.
    as_then = ["--metric", "last10", "--planned"] * (name == "compare")
    assert_holds(json.loads(skcl(*ANSWERS[name].split(), *as_then).out), EXPECTED[name])


@pytest.mark.parametrize("command", EXPECTED["options"])
def test_a_command_keeps_its_options(command, skcl):
    shown = skcl(command, "--help").out
    assert [option for option in EXPECTED["options"][command] if option not in shown] == []


@pytest.mark.parametrize("variant", EXPECTED["variants"])
def test_a_variant_keeps_its_recipe_and_every_setting(variant):
    (recipe, name), settings = variant.split(), EXPECTED["variants"][variant]
    asked = recipe if recipe == "demo" or name == "concutmix" else None
    # Setting each to the value that it has shows that --set still takes it, and changes nothing.
    for changes in ({}, settings):
        experiment = prepare(Request("native", name, 1, asked, DataSpec("data"), graph="graph.json", changes=changes))
        assert (experiment.recipe, experiment.name) == (recipe, name)
        assert_holds(experiment.config(0).values, settings)
