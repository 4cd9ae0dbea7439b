"""The options that `skcl sweep` and `skcl tune` share."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from tyro.conf import UseAppendAction, arg

from skcl.cli.data_options import DataOptions
from skcl.options import split_assignments
from skcl.sweep.overrides import Overrides
from skcl.sweep.study_file import READING


@dataclass(frozen=True)
class StudyOptions(DataOptions):
    """These replace what the study says, for all of its runs."""

    data: Annotated[list[list[str]], UseAppendAction, arg(metavar="[NAME=]FOLDER")] = field(default_factory=list)
    """Your own copy of the study's data, or of its data set NAME."""
    epochs: Annotated[int | None, arg(metavar="N")] = None
    """The length of every schedule."""
    recipe: Annotated[str | None, arg(metavar="RECIPE")] = None
    """As in `skcl train`. The frozen and finetune recipes bring their usual length."""
    backbone: Annotated[str | None, arg(metavar="NAME|FOLDER|RUN")] = None
    """As in `skcl train`. Without --recipe, it is frozen."""
    graph: Annotated[str | None, arg(metavar="FILE")] = None
    """A graph from `skcl graph`."""
    seeds: tuple[int, ...] = ()
    """One run for each."""
    engine: Annotated[str | None, arg(metavar="native|official")] = None
    """The native engine trains the official recipe too, and needs no upstream."""
    batch_size: Annotated[int | None, arg(metavar="B")] = None
    """Short for --set batch_size=B."""
    set: Annotated[list[list[str]], UseAppendAction, arg(metavar="KEY=VALUE")] = field(default_factory=list)
    """Change any setting in docs/settings.md, or a method's option, in the variants that read it."""

    def overrides(self) -> Overrides:
        changes: dict[str, object] = {}
        changes |= split_assignments(assignment for group in self.set for assignment in group)
        if self.batch_size is not None:
            changes["batch_size"] = self.batch_size
        return Overrides(
            data=[entry for group in self.data for entry in group],
            seeds=self.seeds,
            imbalance=self.imbalance,
            engine=self.engine,
            graph=self.graph,
            changes=changes,
            epochs=self.epochs,
            recipe=self.recipe,
            backbone=self.backbone,
            reading=self.given(READING),
        )


@dataclass(frozen=True)
class SlurmOptions:
    """What each run asks for, with --executor slurm."""

    partition: Annotated[str | None, arg(metavar="NAME")] = None
    """The cluster's default if not given."""
    account: Annotated[str | None, arg(metavar="NAME")] = None
    """The account to charge."""
    time: Annotated[str | None, arg(metavar="MINUTES|H:MM:SS")] = None
    """The limit of one job; 120 minutes if not given. A run that needs longer is requeued."""
    gpus: Annotated[str | None, arg(metavar="[TYPE:]N")] = None
    """One for each process if not given; 0 trains on the CPU."""
    processes: Annotated[int | None, arg(metavar="N")] = None
    """How many share each run's batches, on one node; 1 if not given."""
    cpus: Annotated[int | None, arg(metavar="N")] = None
    """The cluster's default if not given."""
    sbatch: Annotated[list[list[str]], UseAppendAction, arg(metavar="KEY=VALUE")] = field(default_factory=list)
    """Other options of sbatch, such as mem=16G."""

    def given(self) -> dict[str, Any]:
        pairs = (entry.partition("=") for group in self.sbatch for entry in group)
        options = vars(self) | {"sbatch": {key: value if equals else True for key, equals, value in pairs}}
        return {key: value for key, value in options.items() if value not in (None, {})}
