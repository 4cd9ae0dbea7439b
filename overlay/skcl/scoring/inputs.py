"""Users' arrays, lists and tensors, checked and copied into the arrays that `Scores` holds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skcl.errors import UserError, listing

_MOST_CLASSES = 1_000_000
# Probabilities that were rounded, or computed in bf16, miss 1 by up to this much.
_SUM_TOLERANCE = 0.05


def as_array(values: Any, name: str) -> np.ndarray:
    """It may share its memory with `values`. `name` is the argument's."""
    try:
        found = np.asarray(_without_tensors(values))
        # pandas keeps text, and numbers that may be missing, as objects.
        return np.array(found.tolist()) if found.dtype == object else found
    except (ValueError, TypeError, RuntimeError) as error:
        raise UserError(
            f"{name} is not one array ({error}). Give an array, a tensor or a list, and join batches first."
        ) from error


def one_each(values: Any, name: str, length: int, of: str) -> np.ndarray:
    """A copy of `values`, which must hold one entry for each of `length` images or classes."""
    found = as_array(values, name)
    if found.shape != (length,):
        raise UserError(f"{name} has the shape {list(found.shape)}. It needs one entry for each of the {length} {of}.")
    if found.dtype == object or (found.dtype.kind == "f" and not np.isfinite(found).all()):
        raise UserError(f"{name} has entries that are missing or NaN. Fill in every one.")
    return found.copy()


def is_text(values: np.ndarray) -> bool:
    return values.dtype.kind in "US"


def whole_numbers(values: np.ndarray, name: str, meaning: str) -> np.ndarray:
    """int64, from numbers of any type that are whole and not negative."""
    if values.dtype.kind not in "biuf":
        raise UserError(f"{name} must hold {meaning}, as numbers; got values of the type {values.dtype}.")
    if len(wrong := values[~((values >= 0) & (values < 2**62) & (np.floor(values.astype(float)) == values))]):
        raise UserError(f"{name} must hold {meaning}, which are whole numbers from 0; got {wrong[0]}.")
    return values.astype(np.int64)


def class_numbers(values: np.ndarray, name: str, class_names: Sequence[str] | None, classes: int | None) -> np.ndarray:
    """int64 [N], from the classes' numbers or names. `classes` is their number, where it is known."""
    if not is_text(values):
        numbers = whole_numbers(values, name, "the classes' numbers")
        if numbers.max() >= (classes or _MOST_CLASSES):
            known = f"there are {classes} classes" if classes else "that is too large for a class's number"
            raise UserError(f"{name} holds {numbers.max()}, and {known}. Number the classes from 0.")
        return numbers
    if class_names is None:
        raise UserError(f"{name} holds text. Add class_names, in the order of the classes' numbers or logits.")
    position = {class_name: number for number, class_name in enumerate(class_names)}
    texts, places = np.unique(values.astype(str), return_inverse=True)
    if strangers := [text for text in texts.tolist() if text not in position]:
        raise UserError(f"{name} holds names that class_names lacks: {listing(strangers, 5)}. Spell them alike.")
    return np.array([position[text] for text in texts.tolist()])[places]


def checked_logits(values: np.ndarray) -> np.ndarray:
    """A float copy [N, C]. Rows that are all probabilities become their logarithms, which are logits."""
    if values.dtype.kind not in "biuf":
        raise UserError(f"logits must hold numbers; got values of the type {values.dtype}.")
    if values.shape[1] < 2:
        raise UserError("logits needs a column for each of two or more classes. For predictions, give the shape [N].")
    logits = values.astype(np.float64 if values.dtype.itemsize > 4 else np.float32)
    # Minus infinity rules a class out, and is allowed.
    if len(rows := np.flatnonzero(~np.isfinite(highest := logits.max(axis=1)))):
        raise UserError(
            f"logits is NaN or infinite for {len(rows):,} of {len(logits):,} images, first in row {rows[0]}. "
            "Check whether the model diverged or overflowed."
        )
    if highest.max() <= 1 and logits.min() >= 0 and np.abs(logits.sum(axis=1) - 1).max() <= _SUM_TOLERANCE:
        with np.errstate(divide="ignore"):
            np.log(logits, out=logits)
    return logits


def _without_tensors(values: Any) -> Any:
    if hasattr(values, "detach") and hasattr(values, "cpu"):
        tensor = values.detach().cpu()
        # NumPy has no bf16.
        return (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        return [_without_tensors(part) for part in values]
    return values
