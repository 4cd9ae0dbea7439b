"""Claiming a run's folder for training, so that other settings never overwrite or join an existing run."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version

from skcl import __version__
from skcl.errors import UserError, listing
from skcl.graph.storage import save_graph
from skcl.plan.experiment import Experiment
from skcl.runs.checkpoint import load_checkpoint
from skcl.runs.config import RunConfig, save_config
from skcl.runs.folder import RunFolder, Split, kept_epoch
from skcl.runs.lock import holding


def check_folder(experiment: Experiment, seed: int) -> None:
    refuse_another_run(experiment.folder(seed), experiment.config(seed))


def refuse_another_run(folder: RunFolder, wanted: RunConfig) -> None:
    """Refuse a folder that holds epochs of any other run. One that never finished an epoch has nothing to lose."""
    remedy = "Give this one another --name or --out."
    if not has_epochs(folder):
        return
    if not folder.config_file.exists():
        raise UserError(f"{folder.path} holds a run without its {folder.config_file.name}. {remedy}")
    stored = folder.config()
    differences = stored.differences(wanted) | (
        {} if stored.seed == wanted.seed else {"seed": (stored.seed, wanted.seed)}
    )
    if differences:
        changed = listing(f"{key} ({old} there, {new} now)" for key, (old, new) in differences.items())
        raise UserError(f"{folder.path} holds a run that differs in {changed}. {remedy}")


def epochs_to_train(experiment: Experiment, seeds: Sequence[int], stop_after: int | None) -> int:
    """With those of the baseline's runs. It refuses before any seed is trained, if one's folder holds another run."""
    if not seeds:
        raise UserError("--seeds needs at least one number.")
    total = 0
    for seed in seeds:
        check_folder(experiment, seed)
        left = max(0, experiment.last_epoch(stop_after) - stored_epochs(experiment.folder(seed)))
        total += left + (epochs_to_train(experiment.baseline, [seed], None) if left and experiment.baseline else 0)
    return total


def began_with(folder: RunFolder) -> Mapping[str, str] | None:
    """The environment of the run's first epoch, if it has one."""
    return folder.config().environment if has_epochs(folder) else None


def stored_epochs(folder: RunFolder) -> int:
    """For progress and status: 0 if the metrics are damaged, until training restores them."""
    try:
        return len(folder.metrics())
    except UserError:
        return 0


def is_complete(folder: RunFolder, epochs: int) -> bool:
    """Whether the folder holds `epochs` epochs or more, and nothing that its checkpoint should restore."""
    try:
        if len(history := folder.metrics()) < epochs:
            return False
        if not folder.checkpoint_file.exists():
            return True
        config = folder.config()
        splits: list[Split] = ["test", "validation"] if config.keeps == "validation" else ["test"]
        return all(folder.scored_epoch(split) == kept_epoch(config, history) for split in splits)
    except UserError:
        return False


@contextmanager
def claimed(folder: RunFolder, config: RunConfig) -> Iterator[None]:
    """Hold the lock of a folder that is new, or holds this very run."""
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot create {folder.path}: {error.strerror}. Choose another --out.") from error
    with holding(folder):
        refuse_another_run(folder, config)
        if folder.checkpoint_file.exists():
            # Only to refuse one that is damaged or another run's, before anything is written.
            load_checkpoint(folder)
        yield


@contextmanager
def opened(experiment: Experiment, seed: int, environment: Mapping[str, str]) -> Iterator[RunFolder]:
    """Claim the run's folder, with its config and graph in place. `environment` is added to a new run's record."""
    folder, config = experiment.folder(seed), experiment.config(seed)
    with claimed(folder, config):
        if experiment.graph:
            save_graph(experiment.graph, folder.graph_file)
        if not has_epochs(folder):
            if not experiment.graph:
                folder.graph_file.unlink(missing_ok=True)
            save_config(replace(config, environment={**versions_for(config), **environment}), folder.config_file)
        else:
            # The images, weights or code may have moved, and the config is how other processes find them.
            places = {name: getattr(config, name) for name in ("data", "backbone", "graph", "method")}
            save_config(replace(folder.config(), **places), folder.config_file)
        yield folder


def versions_for(config: RunConfig) -> dict[str, str]:
    """Of skcl, Python and the libraries that decide what its network computes."""
    family = [config.backbone.family] if config.backbone and config.backbone.family != "resnet32" else []
    family = {"open_clip": ["open_clip_torch", "timm"], "toy": ["timm"]}.get("".join(family), family)
    versions = {name: version(name) for name in ("torch", "torchvision", "numpy", "pillow", *family)}
    return {"skcl": __version__, "python": platform.python_version(), **versions}


def has_epochs(folder: RunFolder) -> bool:
    return folder.metrics_file.exists() or folder.checkpoint_file.exists()
