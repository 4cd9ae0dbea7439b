"""Reading run folders into arms. A run that cannot count is kept as a `Problem`."""

import contextlib
import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from skcl.comparison.results import RESNET32, RUN_FOLDERS, Arm, Context, Problem, Results, RunResult, label_namesakes
from skcl.comparison.run_state import why_unfinished
from skcl.errors import UserError
from skcl.model.backbones.record import BackboneRecord
from skcl.runs.config import RunConfig
from skcl.runs.folder import Metrics, RunFolder, Split, kept_epoch
from skcl.runs.spending import spent
from skcl.scoring.figures import figure
from skcl.scoring.summary import summarise


def read_run_folders(folders: Iterable[RunFolder], beside: Iterable[RunFolder] = ()) -> Results:
    """`beside` are runs that these will meet, so that a backbone has one name among them all."""
    configs, strays = {}, []
    for folder in folders:
        try:
            config = folder.config()
            _check_kinds(folder, config)
        except UserError as error:
            strays.append(Problem("damaged", str(folder.path), str(error)))
        else:
            configs[folder] = config
    # A tuning trial has no test scores.
    if configs and not (configs := {folder: config for folder, config in configs.items() if not config.is_trial}):
        raise UserError(
            "These runs are tuning trials, which have no test scores. `skcl tune` goes on to train the winners."
        )
    arms: dict[str, Arm] = {}
    every = list(configs.values())
    for folder in beside:
        with contextlib.suppress(UserError):
            every.append(folder.config())
    backbones = _backbone_names(config.backbone for config in every if config.backbone)
    for folder, config in configs.items():
        backbone = backbones[config.backbone.fingerprint, config.backbone.input_size] if config.backbone else RESNET32
        arm = arms.setdefault(json.dumps(_identity(config), sort_keys=True, default=str), _new_arm(config, backbone))
        if problem := _add_run(arm, folder, config):
            arm.left_out.append((config.seed, problem))
    label_namesakes({arm: _identity(arm.config) for arm in arms.values() if arm.config})
    return Results(list(arms.values()), {RUN_FOLDERS: strays})


def read_scores(arms: Iterable[Arm], split: Split = "test") -> None:
    """Give each finished run its scores on that split, without logits, or note why it has no test scores."""
    names: np.ndarray | None = None
    for arm in arms:
        for seed, run in arm.runs.items():
            if run.config is None or split in run.scores:
                continue
            folder = RunFolder(Path(run.where))
            with contextlib.suppress(UserError):
                if folder.scored_epoch(split) == run.kept_epoch:
                    scores = run.scores[split] = folder.scores(split).without_logits()
                    # The images' names take more memory than all the rest, and most runs have the same.
                    if names is not None and scores.names is not None and np.array_equal(names, scores.names):
                        scores.names = names
                    names = scores.names
            if split == "test" and split not in run.scores:
                file = folder.scores_file(split)
                detail = f"The run counts, except in figures by class and by image. {_way_back(folder)}"
                arm.left_out.append((seed, Problem("damaged" if file.exists() else "missing", str(file), detail)))


def arms_beside(*arms: Arm) -> list[Arm]:
    """The other variants in the folders that training wrote these to, whether or not the user named them."""
    own = {Path(run.where).absolute().parent for arm in arms for run in arm.runs.values() if run.config}
    groups = {place.parent for place in own if "@" in place.name}
    configs = sorted(file for group in groups for file in group.glob("*@*/seed*/config.json"))
    folders = [RunFolder(file.parent) for file in configs if file.parents[1] not in own]
    return read_run_folders(folders).arms


def _way_back(folder: RunFolder) -> str:
    if folder.checkpoint_file.exists():
        return "Remove that file if it is there, and run the training command again, which restores it."
    return "There is no checkpoint to restore it from: to have it, move the run's folder away and train again."


def _check_kinds(folder: RunFolder, config: RunConfig) -> None:
    data = config.data
    texts = (config.engine, config.recipe, config.variant, config.name, data.name, data.fingerprint)
    lists = isinstance(data.class_names, list) and isinstance(data.class_counts, list)
    if not (all(isinstance(text, str) for text in texts) and lists and len(data.class_names) == len(data.class_counts)):
        raise UserError(f"{folder.config_file} is damaged: a value is not of the kind that skcl writes.")


def _identity(config: RunConfig) -> dict[str, Any]:
    """What the seeds of one experiment share."""
    identity = config.identity()
    if config.settings.subset_per_seed:
        # Each seed drew its own long tail, so the data goes by what the draws have in common.
        data = config.data
        common = json.dumps([data.name, data.cut, data.image_size, data.test_images, data.class_names])
        identity["data"] = hashlib.sha256(common.encode()).hexdigest()[:16]
    return identity


def _backbone_names(records: Iterable[BackboneRecord]) -> dict[tuple[str, int], str]:
    """By fingerprint and input size. The same weights get one name, and other weights or another size get another."""
    names: dict[str, str] = {}
    used = {(names.setdefault(one.fingerprint, one.name), one.fingerprint, one.input_size) for one in records}
    found = {}
    for name, weights, size in used:
        has_namesake = name == RESNET32 or any(other == name and key != weights for other, key, _ in used)
        resized = any(key == weights and other != size for _, key, other in used)
        found[weights, size] = name + f"-{weights[:8]}" * has_namesake + f"-{size}px" * resized
    return found


def _new_arm(config: RunConfig, backbone: str) -> Arm:
    settings, images = config.settings, _identity(config)["data"]
    # Winners whose batch size was tuned still meet one another.
    batch_size = 0 if "batch_size" in config.tuned else settings.batch_size
    context = Context(RUN_FOLDERS, config.data.name, config.recipe, config.engine, images, batch_size, backbone)
    return Arm(context, config.variant, config.name, config.name, config.epochs, config, config.used_half_b)


def _add_run(arm: Arm, folder: RunFolder, config: RunConfig) -> Problem | None:
    where = str(folder.path)
    try:
        history = folder.metrics()
        run = _read_run(folder, config, history) if history else None
    except (UserError, OSError) as error:
        return Problem("damaged", where, str(error))
    if (problem := why_unfinished(folder, config, len(history))) or run is None:
        if run and problem and problem.state != "damaged":
            arm.unfinished.append(run)
        return problem
    if (first := arm.runs.setdefault(config.seed, run)) is not run:
        figures = "the same" if first.figures == run.figures else "other"
        detail = f"Seed {config.seed} is also at {first.where}, with {figures} figures; that counts."
        return Problem("duplicate", where, detail)
    return None


def _read_run(folder: RunFolder, config: RunConfig, history: Sequence[Metrics]) -> RunResult:
    with contextlib.suppress(TypeError, ValueError, KeyError):
        summary = summarise(history, config.keeps, config.extra_epochs)
        figures = {key: float(value) for key, value in summary.scores.items() if value is not None}
        if config.posthoc and not config.stepless:
            # Its one row is the epoch that its run kept. Any other rule would have taken other weights.
            figures = {key: value for key, value in figures.items() if figure(key).epoch in ("", summary.epoch_rule)}
        curve = np.array([row["top1"] for row in history], dtype=float)
        if ((curve >= 0) & (curve <= 100)).all() and all(map(_is_possible, figures, figures.values())):
            return RunResult(
                str(folder.path),
                config.seed,
                figures,
                config=config,
                curve=curve,
                selected_on=summary.selected_on,
                epoch_rule=summary.epoch_rule,
                kept_epoch=kept_epoch(config, history),
                spent=spent(history),
                processes=tuple(sorted({int(row.get("processes", 1)) for row in history})),
                precisions=_precisions(config, history),
                rewired=tuple(float(row["edges_changed"]) for row in history if "edges_changed" in row),
            )
    raise UserError(f"{folder.metrics_file} holds a figure that is no number, or out of range. {_way_back(folder)}")


def _is_possible(key: str, value: float) -> bool:
    return math.isfinite(value) and value >= 0 and (value <= 100 or figure(key).definition.unit != "percent")


def _precisions(config: RunConfig, history: Sequence[Metrics]) -> tuple[tuple[int, str], ...]:
    # Release 0.1.0 recorded only the mode that a run began in, and none for the official engine.
    began = config.environment.get("mode", "fp32")
    stretches = groupby(history, key=lambda row: str(row.get("mode", began)).partition(",")[0])
    return tuple((next(rows)["epoch"], precision) for precision, rows in stretches)
