"""The Slurm executor, on a real Slurm."""

import re
import shutil
import signal
from pathlib import Path

import pytest

from skcl.errors import RunFailed
from skcl.runs.folder import find_runs
from skcl.sweep import slurm_task
from skcl.sweep.attempt import Outcome
from skcl.sweep.job import status_of
from skcl.sweep.overrides import Overrides
from skcl.sweep.plan import plan_study
from skcl.sweep.slurm import Resources, minutes
from skcl.sweep.slurm_task import SlurmTask
from skcl.sweep.study import find_study
from tests.support import ROOT
from tests.support.processes import wait_until
from tests.support.runs import write_run
from tests.support.slurm import cancel_everything, cluster, queue, slurm

TRAPPED = {"variants": "bcl", "name": "trapped", "set": {"extra_loss": "trap:term"}}
OPTIONS = ("--executor", "slurm", "--partition", "main", "--account", "lab", "--time", "0:10:00", "--cpus", "1")


@pytest.fixture(scope="module")
def daemons():
    with cluster():
        yield


@pytest.fixture
def node(daemons, one_thread):
    yield
    cancel_everything()


@pytest.mark.long
def test_a_study_with_a_requeue_and_a_failure_ends_as_a_local_one(node, project, train, skcl):
    diverging = {"variants": "bcl", "name": "diverging", "set": {"temperature": 1e-45}}
    study = project.study(runs=[TRAPPED, {"variants": "edges_random"}, diverging])
    Path("stall").touch()
    sweep = project.start(*OPTIONS)
    project.wait_for(sweep, Path("stalled").exists)
    number = re.search(r"trapped@3/seed0 as Slurm job (\d+_0)\n", project.output)[1]
    assert slurm("squeue", "--noheader", "--jobs", number, "-o", "%P %a %l") == "main lab 10:00"

    # This is the warning that Slurm sends before the time limit.
    slurm("scancel", "--signal=USR2", number)
    project.wait_for(sweep, lambda: queue().get(number) == "PENDING")
    Path("stall").unlink()
    assert train("bcl", "--extra-loss", "trap:term", "--name", "trapped").status == train("edges_random").status == 0
    assert sweep.wait() == 1 and "1 of 4 runs failed" in project.output, project.output

    assert "Restarts=1" in slurm("scontrol", "show", "job", number)
    assert "resuming after epoch 1" in Path(f"runs/slurm/{number}_0_log.out").read_text()
    assert re.search(r"done +\S+/bcl@3/seed0.*started +\S+/edges_random@3", project.output, re.DOTALL)
    assert re.search(r"failed .*diverging@3/seed0: The loss turned NaN", skcl("sweep", study, "--status").out)
    assert Path("runs/reports/study/report.html").exists()
    Path("runs/data/native-own/diverging@3").rename("diverging")
    project.assert_equal("runs", "reference")


@pytest.mark.long
def test_jobs_outlive_a_lost_login_are_not_submitted_twice_and_end_with_ctrl_c(node, project, skcl):
    study = project.study(**TRAPPED, seeds=[0, 1])
    Path("stall").touch()
    # Each job takes the whole node, so that one is running and one is pending.
    first = project.start("--executor", "slurm", "--sbatch", "exclusive")
    project.wait_for(first, Path("stalled").exists)
    first.kill()
    jobs = queue()
    assert sorted(jobs.values()) == ["PENDING", "RUNNING"]

    second = project.start("--executor", "slurm", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    project.wait_for(second, lambda: project.output.count("already as Slurm job") == 2)
    assert queue() == jobs
    second.send_signal(signal.SIGINT)
    assert second.wait() == 130 and queue() == {}
    wait_until(lambda: not project.processes(), seconds=20)
    assert "0 running, 0 failed, 2 waiting; 5 epochs to train" in skcl("sweep", study, "--status").out


@pytest.mark.long
def test_a_users_method_on_two_processes_whatever_sbatchs_variables_say(node, project, monkeypatch):
    monkeypatch.setenv("SBATCH_PARTITION", "none")
    monkeypatch.setenv("SBATCH_JOB_NAME", "hidden")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    shutil.copy(ROOT / "examples/running_margin.py", "mine.py")
    project.study(variants="mine.py:RunningMargin", epochs=2)
    assert project.start(*OPTIONS, "--processes", "2").wait() == 0, project.output
    (run,) = find_runs(Path("runs/data"))
    assert [(row["processes"], "running_error" in row) for row in run.metrics()] == [(2, True)] * 2


@pytest.mark.long
def test_tuning_submits_its_trials_and_then_the_winner(node, project):
    project.study(variants="ce", epochs=1, grid={"learning_rate": [0.01, 0.1]})
    assert project.start(*OPTIONS, command="tune").wait() == 0, project.output
    submitted = re.findall(r"started +(\S+?)/\S+ as Slurm job", project.output)
    assert submitted == ["data-val0.2-trials"] * 2 + ["data"]
    (winner,) = find_runs(Path("runs/data"))
    assert (winner.config().trials, len(winner.metrics())) == (2, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--gpus", "0", "--partition", "none"], "Invalid partition"), ([], "gres"), (["--out", "50%"], "gives '%'")],
)
def test_a_refusal_is_one_message(node, project, skcl, options, message):
    outcome = skcl("sweep", project.study(variants="bcl"), "--executor", "slurm", *options)
    assert outcome.status == 2 and message in outcome.err and queue() == {}


def test_without_slurm_the_remedy_is_named(project, skcl, monkeypatch):
    monkeypatch.setenv("PATH", str(project.root))
    outcome = skcl("sweep", "paper", "--executor", "slurm")
    assert outcome.status == 2 and "login node" in outcome.err


def test_time_limits_are_read_as_sbatch_reads_them():
    forms = {"90": 90, "90:30": 91, "4:00:00": 240, "1-2": 1560, "1-2:30": 1590, "0-0:04:01": 5}
    assert {text: minutes(text) for text in forms} == forms


def test_a_gpu_is_asked_for_by_count_or_type():
    assert [Resources(gpus=gpus).parameters()["gres"] for gpus in ("1", "a100:1", "0")] == ["gpu:1", "gpu:a100:1", None]


def test_a_run_is_requeued_for_as_long_as_it_makes_progress(project):
    (job,) = plan_study(find_study(project.study(variants="bcl")), Overrides(), Path("runs")).jobs
    write_run(Path("runs"), epochs=3, done=2, dataset="data")

    def requeued(task, began_after):
        task.began_after = began_after
        return task.checkpoint().function

    task = SlurmTask(job, "cpu")
    for began_after in (1, 2, 2, 1, 2, 2):
        task = requeued(task, began_after)
    with pytest.raises(RunFailed, match="Raise --time"):
        requeued(task, 2)


def test_what_the_sigterm_of_a_pre_emption_breaks_is_not_the_runs_failure(project, monkeypatch):
    (job,) = plan_study(find_study(project.study(variants="bcl")), Overrides(), Path("runs")).jobs
    causes = iter(["SIGTERM", "NaN"])

    def attempt(*arguments):
        if (cause := next(causes)) == "SIGTERM":
            signal.raise_signal(signal.SIGTERM)
        return Outcome("failed", cause)

    monkeypatch.setattr(slurm_task, "attempt", attempt)
    before = signal.getsignal(signal.SIGTERM)
    try:
        with pytest.raises(SystemExit):
            SlurmTask(job, "cpu")()
    finally:
        signal.signal(signal.SIGTERM, before)
    assert status_of(job).failure == "NaN"
