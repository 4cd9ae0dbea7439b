"""Training one seed."""

import math
import time
from contextlib import closing

import numpy as np
import torch

from skcl.errors import RunFailed
from skcl.native.batches import Batches
from skcl.native.edges import baseline_of, kept_edges
from skcl.native.learner import Learner
from skcl.native.modes import choose_mode
from skcl.native.runtime import check_step_fits, configure
from skcl.native.schedule import learning_rate
from skcl.runs.folder import RunFolder
from skcl.runs.writer import RunWriter
from skcl.training.devices import describe_device, execution_record
from skcl.training.experiment import Experiment
from skcl.training.listener import Listener
from skcl.training.opening import began_with, check_folder, is_complete, last_epoch, opened


def train(
    experiment: Experiment,
    seed: int,
    device: torch.device,
    stop_after: int | None = None,
    listener: Listener | None = None,
) -> RunFolder:
    """Train, resume or skip one run. An `edges_*` run first trains or reuses its baseline, to the end."""
    return _train(experiment, seed, device, last_epoch(experiment.epochs, stop_after), listener or Listener(), "")


def _train(
    experiment: Experiment, seed: int, device: torch.device, last: int, listener: Listener, prefix: str
) -> RunFolder:
    check_folder(experiment, seed)
    if is_complete(experiment.folder(seed), last):
        return experiment.folder(seed)
    check_step_fits(
        min(experiment.settings.batch_size, len(experiment.dataset.train)), experiment.dataset.image_size, device
    )
    edges = None
    if baseline := baseline_of(experiment):
        predictions = _train(baseline, seed, device, baseline.epochs, listener, f"{baseline.name} ").predictions()
        edges = kept_edges(experiment, predictions, seed)
        listener.note(f"seed {seed}: keeping {edges.sum()} edges, by the confusions of {baseline.name} on half B")

    mode = choose_mode(experiment.settings, device, began_with(experiment.folder(seed)))
    configure(device)
    with (
        opened(experiment, seed, {"device": describe_device(device), **mode.record(device)}) as folder,
        closing(RunWriter(folder, experiment.dataset)) as writer,
    ):
        for notice in mode.notices:
            listener.note(notice)
        try:
            learner = Learner(experiment, seed, device, mode, edges)
            if writer.resumed:
                learner.restore(writer.resumed)
            batches = Batches(experiment.dataset.train, experiment.settings, seed, experiment.epochs, device)
            test_images = torch.from_numpy(experiment.dataset.test.images).to(device)
            listener.started(f"{prefix}seed {seed} ({mode})", len(writer.history), last, len(batches))
            for epoch in range(len(writer.history), last):
                began = time.monotonic()
                rate = learning_rate(experiment.settings, epoch, experiment.epochs)
                learner.begin_epoch(rate)
                measures = {"loss": _train_epoch(learner, batches, epoch, listener), "learning_rate": rate}
                if learner.guide and experiment.settings.adaptive:
                    measures |= learner.guide.refresh(epoch + 1)
                predicted: np.ndarray = learner.network.predict(test_images).argmax(dim=1).cpu().numpy()
                measures["seconds"] = time.monotonic() - began
                listener.epoch(
                    writer.commit_epoch(measures | execution_record(device, str(mode)), predicted, learner.state())
                )
        except torch.OutOfMemoryError as error:
            raise RunFailed(f"{folder.path} ran out of memory. Use a smaller --batch-size or --image-size.") from error
    return folder


def _train_epoch(learner: Learner, batches: Batches, epoch: int, listener: Listener) -> float:
    """The mean loss. A GPU is waited for only once, at the end."""
    total = torch.zeros((), dtype=torch.float64, device=learner.device)
    for number, batch in enumerate(batches.epoch(epoch), start=1):
        loss = learner.step(batch)
        total.add_(loss, alpha=len(batch.labels))
        value = loss.item() if loss.is_cpu else None
        if value is not None and not math.isfinite(value):
            return value
        listener.step(number, value)
    return total.item() / len(batches.labels)
