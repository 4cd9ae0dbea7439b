"""One page about one model, for the person who took the photographs. It needs no other file."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from skcl import __version__
from skcl.comparison.evaluation import EvaluationResult
from skcl.data.pictures import attempt_each, preview
from skcl.errors import UserError, listing
from skcl.report import model_findings as findings
from skcl.report.page import template
from skcl.runs.folder import RunFolder
from skcl.scoring.scores import Scores

MODEL_PAGE = "report.html"
# These keep the page under about 2 MB, whatever the number of images and classes.
MOST_MISTAKES, MOST_SUSPECTS, _PICTURE_SIDE, _MOST_WEAK_CLASSES, _MOST_NAMES = 90, 30, 200, 20, 40

Pictures = Sequence[str | os.PathLike[str] | np.ndarray] | np.ndarray


@dataclass(frozen=True)
class _Card:
    """`jpeg` is None for an image that can no longer be read."""

    name: str
    label: str
    prediction: str
    confidence: str
    jpeg: bytes | None


def model_page(
    scores: Scores,
    images: Pictures,
    suspects: Sequence[int] | None = None,
    *,
    evaluation: EvaluationResult | None = None,
    subject: str = "",
    notes: Sequence[str] = (),
    pixel_max: int | None = None,
) -> bytes:
    """How good the model is, which classes need photographs, and its mistakes as pictures, in HTML.

    Args:
        scores: The model's answers.
        images: The path of each image of `scores`, or its pixels as uint8 [H, W, 3].
        suspects: The positions of the doubtful labels, from the worst. They are given only for training images, each
            scored by a model that was trained without it.
        evaluation: The figures to show, if they are not the plain ones of `scores`.
        subject: Names the model and the images, in the title.
        notes: Whatever the reader must know beside the figures.
        pixel_max: The value that is white in 16-bit images.
    """
    if len(images) != len(scores.labels):
        raise UserError(f"The scores are of {len(scores.labels):,} images, and {len(images):,} images are given.")
    evaluation = evaluation or EvaluationResult.of(scores)
    rare, weak = findings.rare_classes(scores, evaluation), findings.weak_classes(evaluation)
    confusions = findings.confusions_of(scores)
    mistakes = sum(map(len, confusions.values()))
    doubted = (suspects or ())[:MOST_SUSPECTS]
    shown = findings.mistakes_to_show(confusions, MOST_MISTAKES)
    cards = _cards(scores, images, sorted({*doubted, *shown}), pixel_max)
    page = template("model_page.html.j2").render(
        version=__version__,
        subject=subject,
        notes=notes,
        out_of_fold=suspects is not None,
        images=len(scores.labels),
        classes=len(np.unique(scores.labels)),
        overall=evaluation.metrics["balanced"],
        rare=rare,
        with_range=findings.with_range,
        chart=findings.accuracy_chart(evaluation, rare),
        confidence=findings.confidence_sentence(scores),
        good_enough=findings.GOOD_ENOUGH,
        short_of_photographs=findings.class_table([x for x in weak if not findings.has_many(x)], _MOST_WEAK_CLASSES),
        weak_with_many=findings.class_table([x for x in weak if findings.has_many(x)], _MOST_WEAK_CLASSES),
        uncertain=listing((f"{x.name} ({x.images})" for x in findings.uncertain_classes(evaluation)), _MOST_NAMES),
        unscored=listing((x.name for x in evaluation.classes if not x.images), _MOST_NAMES),
        every_class=findings.every_class_table(evaluation),
        confusions=findings.confusion_table(scores, confusions),
        mistakes=mistakes,
        mistake_cards=[cards[index] for index in shown],
        suspect_cards=[cards[index] for index in doubted],
    )
    return page.encode()


def check_page_folder(folder: Path, model: Path | None = None) -> None:
    """The page shows the user's photographs, so it never goes into the folder of this `model` or of any export."""
    for place in (folder.resolve(), *folder.resolve().parents):
        if (model and place == model.resolve()) or RunFolder(place).export_file.exists():
            raise UserError(
                f"{folder} is in the model's folder {place}, and whoever gets the model would get the photographs on "
                "the page too. Name a folder outside it for the page."
            )


def _cards(scores: Scores, images: Pictures, indices: list[int], pixel_max: int | None) -> dict[int, _Card]:
    def as_jpeg(index: int) -> bytes:
        image, content = images[index], io.BytesIO()
        picture = Image.fromarray(image) if isinstance(image, np.ndarray) else preview(image, _PICTURE_SIDE, pixel_max)
        picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
        # Nothing but the pixels goes on: a photograph's tags may say where it was taken.
        picture.info = {}
        picture.save(content, "JPEG", quality=75 if max(picture.size) == _PICTURE_SIDE else 90)
        return content.getvalue()

    def name(index: int) -> str:
        if scores.names is not None:
            return str(scores.names[index])
        return f"image {index}" if isinstance(image := images[index], np.ndarray) else Path(image).name

    confidence = scores.answers.confidence
    return {
        index: _Card(
            name(index),
            scores.class_name(int(scores.labels[index])),
            scores.class_name(int(scores.predictions[index])),
            "" if confidence is None else f"{min(99, round(100 * float(confidence[index])))}%",
            None if isinstance(jpeg, str) else jpeg,
        )
        for index, jpeg in zip(indices, attempt_each(indices, as_jpeg, None), strict=True)
    }
