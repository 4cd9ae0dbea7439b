"""The table of engines, and the one way from a request to trained runs."""

from dataclasses import replace
from importlib import import_module
from typing import cast

import torch

from skcl.data.loading import load_dataset
from skcl.errors import unknown
from skcl.plan.engine import Engine, Listener
from skcl.plan.experiment import Experiment
from skcl.plan.preparation import Load, prepare
from skcl.plan.request import Request
from skcl.plan.run_folders import check_folder, is_complete
from skcl.runs.folder import RunFolder

_MODULES = {"official": "skcl.official.launcher", "native": "skcl.native.trainer"}


def engine(name: str) -> Engine:
    if name not in _MODULES:
        raise unknown("engine", name, _MODULES)
    return cast(Engine, import_module(_MODULES[name]))


def ready(request: Request, load: Load = load_dataset) -> Experiment:
    """The checked experiment, as its engine will train it."""
    chosen = engine(request.engine)
    # Before the data, so that a missing set-up does not cost a download.
    chosen.check_ready()
    return chosen.accept(prepare(request, load))


def train(
    experiment: Experiment,
    seed: int,
    device: torch.device,
    stop_after: int | None = None,
    listener: Listener | None = None,
) -> RunFolder:
    """Train, resume or skip one run. Its baseline, if it has one, is first trained to the end."""
    last, listener = experiment.last_epoch(stop_after), listener or Listener()
    if is_complete(experiment.folder(seed), last):
        check_folder(experiment, seed)
        return experiment.folder(seed)
    if experiment.baseline:
        listener.note(f"seed {seed}: the edges are chosen by the confusions of {experiment.baseline.name}")
        train(replace(experiment.baseline, threads=experiment.threads), seed, device, None, listener)
    return engine(experiment.engine).train(experiment, seed, device, last, listener)
