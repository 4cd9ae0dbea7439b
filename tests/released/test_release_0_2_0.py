"""What release 0.2.0 stored and offered works in every later one. `cases_0_2_0.py` says how the archive was made.

These tests use the commands, `skcl.load` and the documented files alone, so that they outlast any redesign.
"""

import csv
import json
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from tests.released import cases_0_2_0 as cases
from tests.released.cases_0_2_0 import EXPORTS, FINISHED, PAIRS, PAUSED, PLACEHOLDER, folder, history, train, weights

with tarfile.open(cases.ARCHIVE) as archive:
    EXPECTED = json.load(archive.extractfile("expected.json"))

# These keys must stay, but they hold sentences, advice, timings or a checksum, which a later release may improve.
FREE_TO_CHANGE = {"verdict", "caveats", "notes", "warnings", "seeds_needed", "cost", "fingerprint"}
WITHDRAWN_OPTIONS = {"--folder-rules"}
# The runs on ResNet-32.
SLOW = {"ce", "focal", "proco"}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    root = tmp_path_factory.mktemp("release")
    with tarfile.open(cases.ARCHIVE) as archive:
        archive.extractall(root, filter="data")
    return root


@pytest.fixture
def bring(unpacked, tmp_path, monkeypatch):
    """Copy the named cases here, with the images and backbones. Their configs still name the old place."""
    monkeypatch.chdir(tmp_path)

    def copy(*names):
        shutil.copytree(unpacked, tmp_path, ignore=shutil.ignore_patterns("runs", "exports"), dirs_exist_ok=True)
        for name in names:
            shutil.copytree(unpacked / "runs" / name, f"runs/{name}")

    return copy


def as_if_made_here(run):
    """A frozen run keeps no copy of its backbone, and finds it by the path in its config."""
    config = run / "config.json"
    config.write_text(config.read_text().replace(PLACEHOLDER, str(Path.cwd())))
    return run


def output(outcome):
    assert outcome.status == 0, outcome.err
    return outcome.out


def leaves(value, path=()):
    """Each plain value of nested JSON, under its path."""
    if path and path[-1] in FREE_TO_CHANGE:
        return {path: "present"}
    if not isinstance(value, dict | list):
        return {path: value.replace(str(Path.cwd()), PLACEHOLDER) if isinstance(value, str) else value}
    found = {(*path, "length"): len(value)} if isinstance(value, list) else {}
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        found |= leaves(inner, (*path, key))
    return found


def assert_keeps_released_keys(text, expected):
    found, expected = leaves(json.loads(text)), leaves(expected)
    assert {path: found.get(path, "missing") for path in expected} == pytest.approx(expected)


def assert_logs(run, expected):
    found = history(run)
    for key in expected.keys() & cases.LOGGED:
        assert found[key] == pytest.approx(expected[key], rel=1e-4), key


def assert_predicts(skcl, path, name):
    found, expected = (
        list(csv.DictReader(text.splitlines()))
        for text in (output(skcl("predict", path, "new", "--device", "cpu")), EXPECTED["predict"][name])
    )
    for row, released in zip(found, expected, strict=True):
        assert (row["path"], row["prediction"]) == (released["path"], released["prediction"])
        assert float(row["confidence"]) == pytest.approx(float(released["confidence"]), abs=2e-3)
    found, expected = cases.loaded_scores(path), EXPECTED["load"][name]
    assert found["class_names"] == expected["class_names"]
    np.testing.assert_allclose(found["logits"], expected["logits"], atol=1e-4 * np.abs(expected["logits"]).max())


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.long] * (name in SLOW)) for name in PAUSED])
def test_a_paused_run_goes_on_elsewhere_as_the_release_would(name, bring, skcl):
    bring(name)
    before, seconds, expected = weights(folder(name)), history(folder(name))["seconds"], EXPECTED["resumed"][name]
    output(train(skcl, name, "--seeds", 0))
    assert history(folder(name))["seconds"][: len(seconds)] == seconds, "The stored epochs were trained again."
    assert_logs(folder(name), expected)
    found = cases.digests(before, weights(folder(name)))
    length, distance = expected["weights"][-1], expected["moved"][-1]
    # A gradient turns on which side of zero each activation falls, so rounding moves it by far more than a weight.
    slack = 0.02 * distance
    assert found["weights"] == pytest.approx(expected["weights"], abs=1e-4 * length + slack)
    assert found["moved"] == pytest.approx(expected["moved"], abs=1e-7 * length + slack)


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_run_is_known_and_left_as_it_is(name, bring, skcl):
    bring(name)
    files = [folder(name, seed) / file for seed in (0, 1) for file in ("checkpoint.pt", "metrics.jsonl")]
    before = [file.read_bytes() for file in files]
    output(train(skcl, name, "--seeds", 0, 1))
    assert [file.read_bytes() for file in files] == before
    assert folder(name) == files[0].parent


@pytest.mark.parametrize("pair", PAIRS)
def test_a_new_seed_pools_with_the_stored_ones(pair, bring, skcl):
    bring(*PAIRS[pair])
    for name in PAIRS[pair]:
        output(train(skcl, name, "--seeds", 2))
        assert folder(name, 2).parent == folder(name).parent
        assert_logs(folder(name, 2), EXPECTED["third_seed"][name])
    found = json.loads(output(skcl(*cases.comparison(pair, "last10"))))
    assert ([row["seed"] for row in found["seeds"]], found["equal_budget"]) == ([0, 1, 2], True)


@pytest.mark.parametrize("name", PAUSED | FINISHED)
def test_a_run_predicts_what_it_did(name, bring, skcl):
    bring(name)
    assert_predicts(skcl, as_if_made_here(folder(name)), name)


@pytest.mark.parametrize("name", [*FINISHED, "large", "own_bcl"])
def test_a_run_is_exported_with_the_weights_that_it_has(name, bring, skcl):
    bring(name)
    output(skcl("export", as_if_made_here(folder(name)), "--out", "model"))
    for source in ("runs", "models"):
        shutil.rmtree(source)
    assert_predicts(skcl, "model", name)


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_alone_predicts_what_it_did(name, unpacked, tmp_path, monkeypatch, skcl):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(unpacked / "exports" / name, "model")
    shutil.copytree(unpacked / "new", "new")
    assert_predicts(skcl, "model", name)


@pytest.mark.parametrize("metric", ["last10", "best"])
@pytest.mark.parametrize("pair", PAIRS)
def test_compare_keeps_its_keys_and_their_meaning(pair, metric, bring, skcl):
    bring(*PAIRS[pair])
    assert_keeps_released_keys(output(skcl(*cases.comparison(pair, metric))), EXPECTED["compare"][pair][metric])


@pytest.mark.parametrize("name", cases.INSPECTIONS)
def test_inspect_keeps_its_keys_and_their_meaning(name, bring, skcl):
    bring()
    assert_keeps_released_keys(output(skcl(*cases.INSPECTIONS[name].split())), EXPECTED["inspect"][name])


@pytest.mark.parametrize("command", EXPECTED["options"])
def test_a_command_keeps_its_options(command, skcl):
    shown = re.findall(r"--[a-z][a-z-]+", output(skcl(command, "--help")))
    assert set(EXPECTED["options"][command]) - WITHDRAWN_OPTIONS <= set(shown)


def test_every_variant_keeps_its_name(skcl):
    assert set(EXPECTED["variants"]) <= set(output(skcl("variants")).split())
