"""Claiming a run's folder for training, so that other settings never overwrite or join an existing run."""

import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version

from skcl import __version__
from skcl.errors import UserError, listing
from skcl.graph.storage import save_graph
from skcl.plan.experiment import Experiment
from skcl.runs.checkpoint import load_checkpoint
from skcl.runs.config import RunConfig, save_config
from skcl.runs.folder import RunFolder
from skcl.runs.lock import holding


def check_folder(experiment: Experiment, seed: int) -> None:
    """Refuse a folder that holds epochs of any other run. One that never finished an epoch has nothing to lose."""
    folder, wanted = experiment.folder(seed), experiment.config(seed)
    remedy = "Give this one another --name or --out."
    if not has_epochs(folder):
        return
    if not folder.config_file.exists():
        raise UserError(f"{folder.path} holds a run without its {folder.config_file.name}. {remedy}")
    stored = folder.config()
    differences = stored.differences(wanted) | ({} if stored.seed == seed else {"seed": (stored.seed, seed)})
    if differences:
        changed = listing(f"{key} ({old} there, {new} now)" for key, (old, new) in differences.items())
        raise UserError(f"{folder.path} holds a run that differs in {changed}. {remedy}")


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
        done = len(folder.metrics())
        return done >= epochs and (not folder.checkpoint_file.exists() or folder.predictions().epoch == done)
    except UserError:
        return False


@contextmanager
def opened(experiment: Experiment, seed: int, environment: Mapping[str, str]) -> Iterator[RunFolder]:
    """Hold the run's lock, with its config and graph in place. `environment` is added to the record of a new run."""
    folder, config = experiment.folder(seed), experiment.config(seed)
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot create {folder.path}: {error.strerror}. Choose another --out.") from error
    with holding(folder):
        check_folder(experiment, seed)
        if folder.checkpoint_file.exists():
            # Only to refuse one that is damaged or another run's, before anything is written.
            load_checkpoint(folder)
        if experiment.graph:
            save_graph(experiment.graph, folder.graph_file)
        if not has_epochs(folder):
            if not experiment.graph:
                folder.graph_file.unlink(missing_ok=True)
            family = [config.backbone.family] if config.backbone and config.backbone.family != "resnet32" else []
            versions = {name: version(name) for name in ("torch", "torchvision", "numpy", "pillow", *family)}
            record = {"skcl": __version__, "python": platform.python_version(), **versions, **environment}
            save_config(replace(config, environment=record), folder.config_file)
        elif _places(stored := folder.config()) != _places(config):
            # The same images or weights have moved, and the config is how other processes find them.
            save_config(replace(stored, data=config.data, backbone=config.backbone), folder.config_file)
        yield folder


def _places(config: RunConfig) -> object:
    return config.data.source, config.data.options, config.backbone and config.backbone.source


def has_epochs(folder: RunFolder) -> bool:
    return folder.metrics_file.exists() or folder.checkpoint_file.exists()
