"""The local executor, with real training processes."""

import re
import resource
from pathlib import Path

import pytest

from skcl.data.loading import load_dataset
from skcl.runs.folder import RunFolder
from skcl.runs.lock import holding
from skcl.sweep import report
from skcl.sweep.attempt import attempt
from skcl.sweep.overrides import Overrides
from skcl.sweep.plan import plan_study
from skcl.sweep.study import find_study

pytestmark = pytest.mark.usefixtures("one_thread")
GROUP = Path("runs/data/native-own")
TRAPPED = ("--extra-loss", "trap:term", "--name", "trapped")
TRAPPED_BLOCK = {"variants": "bcl", "name": "trapped", "set": {"extra_loss": "trap:term"}}


@pytest.fixture
def no_report(monkeypatch):
    """Figures take seconds to draw, and one test of them is enough."""
    monkeypatch.setattr(report, "write_report", lambda *arguments, **options: None)


@pytest.mark.long
def test_a_nan_fails_one_run_and_running_again_does_only_what_is_missing(project, skcl, train, monkeypatch):
    study = project.study(runs=[TRAPPED_BLOCK, {"variants": "skcl", "seeds": [0, 1, 2]}])
    assert train("bcl", *TRAPPED).status == train("skcl", seeds=[0, 1, 2]).status == 0
    assert (
        train("skcl", "--stop-after", 1, out="runs", seeds=[0]).status
        == train("skcl", out="runs", seeds=[2]).status
        == 0
    )

    Path("nan").touch()
    first = skcl("sweep", study, "--device", "cpu", "--runs-per-device", 2)
    assert first.status == 1 and "1 of 4 runs failed" in first.err
    assert "seed0 on cpu, resuming after epoch 1" in first.out and first.out.count("started ") == 3
    page = Path("runs/reports/study/report.html").read_text()
    assert "skcl" in page and "no longer finite in epoch 2 of 3" in page
    status = skcl("sweep", study, "--status").out
    assert "3 done, 0 running, 1 failed, 0 waiting; 2 epochs to train" in status
    assert re.search(r"failed .*trapped@3/seed0: The loss turned NaN or infinite in epoch 2", status)

    Path("nan").unlink()
    monkeypatch.setattr(report, "write_report", lambda *arguments, **options: None)
    torn = RunFolder(GROUP / "skcl@3/seed1").metrics_file
    torn.write_bytes(torn.read_bytes()[:-30])
    second = skcl("sweep", study, "--device", "cpu", "--runs-per-device", 2)
    assert second.status == 0 and re.findall(r"started +\S+-own/(\S+)", second.out) == [
        "trapped@3/seed0",
        "skcl@3/seed1",
    ]
    project.assert_equal("runs", "reference")
    assert "started" not in skcl("sweep", study, "--device", "cpu").out
    assert train("skcl", out="runs", seeds=[0, 1, 2]).out.count("finished, skipped") == 3
    assert not project.processes()


@pytest.mark.long
def test_a_full_disk_fails_the_run_and_loses_nothing(project, skcl, train, no_report):
    study = project.study(variants="bcl")
    assert train("bcl").status == train("bcl", "--stop-after", 1, out="runs").status == 0
    # A limit on the size of a file fails a write as a full disk does, and needs no privilege.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        outcome = skcl("sweep", study, "--device", "cpu")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert outcome.status == 1 and re.search(r"failed .*Cannot write .*checkpoint.pt", outcome.out)
    assert "resuming after epoch 1" in train("bcl", out="runs").out
    project.assert_equal("runs", "reference")


@pytest.mark.long
def test_a_second_sweep_leaves_a_run_to_its_holder_and_takes_over_when_that_dies(project, skcl, train):
    study = project.study(**TRAPPED_BLOCK)
    assert train("bcl", *TRAPPED).status == 0
    Path("stall").touch()
    first = project.start()
    project.wait_for(first, Path("stalled").exists)
    assert re.search(r"running .*seed0: 1 of 3 epochs", skcl("sweep", study, "--status").out)
    assert "Another process holds" in train("bcl", *TRAPPED, out="runs").err

    second = project.start()
    project.wait_for(second, lambda: "another process holds it" in project.output)
    first.kill()
    project.wait_for(second, lambda: "resuming after epoch 1" in project.output)
    Path("stall").unlink()
    assert second.wait() == 0
    project.assert_equal("runs", "reference")


def test_losing_the_race_for_a_run_is_no_failure(project):
    (job,) = plan_study(find_study(project.study(variants="bcl")), Overrides(), Path("runs")).jobs
    job.folder.path.mkdir(parents=True)
    with holding(job.folder):
        assert attempt(job, "cpu", load_dataset).kind == "again"


@pytest.mark.long
def test_a_process_that_is_killed_is_a_failed_run(project, skcl, no_report):
    Path("crash").touch()
    outcome = skcl("sweep", project.study(**TRAPPED_BLOCK), "--device", "cpu")
    assert outcome.status == 1 and "was killed by signal 9" in outcome.out
    assert "epoch 1 " in (GROUP / "trapped@3/seed0/sweep.log").read_text()


@pytest.mark.upstream
def test_an_official_run_is_the_one_that_the_script_makes(project, skcl, no_report):
    options = ["--data", "data", "--graph", "graph.json", "--batch-size", 8, "--set", "workers=0", "--seeds", 0]
    options += ["--stop-after", 1, "--device", "cpu"]
    study = project.study(engine="official", recipe=None, image_size=None, variants="skcl_full05")
    outcome = skcl("sweep", study, *options)
    assert outcome.status == 0 and "Runs pause after epoch 1" in outcome.out
    assert ", skipped" in skcl("official", "skcl_full05", 3, *options).out
    assert not project.processes()
