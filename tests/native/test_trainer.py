import csv
import os
import re
import subprocess
import sys

import numpy as np
import pytest
import torch

from skcl import load
from skcl.engines import train
from skcl.errors import RunFailed, UserError
from skcl.inference.networks import new_network, new_task
from skcl.methods.edges import kept_edges
from skcl.methods.variants import PAPER_METHOD, VARIANTS
from skcl.model.backbones.resnet32 import RESNET32
from skcl.model.network import Network
from skcl.native.schedule import learning_rate
from skcl.plan.step_memory import StepMemory
from skcl.runs.folder import find_runs
from skcl.settings import Settings
from tests.support.images import ANGLES, write_folder, write_graph
from tests.support.processes import wait_until
from tests.support.training import CPU, assert_same_bits


def test_each_of_the_papers_variants_trains_and_differs_from_the_others(small, shallow):
    by_loss = {}
    for row in (row for row in VARIANTS if row.method == PAPER_METHOD):
        early = {"adaptive_start": 1, "adaptive_mix": 1} if row.changes.get("adaptive") else {}
        metrics = train(small(row.name, row.recipe, epochs=2, correction_share=0, **early), 0, CPU).metrics()
        by_loss.setdefault(metrics[1]["loss"], []).append(row.name)
    assert [names for names in by_loss.values() if len(names) > 1] == [["skcl", "edges_all"]]


def test_skcl_without_weight_or_coarse_head_is_bcl(small):
    assert_same_bits(train(small("skcl", graph_weight=0, coarse_head=False), 0, CPU), train(small("bcl"), 0, CPU))


def test_variants_of_a_seed_share_their_initial_weights(small):
    def weights(variant, seed):
        return new_network(small(variant, "own").config(seed)).state_dict()

    bcl, headless = weights("bcl", 0), weights("la", 0)
    torch.testing.assert_close(weights("skcl", 0), bcl, rtol=0, atol=0)
    assert len(headless) < len(bcl)
    torch.testing.assert_close({name: bcl[name] for name in headless}, dict(headless), rtol=0, atol=0)
    assert not torch.equal(bcl["classifier.weight"], weights("bcl", 1)["classifier.weight"])
    assert sum(value.numel() for name, value in bcl.items() if name.startswith("encoder") and "conv" in name) == 461_232


def test_a_paused_run_resumes_to_the_same_bits(small):
    changes = {"adaptive_start": 1, "adaptive_every": 1, "cutmix_probability": 0.5}
    assert len(train(small("adapt", out="paused", **changes), 0, CPU, stop_after=2).metrics()) == 2
    assert_same_bits(*(train(small("adapt", out=out, **changes), 0, CPU) for out in ("paused", "unbroken")))


@pytest.mark.long
def test_a_run_killed_in_another_process_resumes_to_the_same_bits(small, small_data, tmp_path):
    data, graph = small_data
    killed = small("pf_full", out="killed", epochs=12)
    command = [sys.executable, "-m", "skcl", "train", "pf_full", "--epochs", "12", "--data", data, "--graph", graph]
    command += ["--image-size=8", "--batch-size=8", "--seeds=0", "--device=cpu", f"--out={tmp_path / 'killed'}"]
    with subprocess.Popen(command, env=os.environ | {"PYTHONHASHSEED": "7"}) as process:
        wait_until(lambda: len(killed.folder(0).metrics()) >= 2 or process.poll() is not None)
        process.kill()
    assert 2 <= len(killed.folder(0).metrics()) < 12
    assert_same_bits(train(killed, 0, CPU), train(small("pf_full", epochs=12), 0, CPU))


@pytest.mark.long
def test_the_checkpoint_scores_what_the_run_logged_in_a_new_process(small):
    experiment = small("skcl", epochs=8, learning_rate=0.01)
    folder, test = train(experiment, 0, CPU), experiment.dataset.test
    command = [sys.executable, "-m", "skcl", "predict", folder.path, f"{experiment.dataset.spec.source}/test"]
    env = os.environ | {"TORCH_FORCE_WEIGHTS_ONLY_LOAD": "1"}
    printed = subprocess.run([*command, "--device=cpu"], env=env, stdout=subprocess.PIPE, text=True, check=True).stdout
    names = experiment.dataset.class_names
    predicted = np.array([names.index(row["prediction"]) for row in csv.DictReader(printed.splitlines())])
    assert np.array_equal(predicted, folder.scores().predictions)
    assert 100 * (predicted == test.labels).mean() == pytest.approx(folder.metrics()[-1]["top1"])


@pytest.mark.parametrize("largest", [236, 500], ids=["a-last-batch-of-one", "500-20-1"])
def test_extreme_counts_with_an_imbalanced_test_set(largest, tmp_path, skcl):
    data = write_folder(tmp_path / "data", {"a": largest, "b": 20, "c": 1}, {"a": 9, "b": 2, "c": 1}, size=8)
    options = ["--recipe=own", "--epochs=1", "--image-size=8", "--batch-size=256", "--seeds=0"]
    outcome = skcl("train", "concutmix", *options, "--data", data, "--out", tmp_path)
    assert outcome.status == 0, outcome.err
    assert f"{largest + 21} training images" in outcome.out and re.search(r"top-1 \S+  balanced", outcome.out)
    (row,) = find_runs(tmp_path)[0].metrics()
    assert row["balanced"] == pytest.approx((row["many"] + row["medium"] + row["few"]) / 3)
    assert row["top1"] == pytest.approx((9 * row["many"] + 2 * row["medium"] + row["few"]) / 12)


def test_another_seed_has_the_same_subset_and_test_halves(tmp_path, skcl):
    data = write_folder(tmp_path / "data", dict.fromkeys("abc", 12), dict.fromkeys("abc", 10), size=8)
    options = ["--epochs=1", "--image-size=8", "--imbalance=4", "--data", data, "--out", tmp_path / "runs"]
    for seed in (0, 7):
        assert "21 training images" in skcl("train", "bcl", *options, "--seeds", seed).out
    first, second = find_runs(tmp_path / "runs")
    assert first.config().data.fingerprint == second.config().data.fingerprint
    assert np.array_equal(first.scores().in_half_b, second.scores().in_half_b)
    assert first.metrics()[0]["loss"] != second.metrics()[0]["loss"]


@pytest.mark.parametrize(
    "variant", ["skcl_fine", "skcl --set coarse_head=false member_sets=fine"], ids=["official-recipe", "own-recipe"]
)
def test_a_graph_without_superclasses_trains(variant, small_data, tmp_path, skcl):
    graph = write_graph(tmp_path / "flat.json", ANGLES, {})
    options = ["--epochs=1", "--image-size=8", "--seeds=0", "--data", small_data[0], "--graph", graph]
    outcome = skcl("train", *variant.split(), *options, "--out", tmp_path / "runs")
    assert outcome.status == 0, outcome.err
    (run,) = find_runs(tmp_path / "runs")
    assert run.config().options["graph_weight"] > 0 and len(run.metrics()) == 1


def test_an_extra_loss_is_learned_from_and_a_nan_stops_the_run(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "idea.py").write_text(
        "def pull(features, prototypes, logits, labels): return -(features[:, 0] * prototypes[labels]).sum()\n"
        "steps = [float('nan')] + [0] * 4\n"
        "def nan(features, prototypes, logits, labels): return logits.sum() * steps.pop()\n"
    )
    plain, pulled = (
        load(train(small("bcl", epochs=1, **extra), 0, CPU).path).network for extra in ({}, {"extra_loss": "idea:pull"})
    )
    assert not torch.equal(plain.encoder.stem.conv.weight, pulled.encoder.stem.conv.weight)
    with pytest.raises(RunFailed, match="in epoch 2"):
        train(diverging := small("bcl", extra_loss="idea:nan"), 0, CPU)
    assert torch.load(diverging.folder(0).checkpoint_file)["epoch"] == 1


def test_edges_runs_train_or_reuse_the_bcl_run_of_their_seed(small):
    bcl = small("bcl")
    assert small("edges_random", neighbours=1).baseline.config(1) == bcl.config(1)
    train(small("edges_redundant"), 1, CPU, stop_after=1)
    assert len(bcl.folder(1).metrics()) == 3
    written = bcl.folder(1).checkpoint_file.stat().st_mtime_ns
    train(small("edges_surprising"), 1, CPU)
    assert bcl.folder(1).checkpoint_file.stat().st_mtime_ns == written


def test_kept_edges_by_hand(small):
    # Ant is taken for bee (an edge) and for fox (not one).
    confusions = np.eye(6, dtype=int)
    confusions[0, [1, 5]] = 1

    def kept(kind, seed=0):
        experiment = small(f"edges_{kind}")
        return kept_edges(new_task(experiment.config(seed), experiment.graph, experiment.options, confusions))

    redundant, surprising, random = map(kept, ("redundant", "surprising", "random"))
    assert np.argwhere(redundant).tolist() == [[0, 1]]
    assert surprising.sum() == random.sum() == 11 and not surprising[0, 1]
    assert not (random & ~(redundant | surprising)).any()
    assert len({kept("random", seed).tobytes() for seed in range(5)}) > 1


def test_edges_are_chosen_on_half_b_alone(small, shallow, monkeypatch):
    stored = train(small("bcl", epochs=1), 0, CPU).scores()
    seen = []
    monkeypatch.setattr("skcl.methods.skcl.kept_edges", lambda task: seen.append(task.confusions))
    train(small("edges_redundant", epochs=1), 0, CPU)
    expected = np.zeros((6, 6))
    np.add.at(expected, (stored.labels[stored.in_half_b], stored.predictions[stored.in_half_b]), 1)
    assert expected.sum() == 6 and np.array_equal(seen[0], expected)


@pytest.mark.parametrize(("memory", "remedy"), [(11e9, "--batch-size 2 "), (2e9, "a smaller --backbone")])
def test_a_step_that_cannot_fit_is_refused_before_a_run_is_made(small, monkeypatch, memory, remedy):
    # Four images in three views take 10.8 GB, which fits only if the libraries are forgotten.
    experiment = small("bcl", precision="fp32", batch_size=4)
    monkeypatch.setattr("skcl.native.runtime.step_memory", lambda *_: StepMemory(1.2e9, 0.9e9))
    monkeypatch.setattr("skcl.native.runtime.machine_memory", lambda: memory)
    with pytest.raises(UserError, match=remedy):
        train(experiment, 0, CPU)
    assert not experiment.folder(0).path.exists()


def test_schedules_by_hand():
    rates = [learning_rate(Settings(), epoch, 300) for epoch in (0, 4, 239, 240, 270)]
    assert rates == pytest.approx([0.03, 0.15, 0.15, 0.015, 0.0015])
    rates = [learning_rate(Settings(schedule="cosine", learning_rate=1), epoch, 5) for epoch in (1, 2, 3)]
    assert rates == pytest.approx([0.75, 0.5, 0.25])


def test_the_linear_model_repeats_its_64_prototypes():
    network = Network(lambda: None, RESNET32, 100, Settings(classifier="linear"), ["prototypes"], 0)
    prototypes = network(torch.ones(2, 64)).prototypes
    assert prototypes.shape == (100, 128)
    assert torch.equal(prototypes[64:], prototypes[:36])
