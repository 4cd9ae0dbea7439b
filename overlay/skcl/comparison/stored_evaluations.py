"""The scores that `skcl evaluate` writes beside its page, as a side of a comparison."""

import io
import json
import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skcl.comparison.evaluation import EvaluationResult
from skcl.errors import UserError, listing
from skcl.names import pair_names
from skcl.scoring.answers import Answers
from skcl.scoring.scores import Scores

SCORES_FILE, SCORES_FORMAT = "evaluation.npz", 1


def evaluation_file(scores: Scores, seed: int) -> bytes:
    """What the metrics need of `scores`. `seed` is the model's, by which the evaluations of several runs pair."""
    assert scores.names is not None and scores.class_counts is not None
    about = {"format": SCORES_FORMAT, "seed": seed, "class_names": scores.class_names, "names": scores.names.tolist()}
    arrays: dict[str, Any] = {"about": json.dumps(about).encode(), **scores.without_logits().answers.arrays()}
    arrays |= {} if scores.groups is None else {"groups": scores.groups}
    np.savez_compressed(content := io.BytesIO(), labels=scores.labels, class_counts=scores.class_counts, **arrays)
    return content.getvalue()


def with_scores(sides: Mapping[str, Any]) -> dict[str, Any]:
    """The sides, with `Scores` in the place of each evaluation, be it a result or a folder.

    One model may have classes that the other lacks, so where all are evaluations, all get every class.
    """
    found = {name: _evaluations(side) for name, side in sides.items()}
    given = [one for side in found.values() if side for one in (side.values() if isinstance(side, dict) else side)]
    names: list[str] = []
    for listed in dict.fromkeys(one.class_names or () for one in given) if all(found.values()) else ():
        matches = pair_names(listed, names)
        names += [name for name in listed if name not in matches]

    def widened(side: Any) -> Any:
        if isinstance(side, dict):
            return {seed: _with_classes(one, names) for seed, one in side.items()}
        return [_with_classes(one, names) for one in side]

    return {name: widened(found[name]) if found[name] else side for name, side in sides.items()}


def _evaluations(side: Any) -> list[Scores] | dict[int, Scores] | None:
    """None for a side of any other kind. A folder that holds the evaluations of several runs gives them by seed."""
    if isinstance(side, Mapping):
        found = _evaluations(list(side.values()))
        return dict(zip(side, found, strict=True)) if isinstance(found, list) and len(found) == len(side) else None
    if isinstance(side, str | os.PathLike) and not _file(side) and Path(side).expanduser().is_dir():
        files = sorted(Path(side).expanduser().glob(f"*/{SCORES_FILE}"))
        # Beside runs, an evaluation is only something that was left there.
        if not files or len(files) < sum(path.is_dir() for path in Path(side).expanduser().iterdir()):
            return None
        if len(by_seed := dict(map(_read, files))) < len(files):
            folders = listing(file.parent for file in files)
            raise UserError(f"{side} holds evaluations of several models with one seed. Name one: {folders}.")
        return by_seed if len(files) > 1 else list(by_seed.values())
    items = side if isinstance(side, list | tuple) else [side]
    if not all(isinstance(item, EvaluationResult) or _file(item) for item in items):
        return None
    return [_read(file)[1] if (file := _file(item)) else item.scores for item in items]


def _file(item: Any) -> Path | None:
    if not isinstance(item, str | os.PathLike):
        return None
    path = Path(item).expanduser()
    return next((file for file in (path / SCORES_FILE, path) if file.name == SCORES_FILE and file.is_file()), None)


def _read(file: Path) -> tuple[int, Scores]:
    try:
        with np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
        about = json.loads(arrays.pop("about").item())
        if about["format"] > SCORES_FORMAT:
            raise UserError(f"{file} was written by a newer skcl. Upgrade skcl.")
        known = {name: arrays.pop(name, None) for name in ("labels", "class_counts", "groups")}
        return about["seed"], Scores(Answers(**arrays), class_names=about["class_names"], names=about["names"], **known)
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise UserError(f"{file} is damaged. Run `skcl evaluate` again.") from error


def _with_classes(scores: Scores, names: Sequence[str]) -> Scores:
    """A class that the model lacks is one that it had no training image of, and never predicts."""
    if not scores.class_names or len(scores.class_names) >= len(names):
        return scores
    taken, wider = set(pair_names(scores.class_names, names).values()), scores.without_logits()
    added = tuple(name for name in names if name not in taken)
    wider.class_names, wider.classes = scores.class_names + added, scores.classes + len(added)
    if scores.class_counts is not None:
        wider.class_counts = np.pad(scores.class_counts, (0, len(added)))
    return wider
