"""`run_official.sh`, as a user runs it."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from skcl.engines import ready, train
from skcl.errors import UserError
from skcl.plan.preparation import prepare
from skcl.runs.folder import find_runs
from tests.support import ROOT, UPSTREAM
from tests.support.processes import processes_naming, wait_until, without_times

# Stalls the run in the second step of its third epoch for as long as the file `stall` exists.
STALLING = """import pathlib, time
calls = 0
def term(features, prototypes, logits, labels):
    global calls
    calls += 1
    while calls == 8 and pathlib.Path("stall").exists():
        pathlib.Path("stalled").touch()
        time.sleep(0.05)
    return 0 * logits.sum()
"""


def options(tiny, out):
    return [
        "--data",
        tiny.data.source,
        "--graph",
        tiny.graph,
        "--batch-size",
        "8",
        "--seeds",
        "0",
        "--device",
        "cpu",
        "--out",
        str(out),
    ]


@pytest.mark.long
@pytest.mark.upstream
def test_a_run_killed_mid_epoch_ends_as_an_unbroken_one(tiny, tmp_path, skcl, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stalling.py").write_text(STALLING)
    settings = ["--set", "workers=2", "adaptive_start=1", "adaptive_every=1", "--extra-loss", "stalling:term"]

    def arguments(out):
        return ["skcl_adapt", "4", *options(tiny, tmp_path / out), *settings]

    assert skcl("official", *arguments("unbroken")).status == 0

    (tmp_path / "stall").touch()
    command = ["bash", ROOT / "run_official.sh", *arguments("broken run")]
    with subprocess.Popen(command, env=os.environ | {"VIRTUAL_ENV": sys.prefix}) as process:
        try:
            wait_until((tmp_path / "stalled").exists)
            second = skcl("official", *arguments("broken run"))
        finally:
            process.kill()
    assert second.status == 2 and "Another process holds" in second.err
    wait_until(lambda: not processes_naming(tmp_path / "broken run"), seconds=20)
    (broken,), (unbroken,) = find_runs(tmp_path / "broken run"), find_runs(tmp_path / "unbroken")
    assert len(broken.metrics()) == 2

    (tmp_path / "stall").unlink()
    resumed = skcl("official", *arguments("broken run"))
    assert "resuming after epoch 2" in resumed.out
    assert without_times(broken.metrics()) == without_times(unbroken.metrics())
    for part in ("state_dict", "graph"):
        torch.testing.assert_close(
            *(torch.load(run.checkpoint_file)[part] for run in (broken, unbroken)), rtol=0, atol=0
        )
    assert "finished, skipped" in skcl("official", *arguments("broken run")).out


@pytest.mark.long
@pytest.mark.upstream
def test_a_pause_keeps_the_schedule_and_a_last_batch_of_one_trains(tiny, tmp_path, skcl):
    arguments = ["official", "skcl_full05", "300", *options(tiny, tmp_path), "--batch-size", "19", "--set", "workers=0"]
    outcome = skcl(*arguments, "--stop-after", "2")
    assert outcome.status == 0, outcome.err
    for expected in ("On this CPU an epoch takes", " left", "last-10", "half A", "Many", "Paused before epoch 300"):
        assert expected in outcome.out
    assert [row["learning_rate"] for row in find_runs(tmp_path)[0].metrics()] == [0.03, 0.06]


@pytest.mark.long
@pytest.mark.upstream
def test_a_nan_stops_the_run_and_keeps_its_checkpoint(tiny, tmp_path, skcl, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nan.py").write_text(
        "steps = [float('nan')] + [0] * 4\ndef term(f, p, l, y): return l.sum() * steps.pop()"
    )
    outcome = skcl(
        "official", "concutmix", "3", *options(tiny, tmp_path), "--set", "workers=0", "--extra-loss", "nan:term"
    )
    assert outcome.status == 1 and "NaN or infinite in epoch 2" in outcome.err
    assert torch.load(find_runs(tmp_path)[0].checkpoint_file)["epoch"] == 1


@pytest.mark.long
@pytest.mark.upstream
def test_edits_to_upstream_never_join_a_clean_run(tiny, tmp_path, monkeypatch):
    shutil.copytree(UPSTREAM, tmp_path / "upstream")
    shutil.copytree(ROOT / "patches", tmp_path / "patches")
    monkeypatch.setenv("SKCL_PROJECT", str(tmp_path))
    request = replace(tiny, out=tmp_path / "runs")
    assert ready(request).code == {}
    script = tmp_path / "upstream/run_files/cifar100_imb10.sh"
    script.write_text(script.read_text().replace('"$@"', '--lr 0.5 "$@"'))
    assert "upstream_edits" in ready(request).code
    with pytest.raises(UserError, match=r"lr is 0\.5, not 0\.15"):
        train(ready(request), 0, torch.device("cpu"))


def test_without_setup_the_remedy_is_named(tmp_path, skcl, monkeypatch):
    monkeypatch.setenv("SKCL_PROJECT", str(tmp_path))
    outcome = skcl("official", "concutmix", "200")
    assert outcome.status == 2 and "bash setup_upstream.sh" in outcome.err


@pytest.mark.upstream
def test_a_dry_run_prints_upstreams_command_and_touches_nothing(tmp_path, skcl, monkeypatch):
    monkeypatch.setattr("skcl.data.loading.download_cifar", lambda name: pytest.fail("a dry run downloaded"))
    out = tmp_path / "my runs"
    outcome = skcl(
        "official", "skcl_full05", 300, "--seeds", 1, "--set", "learning_rate=0.2", "--out", out, "--dry-run"
    )
    assert outcome.status == 0 and not out.exists()
    rows = [line.split() for line in outcome.out.splitlines()]
    assert ["graph_weight", "0.5"] in rows and ["learning_rate", "0.2", "changed"] in rows
    script, command = (
        shlex.split(line) for line in outcome.out.splitlines() if line.startswith(("  bash", "  python"))
    )
    assert script[:2] == ["bash", "cifar100_imb100.sh"] and command[:2] == ["python", "../main.py"]
    assert " ".join(script[2:13]) == "--seed 1 --epochs 300 --lr 0.2 --schedule 240 270 --l_d_warm 150"
    assert "--use_norm" in command and command[-len(script[2:]) :] == script[2:]
    assert command[command.index("--skcl_run") + 1].startswith(str(out))


@pytest.mark.upstream
def test_on_a_cpu_the_native_command_is_named_and_training_carries_on(tiny, tmp_path, skcl, monkeypatch):
    requests = []
    monkeypatch.setattr("skcl.engines.prepare", lambda request, load: requests.append(request) or prepare(request))
    monkeypatch.setattr("skcl.engines.train", lambda *arguments: None)
    monkeypatch.setattr("skcl.api.train.Run", lambda *arguments, dataset: SimpleNamespace(folder=None))
    monkeypatch.setattr("skcl.cli.training.print_results", lambda runs: None)
    settings = ["--set", "graph_weight=0.25", "--set", "smoothing=0.1", "--stop-after", 2, "--imbalance", 5]
    outcome = skcl("official", "skcl_full", 4, *options(tiny, tmp_path / "my runs"), *settings)
    hint = outcome.out.splitlines()[-1]
    assert skcl(*shlex.split(hint.partition(": skcl ")[2])).status == 0
    official, native = requests
    assert native == replace(official, engine="native", recipe="official")
