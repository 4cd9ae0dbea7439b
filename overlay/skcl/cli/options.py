"""The run options that both engines take."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from tyro.conf import UseAppendAction, arg

from skcl.settings import parse_assignments
from skcl.training.experiment import Request


@dataclass(frozen=True)
class RunOptions:
    seeds: tuple[int, ...] = (0, 1, 2)
    """One run for each."""
    data: Annotated[str, arg(metavar="cifar100-lt|cifar10-lt|FOLDER")] = "cifar100-lt"
    """A download, or a folder with train/<class>/ and test/<class>/."""
    imbalance: Annotated[float | None, arg(metavar="RATIO")] = None
    """Cut the training set to this ratio of largest to smallest class. CIFAR is cut to 100; a folder is not cut."""
    image_size: Annotated[int | None, arg(metavar="PIXELS")] = None
    """The side to which a folder's images are resized; 32 if not given."""
    graph: Annotated[str | None, arg(metavar="FILE")] = None
    """A graph from `skcl graph`. CIFAR's classes get the shipped one."""
    out: Annotated[Path, arg(metavar="DIR")] = Path("runs")
    """Where run folders go."""
    batch_size: Annotated[int | None, arg(metavar="B")] = None
    """The recipe's if not given."""
    device: Annotated[str | None, arg(metavar="cpu|cuda|cuda:N")] = None
    """The first GPU, if there is one."""
    stop_after: Annotated[int | None, arg(metavar="EPOCHS")] = None
    """Pause each run when it has this many epochs. The schedule stays that of the whole run."""
    set: Annotated[list[list[str]], UseAppendAction, arg(metavar="KEY=VALUE")] = field(default_factory=list)
    """Change any setting in docs/settings.md."""
    name: Annotated[str | None, arg(metavar="NAME")] = None
    """What to call the changed variant."""
    extra_loss: Annotated[str | None, arg(metavar="MODULE:FUNCTION")] = None
    """Your own term, added to the loss: f(features, prototypes, logits, labels)."""

    def request(self, engine: str, variant: str, epochs: int, recipe: str | None = None) -> Request:
        changes = parse_assignments(assignment for group in self.set for assignment in group)
        shorthands = {"batch_size": self.batch_size, "extra_loss": self.extra_loss}
        changes |= {key: value for key, value in shorthands.items() if value is not None}
        return Request(
            engine=engine,
            variant=variant,
            epochs=epochs,
            recipe=recipe,
            data=self.data,
            imbalance=self.imbalance,
            image_size=self.image_size,
            graph=self.graph,
            changes=changes,
            name=self.name,
            out=self.out.expanduser(),
        )
