"""Bringing several models' answers to one order of images and classes. Both meet by name, where they have names."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skcl.errors import listing
from skcl.names import pair_names
from skcl.scoring.scores import Scores


class OtherImages(Exception):
    """The answers are not to the same images of the same classes. The message says how they differ."""


def aligned(answers: Sequence[Scores]) -> list[Scores]:
    """Each without its logits, in one order. What any of them knows of the images and classes, all then know."""
    names: tuple[str, ...] = ()
    for listed in dict.fromkeys(one.class_names for one in answers if one.class_names):
        matches = pair_names(listed, names)
        names += tuple(name for name in listed if name not in matches)
    found = [_in_class_order(one, names) if one.class_names else one.without_logits() for one in answers]
    first = next((one for one in found if one.names is not None), found[0])
    found = [_in_image_order(one, first) for one in found]
    widths = {one.classes for one in found if one.answers.rank is not None or one.class_names}
    if len(widths) > 1 or max(one.classes for one in found) > min(widths, default=np.inf):
        raise OtherImages(f"they have {' and '.join(map(str, sorted({one.classes for one in found})))} classes")
    classes = max(one.classes for one in found)
    for name in ("class_names", "class_counts", "groups", "in_half_b"):
        known = next((values for one in found if (values := getattr(one, name)) is not None), None)
        for one in found:
            one.classes = classes
            if getattr(one, name) is None:
                setattr(one, name, known)
    return found


def _in_class_order(scores: Scores, names: tuple[str, ...]) -> Scores:
    found, mine = scores.without_logits(), scores.class_names or ()
    if mine == names:
        return found
    matches = pair_names(mine, names)
    # Bare predictions show only the classes that occur in them, so they may lack some.
    is_complete = scores.answers.rank is not None or scores.class_counts is not None
    if len(matches) < len(mine) or (is_complete and len(mine) < len(names)):
        raise OtherImages(f"not all have these classes: {listing(sorted(set(names) - set(matches.values())), 4)}")
    position = {name: number for number, name in enumerate(names)}
    numbers = np.array([position[matches[name]] for name in mine])
    found.labels, found.class_names, found.classes = numbers[found.labels], names, len(names)
    found.answers = replace(found.answers, predictions=numbers[found.predictions])
    if found.class_counts is not None:
        found.class_counts = found.class_counts[np.argsort(numbers)]
    return found


def _in_image_order(scores: Scores, first: Scores) -> Scores:
    if len(scores.labels) != len(first.labels):
        raise OtherImages(f"they have {len(first.labels):,} and {len(scores.labels):,} images")
    if scores.names is not None and first.names is not None and not np.array_equal(scores.names, first.names):
        mine, theirs = np.argsort(scores.names), np.argsort(first.names)
        if len(alone := np.setxor1d(scores.names, first.names)):
            raise OtherImages(f"not all have these images: {listing(alone.tolist(), 4)}")
        if len(np.unique(first.names)) < len(first.names):
            raise OtherImages("their images are in another order, and some share a name")
        scores = scores.without_logits(mine[np.argsort(theirs)])
    if differing := np.count_nonzero(scores.labels != first.labels):
        raise OtherImages(f"their labels differ for {differing:,} of {len(first.labels):,} images")
    return scores
