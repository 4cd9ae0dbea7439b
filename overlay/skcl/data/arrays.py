"""`skcl.Data`: images and labels that are already in memory."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from skcl.data.array_tables import Groups, from_tables
from skcl.data.headings import plain_label
from skcl.errors import UserError, listing
from skcl.names import MAX_CLASSES, doubled, name_key

Pictures = np.ndarray | tuple[np.ndarray | Image.Image, ...]
_CHANNELS = (1, 3, 4)
# Resizing and colour conversion leave values a little outside their range.
_SLACK = 0.01
# Fractions that stay below this are standardised or badly scaled, and not a picture from 0 to 255.
_DARKEST = 16


@dataclass(frozen=True, eq=False)
class ArraySplit:
    """One split. `images` is uint8 [N, H, W, C], or a tuple of such images or PIL's. `labels` is int64 [N].

    `groups` has the names of each image's groups, if any were given.
    """

    images: Pictures
    labels: np.ndarray
    groups: list[tuple[str, ...]] | None


class Data:
    """Images and labels in memory, to give to `skcl.train` in place of a folder::

        data = skcl.Data(train=(images, labels), test=(test_images, test_labels))

    Images are an array or a tensor of shape [N, H, W], [N, H, W, C] or [N, C, H, W], or a list of single images or of
    PIL images. Their values are whole numbers from 0 to 255, or floats from 0 to 1 or from 0 to 255. Do not normalise
    them: each backbone does that in its own way. Labels [N] are whole numbers or text. Your arrays are never changed.

    A split may also be a table with a column of images: a DataFrame, a Hugging Face data set or a dict. Its columns
    are chosen as those of a list are.

    Args:
        train: The training images and their labels.
        test: The test images and their labels. Without it, `validation` is the test split, or else a fifth of each
            class is held out.
        validation: The images on which the best epoch is chosen, and their labels.
        class_names: The name of label 0, label 1 and so on. For labels that are text, the order of the classes.
        groups: The patient, animal or site [N] of each training image, or a dict of them by split, such as
            `{"train": ..., "test": ...}`. A split that skcl makes never divides a group.
        column: For tables, the heading of the `path` (here, the images), `label`, `split` or `group`.
        name: What runs on these data are filed under.
    """

    def __init__(
        self,
        train: Any,
        test: Any = None,
        *,
        validation: Any = None,
        class_names: Sequence[str] | None = None,
        groups: Any = None,
        column: Mapping[str, str | None] | None = None,
        name: str = "arrays",
    ) -> None:
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w .,+=-]{0,79}", name):
            raise UserError(f"name={name!r} cannot name a folder. Use up to 80 letters, digits, spaces and _ . , + = -")
        given, in_tables = from_tables({"train": train, "validation": validation, "test": test}, column)
        pairs = {role: _pair(role, pair) for role, pair in given.items() if pair is not None or role == "train"}
        images = {role: _images(role, pair[0]) for role, pair in pairs.items()}
        labels = {role: _labels(role, pair[1], len(images[role])) for role, pair in pairs.items()}
        by_role = in_tables | _groups(groups, {role: len(values) for role, values in labels.items()})
        scale = _scale(images)
        self.name = name
        self.class_names, numbered = _numbered(labels, class_names)
        self.parts = {
            role: ArraySplit(_as_bytes(images[role], scale), numbered[role], by_role.get(role)) for role in pairs
        }

    @property
    def side(self) -> int | None:
        """The side of every image, if all are square and of one size."""
        sides: set[int] = set()
        for part in self.parts.values():
            for image in part.images[:1] if isinstance(part.images, np.ndarray) else part.images:
                sides.update(image.size if isinstance(image, Image.Image) else image.shape[:2])
        return sides.pop() if len(sides) == 1 else None

    def __repr__(self) -> str:
        counts = ", ".join(f"{len(part.labels):,} {role}" for role, part in self.parts.items())
        return f"<skcl.Data {self.name!r}: {len(self.class_names):,} classes; images: {counts}>"


def as_pictures(name: str, images: Any) -> Pictures:
    """Unlabelled images in any form that a split may have, as uint8 arrays with the channels last or as PIL images."""
    pictures = _images(name, images)
    return _as_bytes(pictures, _scale({name: pictures}))


def _pair(role: str, pair: Any) -> tuple[Any, Any]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise UserError(f"{role} must be a pair, (images, labels), or a table; got {type(pair).__name__}.")
    return pair[0], pair[1]


def _array(values: Any, what: str) -> np.ndarray:
    """A tensor is known by its methods, so that torch need not be imported."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        # NumPy has no bfloat16.
        values = (values.float() if values.is_floating_point() else values).numpy()
    try:
        return np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise UserError(f"{what} are not one array ({error}).") from error


def _images(role: str, images: Any) -> Pictures:
    """With the channels last, and the values as they were given."""
    if hasattr(images, "__len__") and getattr(images, "ndim", None) != 0 and not len(images):
        raise UserError(f"{role} holds no image.")
    if not isinstance(images, list | tuple):
        images = _array(images, f"The images of {role}")
        if images.dtype != object or images.ndim != 1:
            return _channels_last(role, images)
    return tuple(
        image
        if isinstance(image, Image.Image)
        else _channels_last(role, _array(image, f"The images of {role}")[None])[0]
        for image in images
    )


def _channels_last(role: str, images: np.ndarray) -> np.ndarray:
    if images.dtype.kind not in "buif":
        raise UserError(
            f"The images of {role} are not numbers, but {images.dtype.name}. Give arrays, tensors or PIL images. "
            "For image files, pass their folder in place of skcl.Data."
        )
    readings = [images[..., None]] if images.ndim == 3 else []
    if images.ndim == 4:
        readings = [images, images.transpose(0, 2, 3, 1)]
    # A side no longer than the channels could be the channels.
    fitting = [one for one in readings if one.shape[3] in _CHANNELS and min(one.shape[1:3]) > max(_CHANNELS)]
    if not fitting:
        raise UserError(
            f"The images of {role} have the shape {list(images.shape)}. Give [N, H, W], [N, H, W, C] or [N, C, H, W], "
            "with 1, 3 or 4 channels and sides of 5 pixels or more."
        )
    return fitting[0]


def _scale(images: Mapping[str, Pictures]) -> int:
    """What floats are multiplied by to reach 255: one factor for all splits, so that they are read alike."""
    scales = {}
    for role, pictures in images.items():
        arrays = [pictures] if isinstance(pictures, np.ndarray) else [p for p in pictures if isinstance(p, np.ndarray)]
        if not (arrays := [array for array in arrays if array.dtype.kind != "b" and array.dtype != np.uint8]):
            continue
        extremes = np.array([(array.min(), array.max()) for array in arrays], np.float64)
        if not np.isfinite(extremes).all():
            raise UserError(f"The images of {role} hold NaN or infinite values. Mend or remove those images.")
        low, high = extremes.min(), extremes.max()
        white = 1 if high <= 1 + _SLACK else 255
        is_dark = white == 255 and high < _DARKEST and any((array % 1).any() for array in arrays)
        if (low < 0 and low < -_SLACK * high) or high > white * (1 + _SLACK) or is_dark:
            raise UserError(
                f"The images of {role} have values from {low:.4g} to {high:.4g}. Give them from 0 to 1 or from 0 to "
                "255, and not normalised: each backbone does that in its own way."
            )
        scales[role] = 255 // white
    if len(set(scales.values())) > 1:
        dark, bright = (next(role for role in scales if scales[role] == scale) for scale in (255, 1))
        raise UserError(f"The images of {dark} go up to 1, and those of {bright} beyond. Scale every split alike.")
    return max(scales.values(), default=1)


def _as_bytes(images: Pictures, scale: int) -> Pictures:
    """Arrays are copied, so that a later change to the caller's does not reach a run."""

    def converted(values: np.ndarray) -> np.ndarray:
        if values.dtype == np.uint8:
            return values.copy()
        result, factor = np.empty(values.shape, np.uint8), 255 if values.dtype == bool else scale
        # Row by row, since a float copy of a whole split may not fit in memory.
        for index, row in enumerate(values):
            result[index] = (row.astype(np.float32) * factor).round().clip(0, 255)
        return result

    if isinstance(images, np.ndarray):
        return converted(images)
    return tuple(image if isinstance(image, Image.Image) else converted(image) for image in images)


def _column(values: Any, what: str, count: int) -> np.ndarray:
    column = _array(values, what)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise UserError(
            f"{what} have the shape {list(column.shape)}. Give one for each image; of one-hot rows, take argmax(1)."
        )
    if len(column) != count:
        raise UserError(f"{what} number {len(column):,}, and its images {count:,}. Give one for each image.")
    # NumPy would turn the NaN in a list of text into the text "nan".
    cells = values if isinstance(values, list | tuple) and column.dtype.kind == "U" else column.tolist()
    for index, cell in enumerate(cells):
        if cell is None or not str(cell).strip() or (not isinstance(cell, str) and str(cell) in ("nan", "<NA>")):
            raise UserError(f"{what} lack a value at position {index}. Give one for each image.")
    return np.array(column.tolist()) if column.dtype == object else column


def _labels(role: str, values: Any, count: int) -> np.ndarray:
    """int64 or text [N]."""
    labels = _column(values, f"The labels of {role}", count)
    if labels.dtype.kind in "US":
        return np.char.strip(np.char.decode(labels, errors="replace") if labels.dtype.kind == "S" else labels)
    if labels.dtype.kind not in "buif" or not np.isfinite(labels).all() or (labels % 1).any():
        raise UserError(f"The labels of {role} are not classes. Give whole numbers or text.")
    if labels.min() < 0:
        raise UserError(
            f"The labels of {role} include {labels.min():g}, which usually marks an image without a label. "
            "Remove those images, or give the labels as text if that is a class."
        )
    return labels.astype(np.int64)


def _groups(groups: Any, counts: Mapping[str, int]) -> Groups:
    by_role = groups if isinstance(groups, Mapping) else {} if groups is None else {"train": groups}
    if unknown := by_role.keys() - counts.keys():
        raise UserError(
            f"groups has the key {listing(sorted(map(str, unknown)))}, and the splits are: {listing(counts)}."
        )
    columns = {role: _column(values, f"The groups of {role}", counts[role]) for role, values in by_role.items()}
    # The patient 7 is one patient, even if one split has it as 7.0.
    return {role: [(plain_label(str(cell)),) for cell in column.tolist()] for role, column in columns.items()}


def _numbered(
    labels: Mapping[str, np.ndarray], class_names: Sequence[str] | None
) -> tuple[tuple[str, ...], dict[str, np.ndarray]]:
    """The names of the classes, and each split's labels as positions among them."""
    is_text = labels["train"].dtype.kind == "U"
    if other := [role for role, values in labels.items() if (values.dtype.kind == "U") != is_text]:
        raise UserError(f"Of the labels of train and of {other[0]}, one is text and one is numbers. Give both alike.")
    trained = np.unique(labels["train"]).tolist()
    if class_names is None:
        classes = sorted(trained, key=lambda name: (name_key(name), name)) if is_text else trained
        names = tuple(map(str, classes))
    else:
        if isinstance(class_names, str | Mapping | set):
            raise UserError("class_names must be a list: the name of label 0, then of label 1, and so on.")
        names = tuple(str(name).strip() for name in class_names)
        classes = list(names) if is_text else list(range(len(names)))
    if not all(names):
        raise UserError("class_names has an empty name. Name every class.")
    if twice := doubled(names):
        raise UserError(f"These classes have one name: {listing(twice)}. Spell each class in one way.")
    positions = {label: position for position, label in enumerate(classes)}
    for role, values in labels.items():
        if unknown := [label for label in np.unique(values).tolist() if label not in positions]:
            lack = "no training image" if class_names is None else f"no place among the {len(names)} class_names"
            raise UserError(f"These labels of {role} have {lack}: {listing(unknown)}.")
    if not 2 <= len(names) <= MAX_CLASSES:
        raise UserError(f"The labels of train give {len(names):,} classes. There must be from 2 to {MAX_CLASSES:,}.")
    return names, {
        role: np.array([positions[label] for label in values.tolist()], np.int64) for role, values in labels.items()
    }
