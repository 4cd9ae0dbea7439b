"""The GPU check must be able to fail. Its parts run here on a CPU, against faults that are put in."""

import json
import os
import platform
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from importlib import import_module
from importlib.metadata import packages_distributions
from types import SimpleNamespace

import pytest

from skcl.engines import train
from skcl.errors import UserError
from tests.support import ROOT
from tests.support.images import load, write_folder, write_graph
from tests.support.training import CPU


@pytest.fixture
def benchmark(monkeypatch, shallow):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return import_module


def right(objective, batch, first):
    return objective(batch)


def stale_target(objective, batch, first):
    return objective(batch._replace(target=first.setdefault("target", batch.target)))


def wrong_gradient(objective, batch, first):
    features = objective.network.encode(batch.inputs)
    features.register_hook(lambda gradient: 1.1 * gradient)
    return objective.from_features(features, batch)


@pytest.mark.parametrize(
    ("forward", "finding"),
    [(right, None), (stale_target, "round 1, .*is off"), (wrong_gradient, "encoder is off by 1.0e-01")],
)
def test_a_wrong_compiled_step_is_caught(small_request, benchmark, monkeypatch, forward, finding):
    steps, first = benchmark("gpu_steps"), {}
    monkeypatch.setattr("skcl.native.modes.missing_for_compilation", lambda device: None)
    monkeypatch.setattr("skcl.native.learner.compiled_forward", lambda device: lambda *both: forward(*both, first))
    request = small_request("skcl_full05", batch_size=3, compile=True, precision="fp32")
    if finding:
        with pytest.raises(steps.Failed, match=finding):
            steps.replayed_steps(request, CPU)
    else:
        assert "mixed, short, unmixed batches" in steps.replayed_steps(request, CPU)
        monkeypatch.setattr(steps, "compare_step", lambda run, batch: 0)
        monkeypatch.setitem(steps.counters["inductor"], "cudagraph_skips", 1)
        with pytest.raises(steps.Failed, match="CUDA graph was skipped"):
            steps.replayed_steps(request, CPU)


def test_a_whole_run_is_held_to_the_shipped_one(small, benchmark, tmp_path):
    check, experiment, results = benchmark("gpu_check"), small("skcl_full05", epochs=1), tmp_path / "results"
    with pytest.raises(check.Skipped, match="neither results/ nor the paper"):
        check.full_run(experiment, 0, CPU, results)
    shipped = shutil.copytree(experiment.folder(0).path, results / "run") / "metrics.jsonl"
    assert "expected from results/" in check.full_run(experiment, 0, CPU, results)
    row = json.loads(shipped.read_text())
    shipped.write_text(json.dumps(row | {"top1": row["top1"] + 1.6}) + "\n")
    with pytest.raises(check.Failed, match="expected from results/"):
        check.full_run(experiment, 0, CPU, results)


def test_without_a_like_run_it_is_held_to_the_paper(small, benchmark, tmp_path):
    experiment = small("skcl_full05", epochs=1)
    train(experiment, 0, CPU)
    config = experiment.config(0)
    config = replace(config, epochs=300, changes=[], graph=None, data=replace(config.data, name="cifar100-lt"))
    best, source = benchmark("gpu_check").expected_accuracy(config, tmp_path)
    assert (round(best, 2), source) == (53.69, "the paper")


@pytest.mark.parametrize(
    ("deadline", "guess", "expected"),
    [(None, 0, [0]), (1000, 1, [0, 1, 2, 3]), (1000, 4, [0]), (1000, 0, [0, 1, 2, 3])],
)
def test_only_seeds_that_fit_are_begun(benchmark, monkeypatch, deadline, guess, expected):
    check, clock, done, seeds = benchmark("gpu_check"), SimpleNamespace(now=0), {0} if deadline else set(), []
    monkeypatch.setattr(check, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(check, "epochs_to_train", lambda experiment, seeds, stop: 300 * (seeds[0] not in done))
    experiment = SimpleNamespace(folder=lambda seed: SimpleNamespace(metrics=lambda: 300 * [{"seconds": 1}]))
    for seed in check.seeds_that_fit(experiment, deadline, guess):
        clock.now += 300 * (seed not in done)
        done.add(seed)
        seeds.append(seed)
    assert seeds == expected


@pytest.fixture
def pack(benchmark, small_data, tmp_path, monkeypatch):
    def one_wheel(folder, python, machine):
        with zipfile.ZipFile(folder / "one.whl", "w") as wheel:
            wheel.writestr("one/__init__.py", "")

    module = benchmark("gpu_pack")
    monkeypatch.setattr(module, "download_wheels", one_wheel)
    here = {"python": "{}.{}".format(*sys.version_info), "machine": platform.machine()}
    return lambda **options: module.main(str(small_data[0]), **{"out": tmp_path / "pack"} | here | options)


def test_a_pack_gives_back_the_same_images(pack, benchmark, small_data, tmp_path):
    pack()
    images = benchmark("gpu_unpack").unpack(tmp_path / "pack", tmp_path / "opened")
    found, expected = load(images), load(small_data[0])
    assert (found.name, found.fingerprint) == (expected.name, expected.fingerprint)
    assert found.test.names.tolist() == expected.test.names.tolist()
    assert (tmp_path / "opened/libraries/one/__init__.py").exists()


def test_a_pack_that_cannot_serve_is_refused(pack, benchmark, tmp_path):
    pack(python="3.9")
    with pytest.raises(UserError, match=r"over the limit of 0\.1"):
        pack(limit=0.1)
    with pytest.raises(ValueError, match=r"for Python 3\.9"):
        benchmark("gpu_unpack").unpack(tmp_path / "pack", tmp_path / "opened")
    with pytest.raises(UserError, match="is not a pack"):
        pack(out=tmp_path)


@pytest.mark.long
def test_the_papers_runs_need_only_the_libraries_of_a_pack(benchmark, tmp_path):
    packer = benchmark("gpu_pack")
    there = {"torch", "torchvision", "numpy", "pillow", "filelock", "jinja2", *packer.WITH_REQUIREMENTS, *packer.ALONE}
    required = {line.partition(">")[0] for line in (ROOT / "requirements.txt").read_text().split()}
    absent = {name.replace("_", "-") for name in required - there}
    modules = [
        name for name, owners in packages_distributions().items() if {o.replace("_", "-") for o in owners} & absent
    ]
    assert "scipy" in modules
    (tmp_path / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({modules}))")
    data = write_folder(tmp_path / "data")
    shutil.copy(data / "train/ant/0000.png", data / "test/ant/copy.png")
    path = os.pathsep.join(map(str, [tmp_path, ROOT / "overlay", ROOT, ROOT / "benchmarks"]))
    training = [
        "train",
        "skcl_full05",
        "--data",
        data,
        "--graph",
        write_graph(tmp_path / "graph.json"),
        "--epochs",
        "1",
    ]
    for command in (
        ["-c", "import gpu_check"],
        ["-m", "skcl", *training, "--seeds", "0", "1", "--runs-per-device", "2"],
    ):
        done = subprocess.run(
            [sys.executable, *command],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": path},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
    assert "Runs: " in done.stdout
