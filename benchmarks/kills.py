"""Kill each kind of job at random moments, run it again, and hold its end to that of an unbroken run. It needs Linux.

    python benchmarks/kills.py [--jobs export fit] [--kills 10] [--seed 0]

Half of the kills come after a random time. The others come just after a random change to a file, such as its creation
or renaming, where the job is held until it is dead. Only the command gets the SIGKILL, and its workers must end by
themselves. A job that has ended before its kill counts as none. The exit status is 1 after any fault.
"""

import argparse
import gc
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import time
import uuid
from collections import Counter
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.process import BaseProcess
from pathlib import Path

# Each command is forked from this process, which saves its imports. That is safe only without threads.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import skcl
from skcl.cli import main as run_skcl
from skcl.errors import UserError
from skcl.runs.folder import find_runs
from tests.support.backbones import timm_folder
from tests.support.images import COUNTS, write_classes, write_folder
from tests.support.processes import log_changes, processes_naming, wait_until
from tests.support.runs import assert_same_runs

_IMPORTS = ("tyro", "torch._dynamo", "skcl.api.fit", "skcl.api.tune", "skcl.native.training", "skcl.inference.export")
_TRAIN = "train bcl --recipe own --data ../few --image-size 8 --batch-size 8 --device cpu"
_FIT = "fit --backbone ../backbone --device cpu --out model"
_STUDY = """recipe = "classic"
data = "../birds"
image_size = 8
epochs = 2
seeds = [0, 1]
variants = ["ce", "la"]
trials = 3
set = {batch_size = 16, compile = "false"}
range = {learning_rate = {low = 1e-3, high = 0.1, log = true}}
"""
# Python runs this at the start of each worker.
_SITECUSTOMIZE = """import os
from tests.support.processes import log_changes
log_changes(os.environ["SKCL_TEST_LOG"], int(os.environ["SKCL_TEST_HOLD"]))
"""
# Their names or contents hold times. `assert_same_runs` compares what is in a run's metrics and checkpoint.
_TIMED = ("metrics.jsonl", "checkpoint.pt", "sweep.log", "report.html", "*.pdf", "*.svg")


@dataclass(frozen=True)
class Job:
    """The `command` runs in a folder in which the `earlier` ones have run.

    A kill falls within the next `share` of an unbroken run's work. So a job that resumes is killed all along its way,
    again and again, but at most `in_a_row` times before it is left to end.
    """

    command: str
    kills: int
    earlier: tuple[str, ...] = ()
    share: float = 0.4
    in_a_row: int = 10
    has_workers: bool = False


JOBS = {
    "train": Job(f"{_TRAIN} --epochs 4 --seeds 0 1 --runs-per-device 1", 35),
    "side-by-side": Job(f"{_TRAIN} --epochs 8 --seeds 0 1 --runs-per-device 2", 15, share=0.25, has_workers=True),
    "features": Job("train la --data ../many --backbone ../backbone --epochs 1 --seeds 0 --set cached_views=1", 45),
    "tune": Job("tune ../study.toml --device cpu --runs-per-device 1", 25, has_workers=True),
    "fit": Job(f"{_FIT} ../birds", 40, (f"{_FIT} ../few",), share=1, in_a_row=2),
    "export": Job(
        "export runs --out model",
        40,
        (
            f"{_TRAIN} --epochs 2 --seeds 0 --stop-after 1",
            "export runs --out model",
            f"{_TRAIN} --epochs 2 --seeds 0",
        ),
        share=1,
        in_a_row=2,
    ),
}


class Campaign:
    """One job's kills. Every run is made in the same folder, so that files which name their paths can be compared."""

    def __init__(self, job: Job, root: Path, draw: random.Random) -> None:
        self.job, self.root, self.draw, self.mark = job, root, draw, uuid.uuid4().hex
        self.work, self.before, self.reference = root / "work", root / "before", root / "reference"
        self.log, self.output = root / "changes", root / "output"
        self.tally: Counter[str] = Counter()
        self.process: BaseProcess | None = None

    def run(self, kills: int) -> None:
        for folder in (self.work, self.before, self.reference):
            shutil.rmtree(folder, ignore_errors=True)
        self.work.mkdir()
        for command in self.job.earlier:
            self._finish(self._start(command))
        shutil.copytree(self.work, self.before)
        process = self._start(self.job.command)
        began = self._wait_for_work(process)
        self._finish(process)
        self.seconds, self.changes = time.monotonic() - began, len(self._changes())
        self.work.rename(self.reference)
        self.models = [_model(folder) for folder in (self.before, self.reference) if self.job.earlier]
        assert not self.models or self.models[0] != self.models[1], "The new model must differ from the earlier one."
        while self.tally["kills"] < kills:
            shutil.rmtree(self.work, ignore_errors=True)
            shutil.copytree(self.before, self.work)
            if all(self._kill() for _ in range(min(self.job.in_a_row, kills - self.tally["kills"]))):
                self._finish(self._start(self.job.command))
            self._check_end()

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.join()
        for pid in processes_naming(self.mark, within="environ"):
            os.kill(pid, signal.SIGKILL)

    def _start(self, command: str, hold_at: int = 0) -> BaseProcess:
        def victim() -> None:
            os.chdir(self.work)
            os.environ.update(SKCL_CACHE=str(self.work / "cache"), SKCL_TEST_MARK=self.mark)
            os.environ.update(SKCL_TEST_LOG=str(self.log), SKCL_TEST_HOLD=str(hold_at))
            with self.output.open("wb") as output:
                os.dup2(output.fileno(), 1)
                os.dup2(output.fileno(), 2)
            sys.path.insert(0, str(self.root / "site"))
            log_changes(self.log, hold_at)
            run_skcl(command.split())

        self.log.write_bytes(b"")
        self.process = multiprocessing.get_context("fork").Process(target=victim)
        self.process.start()
        return self.process

    def _changes(self) -> list[str]:
        return self.log.read_text().splitlines()

    def _wait_for_work(self, process: BaseProcess) -> float:
        """A worker's imports take longer than all of its work, so the clock starts when one has opened a run."""
        if self.job.has_workers:
            wait_until(lambda: not process.is_alive() or "tensorboard" in self.log.read_text())
        return time.monotonic()

    def _kill(self) -> bool:
        """Whether the job was still at work."""
        held = self.tally["kills"] % 2
        hold_at = held * self.draw.randint(1, round(self.job.share * self.changes))
        epochs = self._epochs()
        process = self._start(self.job.command, hold_at)
        if held:
            wait_until(lambda: not process.is_alive() or len(self._changes()) >= hold_at, seconds=600)
        else:
            self._wait_for_work(process)
            process.join(self.draw.uniform(0, self.job.share * self.seconds))
        process.kill()
        process.join()
        if process.exitcode != -signal.SIGKILL:
            self._finish(process)
            return False
        last = (self._changes() or ["the start"])[-1]
        print(f"  killed after {last.replace(f'{self.work}/', '')}", file=sys.stderr)
        self._check_none_left()
        assert "Traceback" not in self.output.read_text(), self.output.read_text()
        assert self._epochs() >= epochs, "A finished epoch was lost."
        assert not self.models or _model(self.work) in self.models, "The model is neither the earlier nor the new one."
        self.tally.update(kills=1, held=held, partial=last.startswith("open") and last.endswith(".partial"))
        return True

    def _finish(self, process: BaseProcess) -> None:
        process.join(600)
        assert process.exitcode == 0, self.output.read_text()
        self._check_none_left()

    def _check_none_left(self) -> None:
        try:
            wait_until(lambda: not processes_naming(self.mark, within="environ"), seconds=60)
        except AssertionError:
            raise AssertionError("A process has outlived its command.") from None

    def _epochs(self) -> Counter[Path]:
        return Counter({run.path: len(run.metrics()) for run in find_runs(self.work / "runs")})

    def _check_end(self) -> None:
        if (self.reference / "runs").exists():
            assert_same_runs(self.work / "runs", self.reference / "runs")
        ours, theirs = _contents(self.work), _contents(self.reference)
        unlike = sorted({name for name, _ in ours.items() ^ theirs.items()})
        assert not unlike, f"These files are not as an unbroken run leaves them: {', '.join(unlike)}"
        self.tally["ends"] += 1


def _model(folder: Path) -> tuple[list[str], list[bytes]]:
    model = skcl.load(folder / "model")
    return model.class_names, [tensor.numpy().tobytes() for tensor in model.state_dict().values()]


def _contents(folder: Path) -> dict[str, bytes | None]:
    return {
        str(file.relative_to(folder)): None if any(map(file.match, _TIMED)) else file.read_bytes()
        for file in folder.rglob("*")
        if file.is_file() and file.parent.name != "tensorboard"
    }


def _write_inputs(root: Path) -> None:
    write_folder(root / "few", size=16)
    write_folder(root / "birds", {"hen": 12, "jay": 9, "owl": 6, "tit": 5}, size=16)
    # The cache of features takes 512 images a file.
    write_classes(root / "many", {name: 70 * count for name, count in COUNTS.items()}, size=16)
    timm_folder(root / "backbone")
    (root / "study.toml").write_text(_STUDY)
    (root / "site").mkdir()
    (root / "site/sitecustomize.py").write_text(_SITECUSTOMIZE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--kills", type=int, help="for each job; by default they make 200 in all")
    parser.add_argument("--seed", type=int, default=0)
    options, faults = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as folder:
        _write_inputs(root := Path(folder).resolve())
        for module in _IMPORTS:
            import_module(module)
        gc.freeze()
        print("| Job | Kills | Just after a change to a file | In the middle of a write | Ends compared | Fault |")
        print("|---|--:|--:|--:|--:|---|", flush=True)
        for name in options.jobs:
            campaign, fault = Campaign(JOBS[name], root, random.Random(f"{name} {options.seed}")), "none"
            try:
                campaign.run(options.kills or JOBS[name].kills)
            except (AssertionError, UserError) as error:
                fault, faults = repr(error), faults + 1
            finally:
                campaign.close()
            counts = " | ".join(str(campaign.tally[key]) for key in ("kills", "held", "partial", "ends"))
            print(f"| {name} | {counts} | {fault} |", flush=True)
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
