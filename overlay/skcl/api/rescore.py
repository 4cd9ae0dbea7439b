"""`skcl.rescore`: a post-hoc method on finished runs, with no training."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from skcl.api.messages import naming_arguments
from skcl.api.runs import Run, Runs
from skcl.api.train import Location, listener_for
from skcl.errors import UserError, listing, unknown
from skcl.files import write_atomically
from skcl.methods.base import Method, overrides
from skcl.methods.lookup import MethodCode, built_in, is_users, users_method
from skcl.methods.variants import POSTHOC_METHODS
from skcl.options import Options
from skcl.plan.devices import choose_device
from skcl.plan.listener import Listener
from skcl.plan.naming import check_name, experiment_name
from skcl.plan.run_folders import claimed, is_complete, refuse_another_run
from skcl.runs.config import PosthocRecord, RunConfig, save_config
from skcl.runs.folder import RunFolder, find_runs


@naming_arguments
def rescore(
    runs: Location | Iterable[Location],
    posthoc: str | type[Method],
    *,
    name: str | None = None,
    out: Location | None = None,
    method: str | type[Method] | None = None,
    device: str | torch.device | None = None,
    set: Mapping[str, Any] | None = None,
    progress: bool | Listener = True,
    **options: Any,
) -> Runs:
    """Apply a post-hoc method to finished runs. Each gives a new run, such as `ce+tau_norm`, that compares like any.

    Args:
        runs: Runs, or folders to search for them.
        posthoc: `posthoc_la`, `tau_norm`, FILE.py:CLASS, or a class that derives from `skcl.Method` and has `scores`.
        name: What to call the new runs.
        out: Where they go. By default each goes beside its run.
        method: The runs' own method, if it is yours and gives their scores.
        set: Changes to the post-hoc method's options, which may also be given by name.
    """
    check_name(name)
    label, code = _posthoc_method(posthoc)
    chosen, listener = code.kind.Options().changed({**(set or {}), **options}), listener_for(progress)
    changes = {key: value for key, value in sorted(chosen) if value != getattr(code.kind.Options(), key)}
    work = []
    for run in _finished_runs(runs, method, listener):
        if 0 in run.config.data.class_counts and not code.kind.serves_empty_classes:
            raise UserError(f"{run.path} has a class with no training image, which {label} cannot serve.")
        config = _rescored_config(run, code, chosen, experiment_name(f"{run.name}+{label}", name, changes))
        root = run.path.parents[1] if out is None else Path(out).expanduser() / config.data.name / run.path.parts[-3]
        target = RunFolder(root / f"{config.name}@{config.epochs}" / f"seed{config.seed}")
        refuse_another_run(target, config)
        work.append((run, config, target))
    if len({target for _, _, target in work}) < len(work):
        raise UserError("Several of these runs would share one folder. Leave out --name, or rescore fewer at once.")

    for run, config, target in work:
        if is_complete(target, 1):
            listener.note(f"{target.path}: finished, skipped")
            continue
        stored = run.opened(choose_device(device), listener)
        rescored = stored.rescored(code, chosen)
        with claimed(target, config):
            save_config(config, target.config_file)
            if config.graph:
                write_atomically(target.graph_file, run.folder.graph_file.read_bytes())
            stored.write(rescored, target)
        listener.note(f"Wrote {target.path}")
    own = posthoc if code.fingerprint else None
    return Runs(Run(target.path, own or run.method, dataset=run.dataset) for run, _, target in work)


def _posthoc_method(posthoc: str | type[Method]) -> tuple[str, MethodCode]:
    """With what it adds to a run's name."""
    if isinstance(posthoc, str) and not is_users(posthoc):
        if (label := posthoc.lower()) not in POSTHOC_METHODS:
            raise unknown("post-hoc method", posthoc, [*POSTHOC_METHODS, "FILE.py:CLASS"])
        return label, built_in(POSTHOC_METHODS[label])
    code = users_method(posthoc)
    if not overrides(code.kind, "scores"):
        raise UserError(f"{code.reference} has no method `scores`, so it would change nothing.")
    if code.kind.heads or code.kind.needs_graph or [*code.kind.views] != ["classifier"]:
        raise UserError(f"{code.reference} asks for heads, views or a graph, which a post-hoc method is not given.")
    if overrides(code.kind, "build_network"):
        raise UserError(f"{code.reference} builds a network, and a post-hoc method is given a finished one.")
    return code.kind.__name__, code


def _finished_runs(given: Location | Iterable[Location], method: Any, listener: Listener) -> list[Run]:
    """What a search finds that is unfinished or already rescored is passed over, with a note."""
    found: dict[Path, Run] = {}
    for place in [given] if isinstance(given, str | os.PathLike) else given:
        folders = [] if isinstance(place, Run) else find_runs(Path(place).expanduser())
        if not (runs := [place] if isinstance(place, Run) else [Run(folder.path, method) for folder in folders]):
            raise UserError(f"There is no run at {place}. Name a run's folder, or one that holds runs.")
        found |= {run.path.resolve(): run for run in runs if not run.config.is_trial}
    unfinished = [run for run in found.values() if len(run.history) < run.config.rows]
    if not (runs := [run for run in found.values() if run not in unfinished and not run.config.posthoc]):
        raise UserError("None of these is a finished run that has not been rescored already. Finish one first.")
    if unfinished:
        listener.note(f"Passed over, since they are unfinished: {listing((run.path for run in unfinished), 4)}.")
    return runs


def _rescored_config(run: Run, code: MethodCode, options: Options, name: str) -> RunConfig:
    config = run.config
    if code.fingerprint and config.is_users_method and config.own_scores:
        raise UserError(
            f"The scores of {run.path} come from a method of your own already. Put both into that one's `scores`."
        )
    return replace(
        config, name=name, posthoc=PosthocRecord(code.reference, options.model_dump(mode="json"), code.fingerprint)
    )
