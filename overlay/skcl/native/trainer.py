"""The native engine: one seed's epochs, from its folder and into it."""

import math
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from skcl.errors import RunFailed, UserError
from skcl.graph.confusion import confusion_matrix
from skcl.methods.extra_loss import load_extra_loss
from skcl.methods.mistakes import NanWatch, NotFinite
from skcl.native.learner import CannotCompile
from skcl.native.modes import Mode, choose_mode
from skcl.native.process_group import ProcessGroup, join_group
from skcl.native.progress import Progress
from skcl.native.rehearsal import rehearsed
from skcl.native.rescoring import StoredRun
from skcl.native.runtime import check_step_fits, tuned_for
from skcl.native.training import Training
from skcl.plan.devices import describe_device, execution_record
from skcl.plan.experiment import Experiment
from skcl.plan.listener import Listener
from skcl.plan.run_folders import began_with, opened
from skcl.plan.sharing import threads_for, using_threads
from skcl.runs.checkpoint import load_checkpoint
from skcl.runs.folder import RunFolder
from skcl.runs.writer import RunWriter, all_finite


def check_ready() -> None:
    """It needs no set-up."""


def accept(experiment: Experiment) -> Experiment:
    return experiment


def train(experiment: Experiment, seed: int, device: torch.device, last: int, listener: Listener) -> RunFolder:
    with tuned_for(device):
        check_step_fits(experiment, device)
        return _train_in_best_mode(experiment, seed, device, last, listener)


def _train_in_best_mode(
    experiment: Experiment, seed: int, device: torch.device, last: int, listener: Listener
) -> RunFolder:
    group = join_group(device)
    mode = group.from_leader(choose_mode(experiment.settings, device, began_with(experiment.folder(seed))))
    if group.size > 1 and mode.compiled:
        mode = replace(mode, compiled=False, notices=(*mode.notices, "Several processes run the step uncompiled."))
    try:
        try:
            _train(experiment, seed, device, last, listener, mode, group)
        except CannotCompile as error:
            notice = f"The step cannot be compiled ({error}), so it runs uncompiled, which is slower."
            _train(experiment, seed, device, last, listener, Mode(mode.bf16, False, (notice,)), group)
    except torch.OutOfMemoryError as error:
        where = experiment.folder(seed).path
        raise RunFailed(f"{where} ran out of memory. Use a smaller --batch-size or --image-size.") from error
    return experiment.folder(seed)


def _train(
    experiment: Experiment,
    seed: int,
    device: torch.device,
    last: int,
    listener: Listener,
    mode: Mode,
    group: ProcessGroup,
) -> None:
    confusions = _baseline_confusions(experiment, seed, device, listener)
    threads = threads_for(experiment.config(seed), experiment.folder(seed), device, experiment.threads, listener)
    # Every process has now seen the folder as it was, and has decided alike.
    group.wait()
    with ExitStack() as held:
        writer = None
        if group.leads:
            folder = held.enter_context(
                opened(experiment, seed, {"device": describe_device(device, threads), **mode.record(device)})
            )
            writer = held.enter_context(closing(RunWriter(folder, experiment.dataset_for(seed))))
        for notice in mode.notices:
            listener.note(notice)
        checkpoint = group.from_leader(writer.resumed if writer else None)
        resumed = partial(Training, experiment, seed, device, mode, group, listener, confusions=confusions)
        run, harmless = resumed(checkpoint), set[str]()
        # Only now, so that a backbone's features are computed on all threads, while other runs wait for them.
        held.enter_context(using_threads(threads))
        done = checkpoint["epoch"] if checkpoint else 0
        steps = experiment.settings.steps(len(experiment.dataset.train))
        listener.started(f"seed {seed} ({mode})", done, last, steps)
        execution = execution_record(device, str(mode)) | ({"processes": group.size} if group.size > 1 else {})
        for epoch in range(done, last):
            progress = Progress(writer, experiment.checkpoint_seconds, str(mode), device, group)
            if progress.stored:
                listener.note(f"Epoch {epoch + 1} goes on after step {progress.stored['totals'][1]:,}.")
            measures = run.train_epoch(epoch, progress=progress)
            if not (math.isfinite(measures["loss"]) and all_finite(run.learner.objective.parameters())):
                if not writer:
                    raise RunFailed(f"The loss turned NaN or infinite in epoch {epoch + 1}.")
                raise writer.diverged(_users_nan(experiment, seed, epoch, device, mode, confusions))
            answers = run.answers()
            measures |= {"seconds": progress.seconds}
            price = run.learner.optimisation.trained_parameters, run.learner.passes
            if not harmless.issuperset(attached := run.keeper.unstorable(device)):
                run = rehearsed(run, resumed, experiment, seed, epoch + 1)
                harmless.update(attached)
            if writer:
                writer.record_price(*price)
                listener.epoch(writer.commit_epoch(measures | execution, answers, run.state()))
    group.wait()


def _baseline_confusions(
    experiment: Experiment, seed: int, device: torch.device, listener: Listener
) -> np.ndarray | None:
    """[C, C], on the validation images if there are any. Otherwise on half B, so that half A stays held out."""
    if not (baseline := experiment.baseline):
        return None
    folder, classes = baseline.folder(seed), len(experiment.dataset.class_names)
    if (validation := experiment.dataset.validation) is None:
        test = folder.scores("test")
        return confusion_matrix(test.labels[test.in_half_b], test.predictions[test.in_half_b], classes)
    frozen = baseline.backbone if baseline.settings.backbone_weights == "frozen" else None
    scores = StoredRun(folder, baseline.dataset_for(seed), frozen, device, None, listener).scores("validation")
    return confusion_matrix(validation.labels, scores.predictions, classes)


def _users_nan(
    experiment: Experiment, seed: int, epoch: int, device: torch.device, mode: Mode, confusions: np.ndarray | None
) -> str:
    """The line of a user's method at which the epoch goes wrong, found by training it again under watch."""
    extra_loss = experiment.settings.extra_loss
    sources = (*experiment.method.sources, *(load_extra_loss(extra_loss).sources if extra_loss else ()))
    if not sources:
        return ""
    checkpoint = load_checkpoint(experiment.folder(seed)) if epoch else None
    run = Training(
        experiment, seed, device, Mode(mode.bf16, compiled=False), ProcessGroup(), Listener(), checkpoint, confusions
    )
    watch = NanWatch(sources)
    try:
        run.train_epoch(epoch, watch)
    except (NotFinite, UserError) as found:
        return str(found)
    return watch.last_infinity and f"{watch.last_infinity}: the last infinity is made here"
