"""A trained model's scores on labelled images that are not its run's own. Their classes meet the model's by name."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from skcl.data.dataset import Dataset, SourceImages
from skcl.data.headings import same_signs
from skcl.data.pictures import Decoding, square_of_image
from skcl.data.scored_images import read_scored_images
from skcl.data.spec import DataSpec
from skcl.data.split import Split
from skcl.errors import UserError, listing
from skcl.inference.export_check import dataset_at_hand
from skcl.inference.model import Model
from skcl.methods.calibrated import Calibrated
from skcl.names import match_names, spelling_key
from skcl.output.text import counted
from skcl.runs.stored_scores import keeps_logits
from skcl.scoring.answers import Answers
from skcl.scoring.scores import Scores

_FETCHED_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class ScoredImages:
    """`scores` are in the model's classes, and `images` are those that they cover.

    `unknown_classes` counts the images that are left out, since the model lacks their class. `trained_on` counts the
    scored images that the model was trained on, and is None where that cannot be told.
    """

    scores: Scores
    images: Split
    decoding: Decoding
    unknown_classes: dict[str, int]
    trained_on: int | None
    notes: list[str]


def score_new_images(model: Model, spec: DataSpec) -> ScoredImages:
    decoding = replace(model.decoding, pixel_max=spec.pixel_max or model.decoding.pixel_max)
    source = read_scored_images(spec, decoding, model.class_names)
    counts = np.bincount(source.train.labels, minlength=len(source.class_names)).tolist()
    sizes = {name: count for name, count in zip(source.class_names, counts, strict=True) if count}
    matches = {a: b for a, b in match_names(list(sizes), model.class_names).items() if same_signs(a, b)}
    if not matches:
        raise UserError(
            f"No class in {spec.source} is one of the model's. It has: {listing(sizes, 5)}. The model has: "
            f"{listing(model.class_names, 5)}. Name the folders as the model's classes are named. If they are nested, "
            "pass --classes leaf; if they are numbers or codes, pass a file with their names to --class-names."
        )
    position = {name: number for number, name in enumerate(model.class_names)}
    labels = np.array([position[matches[x]] if x in matches else -1 for x in source.class_names])[source.train.labels]
    images = replace(source.train, labels=labels).take(np.flatnonzero(labels >= 0))
    scores = Scores(
        _answers(model, images, decoding),
        images.labels,
        class_names=model.class_names,
        class_counts=model.config.data.class_counts,
        names=images.names,
        groups=images.groups,
    )
    unknown = {name: count for name, count in sizes.items() if name not in matches}
    trained_on = _trained_on(model, source, images)
    notes = [*_warnings(model, len(images), trained_on), *_class_notes(model, matches, unknown)]
    return ScoredImages(scores, images, decoding, unknown, trained_on, [*notes, *source.doubts, *source.notes])


def _answers(model: Model, images: Split, decoding: Decoding) -> Answers:
    def pixels() -> Iterator[np.ndarray]:
        for start in range(0, len(images), _FETCHED_AT_ONCE):
            part = images.fetch(np.arange(start, min(len(images), start + _FETCHED_AT_ONCE)))
            # A built-in source comes in its own size.
            is_ready = images.size == decoding.size
            yield from part if is_ready else (square_of_image(Image.fromarray(one), decoding)[0] for one in part)

    parts, done, keep = [], 0, keeps_logits(len(images), len(model.class_names))
    for scores in model.in_batches(model.scores, pixels()):
        if scores.isnan().any():
            raise UserError("The model's scores are NaN, so its training has diverged. Train it again.")
        parts.append(Answers.from_logits(scores.numpy(), images.labels[done : done + len(scores)], keep))
        done += len(scores)
    return Answers.concatenate(parts)


def _trained_on(model: Model, source: SourceImages, images: Split) -> int | None:
    """A run's export knows its training images only as a whole, by their fingerprint."""
    if isinstance(fitted := model.scorer.posthoc, Calibrated):
        return int(np.isin(images.identities.view(np.int64), fitted.identities.cpu().numpy()).sum())
    whole = source.train
    as_training = Dataset("", None, DataSpec(), source.class_names, whole, whole, whole.take(np.arange(0)))
    if as_training.fingerprint == model.config.data.fingerprint:
        return len(images)
    try:
        trained = dataset_at_hand(model.config).train
    except UserError:
        return None
    return int((np.isin(images.identities, trained.identities) | np.isin(images.digests, trained.digests)).sum())


def _warnings(model: Model, images: int, trained_on: int | None) -> Iterator[str]:
    if trained_on:
        yield f"The model was trained on {trained_on:,} of these {images:,} images, which flatters every figure."
    if model.unfinished:
        yield model.unfinished


def _class_notes(model: Model, matches: dict[str, str], unknown: dict[str, int]) -> Iterator[str]:
    found = set(matches.values())
    if unknown:
        yield (
            f"No figure covers {counted(sum(unknown.values()), 'image')} of classes that the model lacks: "
            f"{listing(f'{name} ({count:,})' for name, count in unknown.items())}. It would get each of them wrong. "
            "If it has such a class under another name, rename the class."
        )
    if absent := [name for name in model.class_names if name not in found]:
        yield (
            f"No image is of {counted(len(absent), 'class', 'classes')} of the model's: {listing(absent)}. "
            "The averages leave those out, and an answer that names one is a mistake."
        )
    if loose := [f"{a} as {b}" for a, b in matches.items() if spelling_key(a) != spelling_key(b)]:
        yield f"These classes are read as the model's: {listing(loose)}."
