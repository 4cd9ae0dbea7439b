"""A run's scores on one split, as the arrays of an `.npz` file."""

import io
from collections.abc import Callable, Mapping
from dataclasses import fields

import numpy as np

from skcl.data.dataset import Dataset
from skcl.data.record import DataRecord
from skcl.scoring.answers import Answers
from skcl.scoring.scores import Scores

# Logits are stored up to this many, which is 8 MB. The metrics need none of them.
MOST_LOGITS = 2_000_000
_ABOUT_IMAGES = ("names", "groups", "in_half_b")


def keeps_logits(images: int, classes: int) -> bool:
    return images * classes <= MOST_LOGITS


def scores_of(dataset: Dataset, split: str, answers: Answers) -> Scores:
    """The `answers` to one of the data set's splits, with all that is known of its images."""
    images = dataset.splits[split]
    return Scores(
        answers,
        images.labels,
        class_names=dataset.class_names,
        class_counts=dataset.class_counts,
        names=images.names,
        groups=images.groups,
        in_half_b=dataset.in_half_b if split == "test" else None,
    )


def scores_file(scores: Scores, epoch: int) -> memoryview:
    """The file's content. `epoch` is the one whose weights gave the scores."""
    known = {name: values for name in _ABOUT_IMAGES if (values := getattr(scores, name)) is not None}
    if "names" in known:
        # As UTF-8, which takes a quarter of the space of NumPy's own strings.
        known["names"] = np.char.encode(known["names"].astype(str), "utf-8", "surrogateescape")
    buffer = io.BytesIO()
    np.savez(buffer, epoch=epoch, labels=scores.labels.astype(np.int32), **scores.answers.arrays(), **known)  # type: ignore[arg-type]
    return buffer.getbuffer()


def read_scores(
    arrays: Mapping[str, np.ndarray], data: DataRecord, compute_logits: Callable[[], np.ndarray] | None = None
) -> Scores:
    """Raises `ValueError` unless the arrays describe one set of images in the run's classes."""
    labels, classes = arrays["labels"], len(data.class_names)
    answers = Answers(**{field.name: arrays[field.name] for field in fields(Answers) if field.name in arrays})
    known = {name: arrays[name] for name in _ABOUT_IMAGES if name in arrays}
    shapes = {values.shape[:1] for values in (*answers.arrays().values(), *known.values())}
    if labels.ndim != 1 or not labels.size or shapes != {labels.shape}:
        raise ValueError("its arrays differ in length")
    for values in (labels, answers.predictions):
        if values.ndim != 1 or values.dtype.kind != "i" or values.min() < 0 or values.max() >= classes:
            raise ValueError("it does not fit the run's classes")
    if "in_half_b" in known and known["in_half_b"].dtype != bool:
        raise ValueError("its halves are no mask")
    if "names" in known:
        known["names"] = np.char.decode(known["names"], "utf-8", "surrogateescape")
    return Scores(
        answers,
        labels,
        class_names=data.class_names,
        class_counts=data.class_counts,
        compute_logits=compute_logits,
        **known,
    )
