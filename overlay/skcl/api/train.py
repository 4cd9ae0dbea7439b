"""`skcl.train`: from a method and data to trained runs."""

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch

from skcl import engines
from skcl.api.messages import naming_arguments
from skcl.api.runs import Run, Runs
from skcl.data.arrays import Data
from skcl.data.spec import INTERNAL_FIELDS, DataSpec
from skcl.errors import UserError
from skcl.methods import live_code
from skcl.methods.base import Method
from skcl.plan.description import introduction
from skcl.plan.devices import choose_device, unused_gpu
from skcl.plan.experiment import Experiment
from skcl.plan.listener import Listener, PlainLines
from skcl.plan.request import Request
from skcl.plan.run_folders import epochs_to_train, is_complete
from skcl.plan.sharing import is_short, runs_at_once
from skcl.sweep.local import check_runs_per_device
from skcl.sweep.seeds import train_side_by_side

Location = str | os.PathLike[str]
# The subset seed is a setting, since it is part of the budget.
DATA_OPTIONS = {field.name for field in fields(DataSpec)} - {"source", "subset_seed", "for_trials", *INTERNAL_FIELDS}


@naming_arguments
def train(
    method: str | type[Method],
    data: Location | Data | DataSpec = "cifar100-lt",
    *,
    backbone: Location | None = None,
    recipe: str | None = None,
    epochs: int | None = None,
    seeds: int | Iterable[int] = (0, 1, 2),
    out: Location = "runs",
    name: str | None = None,
    graph: Location | None = None,
    device: str | torch.device | None = None,
    runs_per_device: int | None = None,
    stop_after: int | None = None,
    engine: str = "native",
    set: Mapping[str, Any] | None = None,
    progress: bool | Listener = True,
    **options: Any,
) -> Runs:
    """Train one run for each seed, and give them in that order. Calling it again resumes, and skips what is finished.

    Args:
        method: A variant's name, FILE.py:CLASS, or a class that derives from `skcl.Method`.
        data: A folder of images, the name of a built-in data set, or `skcl.Data`.
        set: Changes to settings and to the method's options, by name.
        progress: Whether to print how the data were read, and a line for each epoch.
        options: Data options such as `imbalance=100`. Any other name is taken as one of `set`.

    The other arguments are the options of `skcl train`.
    """
    reading = {key: _as_text(options.pop(key)) for key in list(options) if key in DATA_OPTIONS}
    request = Request(
        engine=engine,
        variant=_as_text(method),
        epochs=None if epochs is None else _whole("epochs", epochs),
        recipe=recipe,
        data=data_spec(data, reading),
        backbone=_as_text(backbone),
        graph=_as_text(graph),
        changes={**(set or {}), **options},
        name=name,
        out=Path(out).expanduser(),
    )
    every = list(dict.fromkeys(_whole("seeds", seed) for seed in (seeds if isinstance(seeds, Iterable) else [seeds])))
    stop_after = None if stop_after is None else _whole("stop_after", stop_after)
    check_runs_per_device(runs_per_device)
    experiment = engines.ready(request)
    _train_seeds(experiment, every, device, runs_per_device, stop_after, listener_for(progress))
    own = request.variant if experiment.method.fingerprint else None
    arrays = request.data.arrays is not None
    return Runs(
        Run(experiment.folder(seed).path, own, dataset=experiment.dataset_for(seed) if arrays else None)
        for seed in every
    )


def data_spec(data: Location | Data | DataSpec, reading: Mapping[str, Any]) -> DataSpec:
    if isinstance(data, DataSpec):
        return data
    if isinstance(data, Data):
        return DataSpec(data.name, arrays=data, **reading)
    if not isinstance(data, str | os.PathLike):
        raise UserError(
            f"data is a folder, a data set's name, or skcl.Data(train=(images, labels)); got {type(data).__name__}."
        )
    return DataSpec(os.fspath(data), **reading)


def listener_for(progress: bool | Listener) -> Listener:
    return progress if isinstance(progress, Listener) else PlainLines() if progress else Listener()


def _train_seeds(
    experiment: Experiment,
    seeds: Sequence[int],
    device_name: str | torch.device | None,
    runs_per_device: int | None,
    stop_after: int | None,
    listener: Listener,
) -> None:
    device, last = choose_device(device_name), experiment.last_epoch(stop_after)
    left = epochs_to_train(experiment, seeds, stop_after)
    for line in introduction(experiment, seeds, device):
        listener.note(line)
    on_cpu = device.type == "cpu" and left > 0
    if on_cpu and device_name is None and (cause := unused_gpu()):
        listener.note(f"No GPU is used. {cause}")
    unfinished = [seed for seed in seeds if not is_complete(experiment.folder(seed), last)]
    state = "finished" if last == experiment.last_epoch() else f"already at epoch {last}"
    for seed in seeds:
        if seed not in unfinished:
            listener.note(f"seed {seed}: {state}, skipped")
    at_once = _seeds_at_once(experiment, unfinished, device, runs_per_device, left)
    listener.planned(left, at_once, on_cpu)
    if at_once > 1:
        listener.note(f"{at_once} seeds train side by side. --runs-per-device changes that.")
        train_side_by_side(experiment, unfinished, device, last, at_once, listener)
    else:
        for seed in unfinished:
            engines.train(experiment, seed, device, stop_after, listener.of_one_run())


def _seeds_at_once(
    experiment: Experiment, seeds: Sequence[int], device: torch.device, asked: int | None, epochs: int
) -> int:
    """`epochs` are left over all `seeds`."""
    if len(seeds) < 2 or asked == 1:
        return 1
    is_live = experiment.dataset.spec.arrays is not None or experiment.method.fingerprint.startswith(live_code.PREFIX)
    if is_live or int(os.environ.get("WORLD_SIZE", 1)) > 1:
        if asked:
            raise UserError(
                "Seeds cannot train side by side under torchrun, on arrays, or with a class that is given as an "
                "object. Leave out --runs-per-device, or give a folder and FILE.py:CLASS."
            )
        return 1
    if asked:
        return min(asked, len(seeds))
    configs = [experiment.config(seed) for seed in seeds]
    return 1 if is_short(configs[0], epochs // len(seeds)) else runs_at_once(configs, device)


def _as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _whole(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError as error:
        raise UserError(f"{name} takes whole numbers; got {value!r}.") from error
