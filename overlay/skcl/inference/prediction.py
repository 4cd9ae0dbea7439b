"""What `model.predict` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from torch import Tensor

from skcl.output.printed import Printed
from skcl.output.table import Kind, Table
from skcl.output.text import counted

_ROWS_PRINTED = 20


@dataclass(frozen=True)
class Prediction:
    """The answer to one `image`, which is named by its path, or as `image 3` by its position.

    `top` has the likeliest classes with their probabilities, in falling order. It is empty for an image that could not
    be read, and `error` then has the cause. `unsure` is None unless the model's probabilities are calibrated.
    """

    image: str
    top: dict[str, float] = field(default_factory=dict)
    error: str | None = None
    unsure: bool | None = None

    @property
    def label(self) -> str | None:
        """The name of the likeliest class."""
        return next(iter(self.top), None)

    @property
    def confidence(self) -> float | None:
        """Its probability."""
        return next(iter(self.top.values()), None)

    def marked(self, threshold: float) -> "Prediction":
        """As unsure, if its confidence is below `threshold`."""
        return self if self.confidence is None else replace(self, unsure=self.confidence < threshold)

    def row(self) -> dict[str, Any]:
        """By the headings of `skcl predict`."""
        row: dict[str, Any] = {"path": self.image}
        for rank, (name, probability) in enumerate(self.top.items(), 1):
            suffix = f"_{rank}" * (rank > 1)
            row |= {f"prediction{suffix}": name, f"confidence{suffix}": probability}
        return row if self.unsure is None else row | {"unsure": self.unsure}


@dataclass(frozen=True, repr=False)
class Predictions(Printed, Sequence[Prediction]):
    """A `Prediction` for each image, in the order in which they were given. `notes` are remarks on them all."""

    answers: Sequence[Prediction]
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.answers)

    def __getitem__(self, index: Any) -> Any:
        return self.answers[index]

    def rows(self) -> list[dict[str, Any]]:
        """What `skcl predict` prints: a row for each image that could be read. `pandas.DataFrame` takes them."""
        return [answer.row() for answer in self.answers if not answer.error]

    def errors(self) -> list[str]:
        """A sentence for each image that could not be read."""
        return [f"Cannot read {answer.image}: {answer.error}." for answer in self.answers if answer.error]

    def blocks(self) -> list[str | Table]:
        blocks: list[str | Table] = [*self.notes, *self.errors()[:_ROWS_PRINTED]]
        if not (rows := self.rows()):
            return blocks
        columns: dict[str, Kind] = {key: "ratio" if isinstance(x, float) else "text" for key, x in rows[0].items()}
        caption = f"These are the first {_ROWS_PRINTED}." * (len(rows) > _ROWS_PRINTED)
        shown = [[str(x) if isinstance(x, bool) else x for x in row.values()] for row in rows[:_ROWS_PRINTED]]
        return [Table("predictions", counted(len(rows), "image"), caption, columns, shown), *blocks]


def likeliest_classes(scores: Tensor, class_names: Sequence[str], top: int) -> Iterator[dict[str, float]]:
    """`Prediction.top` for each row of `scores` [N, C]. Of two equal scores the first wins, as in a run's metrics."""
    labels = scores.argsort(dim=1, descending=True, stable=True)[:, :top]
    for row, probabilities in zip(labels.tolist(), scores.softmax(dim=1).gather(1, labels).tolist(), strict=True):
        yield {class_names[label]: probability for label, probability in zip(row, probabilities, strict=True)}
