"""Results as the analysis sees them. An arm is the seeds of one experiment, and only its runs are ever averaged."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from skcl.runs.config import RunConfig
from skcl.runs.spending import Spent
from skcl.scoring.figures import EPOCH_RULES, FIGURES, figure
from skcl.scoring.metrics import measure
from skcl.scoring.scores import Scores

# Every source but these is a CSV file, and goes by that file's name. `GIVEN` is scores or numbers from Python.
RUN_FOLDERS, PAPER, GIVEN = "runs", "paper", "arrays"
# The backbone of a run that names none. It starts from random weights.
RESNET32 = "resnet32"


@dataclass(frozen=True)
class Context:
    """What arms share when they meet like for like. What a CSV file does not record is empty."""

    source: str
    dataset: str
    recipe: str
    engine: str = ""
    data_fingerprint: str = ""
    batch_size: int = 0
    backbone: str = ""
    imbalance: str = ""


@dataclass(frozen=True, eq=False)
class RunResult:
    """One run's `figures`, by their keys in `skcl.scoring.figures`, and its `scores` by split where they were read.

    The fields from `config` on come from a run folder alone. `curve` is top-1 by epoch, and `selected_on` the images
    that chose the best one. `epoch_rule` is the run's default. `precisions` holds the first epoch of each stretch in
    one precision. `rewired` is the percentage of edges that changed, each time that an adaptive graph picked its
    neighbours again.
    """

    where: str
    seed: int
    figures: dict[str, float]
    name: str = ""
    scores: dict[str, Scores] = field(default_factory=dict)
    config: RunConfig | None = None
    curve: np.ndarray | None = None
    selected_on: str = "test"
    epoch_rule: str = ""
    kept_epoch: int = 0
    spent: Spent | None = None
    processes: tuple[int, ...] = ()
    precisions: tuple[tuple[int, str], ...] = ()
    rewired: tuple[float, ...] = ()


@dataclass(frozen=True)
class Problem:
    """A run, or a part of one, that no figure counts."""

    state: Literal["missing", "unfinished", "diverged", "damaged", "duplicate"]
    where: str
    detail: str

    def __str__(self) -> str:
        return f"Left out as {self.state}: {self.where}. {self.detail}"


@dataclass(eq=False)
class Arm:
    """`label` is `name`, followed by what tells this arm from others of that name.

    `runs` holds the finished runs by seed, and `left_out` says why other seeds are not among them.
    `used_half_b` marks training that saw the test set's half B. `stated_budget` holds a CSV file's columns
    on the budget, and `epochs` is 0 where it gives none.
    """

    context: Context
    variant: str
    name: str
    label: str
    epochs: int
    config: RunConfig | None = None
    used_half_b: bool = False
    stated_budget: Mapping[str, str] = field(default_factory=dict)
    runs: dict[int, RunResult] = field(default_factory=dict)
    unfinished: list[RunResult] = field(default_factory=list)
    left_out: list[tuple[int, Problem]] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.label}@{self.epochs}" if self.epochs else self.label

    @property
    def diverged(self) -> list[Problem]:
        return [problem for _, problem in self.left_out if problem.state == "diverged"]

    @property
    def is_rescored(self) -> bool:
        """Whether a post-hoc method made these from the kept epoch of runs that had several."""
        return bool(self.config and self.config.posthoc and not self.config.stepless)

    @property
    def selects_on_test(self) -> bool:
        """Whether the test set chose the best epoch."""
        return any(run.selected_on == "test" for run in self.runs.values())

    def by_seed(self, metric: str) -> dict[int, float]:
        return {seed: run.figures[metric] for seed, run in sorted(self.runs.items()) if metric in run.figures}

    def values(self, metric: str) -> list[float]:
        return list(self.by_seed(metric).values())

    def scores(self, split: str = "test") -> list[Scores]:
        """Of the runs that have them, by seed."""
        return [run.scores[split] for _, run in sorted(self.runs.items()) if split in run.scores]


@dataclass
class Results:
    """`strays` are the problems that belong to no arm, such as a run whose config cannot be read.

    `notes` say where figures come from, or how a CSV file was read. Both are by source.
    """

    arms: list[Arm] = field(default_factory=list)
    strays: dict[str, list[Problem]] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)

    def add(self, other: "Results") -> None:
        self.arms += other.arms
        for source, strays in other.strays.items():
            self.strays.setdefault(source, []).extend(strays)
        for source, notes in other.notes.items():
            self.notes[source] = list(dict.fromkeys([*self.notes.get(source, ()), *notes]))


def scored_run(where: str, seed: int, scores: Scores) -> RunResult:
    """Anybody's model, known only by its answers to the test images."""
    figures = {name: value for name, value in measure(scores).items() if value is not None}
    return RunResult(where, seed, figures, scores={"test": scores.without_logits()})


def label_namesakes(identities: Mapping[Arm, Mapping[str, Any]]) -> None:
    """Arms that no option tells apart get what differs added to their labels: `bcl+batch_size=128`."""
    namesakes = defaultdict(list)
    for arm in identities:
        context = arm.context
        namesakes[arm.name, arm.epochs, context.dataset, context.recipe, context.engine, context.backbone].append(arm)
    for group in namesakes.values():
        for key in dict.fromkeys(key for arm in group for key in identities[arm]):
            values = ["".join(str(identities[arm].get(key)).lower().split()).strip("()") for arm in group]
            if len(set(values)) > 1:
                for arm, value in zip(group, values, strict=True):
                    arm.label += f"+{key}={value or 'none'}"


def context_titles(contexts: Iterable[Context], brief: bool = False) -> dict[Context, str]:
    """A distinct title for each context of one source. `brief` leaves out a recipe or engine that all share."""
    distinct = list(dict.fromkeys(contexts))

    def varies(part: str) -> bool:
        return len({getattr(context, part) for context in distinct}) > 1

    def title(context: Context) -> str:
        parts = [context.dataset or "unnamed data"]
        if context.imbalance:
            parts.append(f"imbalance {context.imbalance}")
        if context.backbone and (context.backbone != RESNET32 or varies("backbone")):
            parts.append(context.backbone)
        for part in ("recipe", "engine"):
            if getattr(context, part) and (varies(part) or not brief):
                parts.append(f"{getattr(context, part)} {part}")
        if context.batch_size and varies("batch_size"):
            parts.append(f"batch {context.batch_size}")
        return ", ".join(parts)

    titles = {context: title(context) for context in distinct}
    uses = Counter(titles.values())
    return {
        context: f"{text}, images {context.data_fingerprint[:8]}" if uses[text] > 1 else text
        for context, text in titles.items()
    }


def epoch_rule(arms: Iterable[Arm], metric: str) -> str:
    """The one rule by which these arms' figures take their epochs. Empty if they differ, or if it is not known."""
    rules = {run.epoch_rule for arm in arms for run in arm.runs.values() if not (run.config and run.config.stepless)}
    return figure(metric).epoch or (rules.pop() if len(rules) == 1 else "")


def describe_figure(arms: Iterable[Arm], metric: str) -> str:
    """The figure's name in a sentence, with its epoch rule unless the name says it."""
    rule = "" if metric in FIGURES and FIGURES[metric].epoch else epoch_rule(arms, metric)
    return figure(metric).label + (f", {EPOCH_RULES[rule]}" if rule else "")
