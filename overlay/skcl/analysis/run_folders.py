"""Reading run folders into arms. A run that cannot count is kept as a `Problem`."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from skcl.analysis.results import METRICS, RUN_FOLDERS, Arm, Context, Problem, Results, Run
from skcl.errors import UserError
from skcl.evaluation import class_accuracies
from skcl.runs.config import RunConfig
from skcl.runs.folder import Predictions, RunFolder
from skcl.runs.lock import is_held
from skcl.runs.summary import summarise


def read_run_folders(folders: Iterable[RunFolder], by_class: bool = False) -> Results:
    """`by_class` also reads each finished run's test predictions."""
    arms: dict[frozenset[object], Arm] = {}
    strays = []
    for folder in folders:
        try:
            config = folder.config()
            arm = arms.setdefault(_identity(folder, config), _new_arm(config))
        except UserError as error:
            strays.append(Problem("damaged", str(folder.path), str(error)))
            continue
        if problem := _add_run(arm, folder, config.seed, by_class):
            arm.left_out.append((config.seed, problem))
    _label_namesakes(arms.values())
    return Results(list(arms.values()), strays)


def checked_predictions(folder: RunFolder, classes: int) -> Predictions:
    """A run's test predictions, if they index its `classes` classes."""
    stored = folder.predictions()
    arrays = (stored.labels, stored.predictions)
    whole = stored.labels.shape == stored.predictions.shape and stored.labels.ndim == 1 and stored.labels.size > 0
    if not whole or any(array.dtype.kind != "i" or array.min() < 0 or array.max() >= classes for array in arrays):
        raise UserError(f"{folder.predictions_file} does not fit this run. Run its training command again.")
    return stored


def _identity(folder: RunFolder, config: RunConfig) -> frozenset[object]:
    data = config.data
    try:
        texts = (config.engine, config.recipe, config.variant, config.name, data.name, data.fingerprint)
        if all(isinstance(text, str) for text in texts) and len(data.class_names) == len(data.class_counts):
            return frozenset(config.identity().items())
    except TypeError:
        pass
    raise UserError(f"{folder.config_file} is damaged: a value is not of the kind that skcl writes.")


def _new_arm(config: RunConfig) -> Arm:
    data, settings = config.data, config.settings
    context = Context(RUN_FOLDERS, data.name, config.recipe, config.engine, data.fingerprint, settings.batch_size)
    return Arm(context, config.variant, config.name, config.name, config.epochs, config, settings.edges != "all")


def _add_run(arm: Arm, folder: RunFolder, seed: int, by_class: bool) -> Problem | None:
    where = str(folder.path)
    try:
        run, done = _read_run(folder, seed)
    except (UserError, OSError) as error:
        return Problem("damaged", where, str(error))
    if done > arm.epochs:
        return Problem("damaged", where, f"It holds {done} epochs, and its config says {arm.epochs}.")
    if done < arm.epochs or not done:
        if done:
            arm.unfinished.append(run)
        return Problem("unfinished", where, f"{done} of {arm.epochs} epochs are done. {_next_step(folder)}")
    if first := arm.runs.get(seed):
        figures = "the same" if first.scores == run.scores else "other"
        return Problem(
            "duplicate", where, f"Seed {seed} is also at {first.where}, with {figures} figures; that counts."
        )
    arm.runs[seed] = run
    if by_class and arm.config:
        classes = len(arm.config.data.class_names)
        try:
            stored = checked_predictions(folder, classes)
        except UserError:
            file = folder.predictions_file
            detail = "The run counts, except in accuracy per class. Its training command restores this file."
            return Problem("damaged" if file.exists() else "missing", str(file), detail)
        arm.runs[seed] = replace(run, by_class=class_accuracies(stored.labels, stored.predictions, classes))
    return None


def _read_run(folder: RunFolder, seed: int) -> tuple[Run, int]:
    history = folder.metrics()
    if not history:
        return Run(str(folder.path), seed, {}), 0
    with contextlib.suppress(TypeError, ValueError):
        summary = summarise(history)
        scores = {metric: float(value) for metric in METRICS if (value := getattr(summary, metric)) is not None}
        curve = np.array([row["top1"] for row in history], dtype=float)
        figures = np.append(curve, list(scores.values()))
        if ((figures >= 0) & (figures <= 100)).all():
            return Run(str(folder.path), seed, scores, curve=curve), len(history)
    raise UserError(
        f"{folder.metrics_file} holds an accuracy that is not a number from 0 to 100. "
        "Remove that file and run its training command again, which restores it from the checkpoint."
    )


def _next_step(folder: RunFolder) -> str:
    # Someone else's runs may be read-only, and then the lock cannot be tried.
    with contextlib.suppress(OSError):
        if is_held(folder):
            return "It is training now."
    return "Run its training command again to go on."


def _label_namesakes(arms: Iterable[Arm]) -> None:
    """Arms that no option tells apart get what differs added to their labels: `bcl+batch_size=128`."""
    namesakes = defaultdict(list)
    for arm in arms:
        context = arm.context
        namesakes[arm.name, arm.epochs, context.dataset, context.recipe, context.engine].append(arm)
    for group in namesakes.values():
        identities = [arm.config.identity() for arm in group if arm.config]
        keys = dict.fromkeys(key for identity in identities for key in identity)
        differing = [key for key in keys if len({identity.get(key) for identity in identities}) > 1]
        for arm, identity in zip(group, identities, strict=True):
            for key in differing:
                arm.label += f"+{key}=" + "".join(str(identity.get(key)).lower().split()).strip("()")
