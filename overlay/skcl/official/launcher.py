"""The official engine: upstream's own script, patched, for one seed."""

import json
import math
import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from skcl.data.loading import CIFAR_SIZE
from skcl.errors import RunFailed, UserError
from skcl.official.arguments import overrides, script_name
from skcl.official.entry import WORKING_DIR_VARIABLE
from skcl.official.events import CHANNEL_VARIABLE
from skcl.patchset.checkout import own_edits
from skcl.patchset.git import git
from skcl.plan.devices import describe_device
from skcl.plan.experiment import Experiment
from skcl.plan.listener import Listener
from skcl.plan.run_folders import is_complete, opened
from skcl.plan.sharing import threads_for
from skcl.runs.folder import RunFolder

# The scripts start with `python`. This turns that word into our entry point, in the very same process.
_RUN_SCRIPT = 'python() { exec "$SKCL_PYTHON" -P -m skcl.official.entry "$@"; }; source "./$0" "$@"'
_POLL_SECONDS = 1.0


def project_dir() -> Path:
    """Where `patches/` and `upstream/` are: `SKCL_PROJECT`, or the checkout that this package is in."""
    return Path(os.environ.get("SKCL_PROJECT") or Path(__file__).parents[3]).absolute()


def check_ready() -> None:
    own_edits(project_dir())


def accept(experiment: Experiment) -> Experiment:
    """Check that upstream can run the experiment, and make the user's edits to it part of the runs' identity."""
    if experiment.dataset.image_size != CIFAR_SIZE:
        raise UserError(f"Upstream's views are {CIFAR_SIZE} pixels wide. Drop --image-size, or use `skcl train`.")
    if not experiment.dataset.uncut.in_memory:
        raise UserError("Upstream holds all images in memory, and these do not fit. `skcl train` streams them.")
    edits = own_edits(project_dir())
    return replace(experiment, code={**experiment.code, "upstream_edits": edits}) if edits else experiment


def upstream_command(experiment: Experiment, seed: int, last: int) -> list[str]:
    """The script in upstream's `run_files`, and its arguments."""
    config, folder = experiment.config(seed), experiment.folder(seed).path.absolute()
    ours = ["--gpu", "0", "--skcl_run", str(folder), "--skcl_stop_after", str(last)]
    return [script_name(config.data), *overrides(config), *ours]


def expanded_command(command: list[str]) -> list[str]:
    """What that script runs: `python main.py` with every argument. Nothing is trained."""
    printing = 'python() { printf "%s\\0" python "$@"; }; source "./$0" "$@"'
    run_files = project_dir() / "upstream" / "run_files"
    shown = subprocess.run(
        ["bash", "-c", printing, *command], cwd=run_files, capture_output=True, text=True, check=True
    )
    return shown.stdout.split("\0")[:-1]


def train(experiment: Experiment, seed: int, device: torch.device, last: int, listener: Listener) -> RunFolder:
    upstream = project_dir() / "upstream"
    threads = threads_for(experiment.config(seed), experiment.folder(seed), device, experiment.threads, listener)
    environment = {"device": describe_device(device, threads), "upstream": git(upstream, "rev-parse", "HEAD")}
    with opened(experiment, seed, environment) as folder:
        if not is_complete(folder, last):
            steps = math.ceil(len(experiment.dataset.train) / experiment.settings.batch_size)
            process = _Process(folder, listener, f"seed {seed}", last, steps)
            process.run(upstream_command(experiment, seed, last), upstream, _environment(device, threads))
    return folder


class _Process:
    """Upstream's process. Its output goes to `official.log`, and its events to the listener."""

    def __init__(self, folder: RunFolder, listener: Listener, label: str, last: int, steps: int) -> None:
        self.folder, self.listener, self.label, self.last, self.steps = folder, listener, label, last, steps
        self.log_file = folder.path / "official.log"

    def run(self, command: list[str], upstream: Path, environment: dict[str, str]) -> None:
        ours, theirs = socket.socketpair()
        with ours, self.log_file.open("ab") as log:
            with theirs:
                process = subprocess.Popen(
                    ["bash", "-c", _RUN_SCRIPT, *command],
                    cwd=upstream / "run_files",
                    env=environment | {CHANNEL_VARIABLE: str(theirs.fileno())},
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
            try:
                self._follow(ours, process)
            finally:
                # Closing the channel is what ends the process and its workers.
                ours.close()
                process.wait()
        if process.returncode or not is_complete(self.folder, self.last):
            raise RunFailed(self._failure(process.returncode))

    def _follow(self, channel: socket.socket, process: "subprocess.Popen[bytes]") -> None:
        # With a time limit, because orphaned loader workers keep the channel open after a crash.
        channel.settimeout(_POLL_SECONDS)
        pending = b""
        while True:
            try:
                if not (received := channel.recv(65536)):
                    return
            except TimeoutError:
                if process.poll() is not None:
                    return
                continue
            *lines, pending = (pending + received).split(b"\n")
            for line in lines:
                self._handle(json.loads(line))

    def _handle(self, event: dict[str, Any]) -> None:
        match event["kind"]:
            case "started":
                self.listener.started(self.label, event["epochs_done"], self.last, self.steps)
            case "step":
                self.listener.step(event["steps_done"], event["loss"])
            case "epoch":
                self.listener.epoch(event["metrics"])
            case "error":
                raise (UserError if event["mistake"] else RunFailed)(event["text"])

    def _failure(self, status: int) -> str:
        if status < 0:
            cause = f"was killed by signal {-status}; if memory ran out, try --set workers=2 or a smaller --batch-size"
        else:
            lines = self.log_file.read_text(errors="replace").strip().splitlines()
            cause = f"ended with status {status}: {lines[-1] if lines else 'no output'}"
        return f"Upstream's training {cause}. Its output is in {self.log_file}. The same command resumes the run."


def _environment(device: torch.device, threads: int) -> dict[str, str]:
    """Upstream's resume path assumes the first GPU, so the chosen one is the only one that it sees."""
    visible = ""
    if device.type == "cuda":
        offered = os.environ.get("CUDA_VISIBLE_DEVICES")
        visible = offered.split(",")[device.index or 0] if offered else str(device.index or 0)
    return os.environ | {
        "CUDA_VISIBLE_DEVICES": visible,
        "OMP_NUM_THREADS": str(threads),
        "SKCL_PYTHON": sys.executable,
        WORKING_DIR_VARIABLE: str(Path.cwd()),
        "PYTHONUNBUFFERED": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
