"""How common each class is among the images that a model from `skcl fit` is to classify, and when it is unsure."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

import numpy as np

from skcl.data.record import DataRecord
from skcl.errors import UserError, listing
from skcl.methods.base import Method
from skcl.methods.calibrated import Calibrated
from skcl.names import match_names
from skcl.scoring.calibration import ERROR_RATE, log_prior, unsure_threshold
from skcl.tables import column_key, read_headings, read_rows, whole_number

Prior = str | os.PathLike[str] | Mapping[str, float]
_NAME_COLUMNS, _COUNT_COLUMNS = ("name", "class", "label"), ("count", "counts", "images")


@dataclass(frozen=True, eq=False)
class Expectation:
    """`offsets` [C] are added to the model's logits. An answer whose confidence is then below `threshold` is unsure."""

    offsets: np.ndarray
    threshold: float


def expectation_for(
    posthoc: Method | None, data: DataRecord, prior: Prior | None, error_rate: float | None
) -> Expectation | None:
    """None for a model whose probabilities were not calibrated. The default prior is `balanced`."""
    if not isinstance(posthoc, Calibrated):
        if prior is not None or error_rate is not None:
            option = "--error-rate" if prior is None else "--prior"
            raise UserError(f"{option} needs calibrated probabilities, which only a model from `skcl fit` has.")
        return None
    if error_rate is not None and not 0 < error_rate <= 0.5:
        raise UserError(f"--error-rate must be above 0 and at most 0.5, as in 0.05 for 5%; got {error_rate:g}.")
    counts = _class_counts(data, "balanced" if prior is None else prior)
    threshold = unsure_threshold(posthoc.held_out, counts, error_rate or ERROR_RATE)
    return Expectation(log_prior(counts), threshold.confidence)


def _class_counts(data: DataRecord, prior: Prior) -> np.ndarray:
    """float [C]."""
    if isinstance(prior, Mapping):
        if wrong := [name for name, count in prior.items() if not (isinstance(count, Real) and 0 <= count < np.inf)]:
            raise UserError(f"prior needs a number of 0 or more for each class, and has none for: {listing(wrong)}.")
        return _by_class(data.class_names, [(str(name), count) for name, count in prior.items()], "prior")
    if not isinstance(prior, str | os.PathLike):
        raise UserError(
            f"prior is 'balanced', 'training', a file, or counts by class name; got {type(prior).__name__}."
        )
    if isinstance(prior, str) and prior.lower() == "balanced":
        return np.ones(len(data.class_names))
    if isinstance(prior, str) and prior.lower() in ("training", "train"):
        return np.array(data.class_counts, float)
    if not (path := Path(prior).expanduser()).is_file():
        raise UserError(f"--prior takes balanced, training, or a table with name and count. There is no file {path}.")
    return _by_class(data.class_names, list(_read_counts(path)), str(path))


def _read_counts(path: Path) -> Iterator[tuple[str, int]]:
    found = set(map(column_key, read_headings(path, lambda cell: column_key(cell) in _NAME_COLUMNS + _COUNT_COLUMNS)))
    name, count = (next((key for key in keys if key in found), keys[0]) for keys in (_NAME_COLUMNS, _COUNT_COLUMNS))
    for line, cells in read_rows(path, (name, count)):
        if not cells[name]:
            raise UserError(f"{path}, line {line}: the {name} is empty.")
        yield cells[name], whole_number(cells[count], count, f"{path}, line {line}")


def _by_class(class_names: Sequence[str], given: Sequence[tuple[str, float]], origin: str) -> np.ndarray:
    matches, counts = match_names([name for name, _ in given], class_names), {}
    if strangers := [name for name, _ in given if name not in matches]:
        raise UserError(f"{origin} has classes that the model lacks: {listing(strangers)}. Rename or remove them.")
    for name, count in given:
        if matches[name] in counts:
            raise UserError(f"{origin} has the class {matches[name]} twice. Keep one count for it.")
        counts[matches[name]] = count
    if missing := [name for name in class_names if name not in counts]:
        raise UserError(f"{origin} has no count for: {listing(missing)}. Give each one; 0 rules a class out.")
    if not any(counts.values()):
        raise UserError(f"Every count in {origin} is 0, which rules out every class. Give at least one above 0.")
    return np.array([counts[name] for name in class_names], float)
