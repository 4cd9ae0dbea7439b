"""The run options that both engines take."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import UseAppendAction, arg

from skcl.cli.data_options import DataOptions
from skcl.options import split_assignments


@dataclass(frozen=True)
class RunOptions(DataOptions):
    data: Annotated[str, arg(metavar="cifar100-lt|cifar10-lt|FOLDER")] = "cifar100-lt"
    """A download, or a folder of images."""
    seeds: tuple[int, ...] = (0, 1, 2)
    """One run for each."""
    graph: Annotated[str | None, arg(metavar="FILE")] = None
    """A graph from `skcl graph`. CIFAR's classes get the shipped one."""
    out: Annotated[Path, arg(metavar="DIR")] = Path("runs")
    """Where run folders go."""
    batch_size: Annotated[int | None, arg(metavar="B")] = None
    """The recipe's if not given."""
    device: Annotated[str | None, arg(metavar="cpu|cuda|cuda:N")] = None
    """The first GPU, if there is one."""
    runs_per_device: Annotated[int | None, arg(metavar="N")] = None
    """How many seeds train side by side. By default as many as pay, within the memory."""
    stop_after: Annotated[int | None, arg(metavar="EPOCHS")] = None
    """Pause each run when it has this many epochs. The schedule stays that of the whole run."""
    set: Annotated[list[list[str]], UseAppendAction, arg(metavar="KEY=VALUE")] = field(default_factory=list)
    """Change any setting in docs/settings.md, or an option of the method."""
    name: Annotated[str | None, arg(metavar="NAME")] = None
    """What to call the changed variant."""
    extra_loss: Annotated[str | None, arg(metavar="MODULE:FUNCTION")] = None
    """Your own term, added to the loss: f(features, prototypes, logits, labels)."""

    def arguments(self) -> dict[str, Any]:
        """As `skcl.train` takes them."""
        shorthands = {"batch_size": self.batch_size, "extra_loss": self.extra_loss}
        changes = split_assignments(assignment for group in self.set for assignment in group)
        plain = ("seeds", "graph", "out", "device", "runs_per_device", "stop_after", "name")
        return {
            "data": self.spec(self.data),
            "set": changes | {key: value for key, value in shorthands.items() if value is not None},
            **{key: getattr(self, key) for key in plain},
        }
