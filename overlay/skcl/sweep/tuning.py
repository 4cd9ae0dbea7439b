"""Equal tuning: as many trials for each method, a choice on validation images, and the winners' runs.

A trial is given no test image (`DataSpec.for_trials`), so no choice can depend on one.
"""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from statistics import fmean

from skcl.errors import RunFailed, UserError, listing, unknown
from skcl.plan.experiment import Experiment
from skcl.plan.request import Request
from skcl.plan.run_folders import is_complete
from skcl.plan.selection import Selection, select
from skcl.runs.folder import find_runs
from skcl.runs.trials import Trial, Trials, load_trials
from skcl.scoring.metrics import METRICS
from skcl.scoring.summary import summarise
from skcl.settings import ABOUT, settings_of_kind
from skcl.sweep.job import Job
from skcl.sweep.overrides import Overrides
from skcl.sweep.plan import Entry, Plan, Planner, naming_its_runs
from skcl.sweep.search import Point, Space, points, size, space_of
from skcl.sweep.study import RunsBlock, Study

DEFAULT_METRIC = "balanced"
_FIRST_TRIAL_SEED = 1000


@dataclass(frozen=True, eq=False)
class Search:
    """One method on one data set. `request` has none of the tuned options, and `selection` is its checked form."""

    block: RunsBlock
    request: Request
    selection: Selection
    space: Space

    @property
    def method(self) -> str:
        return self.selection.variant.name.rpartition(":")[2]

    @property
    def name(self) -> str:
        return self.request.name or self.method

    def trial(self, point: Point, seeds: Sequence[int]) -> Entry:
        """Its name is a digest of all that it changes, so that another study finds the same trial done."""
        request, changes = self.request, sorted((self.selection.asked | point).items())
        code = self.selection.variant.name, self.selection.method.fingerprint
        digest = hashlib.sha256(repr((code, request.graph, changes)).encode()).hexdigest()
        data, name = replace(request.data, for_trials=True), f"{self.method}-{digest[:8]}"
        return Entry(replace(request, data=data, name=name, changes={**request.changes, **point}), seeds)

    def winner(self, point: Point, trials: int) -> Entry:
        """On all training images. It has one name on every data set, whichever values won there."""
        request = self.request
        data = replace(request.data, val_share=0.0) if request.data.val_share else request.data
        request = replace(request, data=data, name=f"{self.name}-tuned", changes={**request.changes, **point})
        return Entry(replace(request, trials=trials, tuned=tuple(point)), self.block.seeds)


class Tuner:
    """A checked tuning study. `trials` is its first plan, and `choose` and `winners` lead to the second."""

    def __init__(self, study: Study, overrides: Overrides, out: Path, preview: bool = False) -> None:
        self.planner, self.preview = (planner := Planner(study, out, overrides)), preview
        with planner.naming_keys():
            self.metric, self.seeds = _metric(planner.study), _trial_seeds(planner.study)
            self.searches = _searches(planner.study, out)
            self.count = _trial_count(planner.study, self.searches)
            planner.limit(len(self.searches) * self.count * len(self.seeds))
            self.points = {search: points(search.space, self.count) for search in self.searches}
        # Any point stands in for the winner, to find what would keep that from being trained.
        stand_ins = planner.check([search.winner(self.points[search][0], self.count) for search in self.searches])
        self.stand_ins = {search: one for search, (_, one) in zip(self.searches, stand_ins, strict=True)}
        self._check_winners()
        checked = planner.check([one.trial(point, self.seeds) for one in self.searches for point in self.points[one]])
        experiments = (experiment for _, experiment in checked)
        self.experiments = {search: [next(experiments) for _ in range(self.count)] for search in self.searches}
        for search in self.searches:
            self._refuse_another_tuning(search)
        with naming_its_runs():
            plan = planner.plan(checked, preview=preview)
        said = f"Each method has {self.count} trials. They see no test image, and are scored on validation images."
        self.trials = replace(plan, notes=(said, *_unshared(self.searches), *plan.notes))
        self._jobs = {job.folder: job for job in plan.jobs}

    def folder(self, search: Search) -> Path:
        """The one that holds its winner's seeds."""
        return self.stand_ins[search].folder(0).path.parent

    def can_choose(self) -> bool:
        return all(has_diverged(job) or is_complete(job.folder, job.last) for job in self.trials.jobs)

    def choose(self, search: Search) -> Trials:
        """Once every trial has ended. Of several that score best, the first wins."""
        trials = [
            Trial(values=point, score=self._score(search, experiment), folder=self._label(experiment))
            for point, experiment in zip(self.points[search], self.experiments[search], strict=True)
        ]
        sign = 1 if METRICS[self.metric].higher_is_better else -1
        merits = {index: sign * trial.score for index, trial in enumerate(trials) if trial.score is not None}
        if not merits:
            raise RunFailed(f"Every trial of {search.name} diverged, so none can win. Try lower learning rates.")
        return Trials(
            metric=self.metric,
            seeds=list(self.seeds),
            validation_images=len(self.experiments[search][0].dataset.test),
            logarithmic=[key for key, bounds in search.block.range.items() if bounds.log and key in search.space],
            chosen=max(merits, key=lambda index: merits[index]),
            trials=trials,
        )

    def winners(self, choices: dict[Search, Trials]) -> Plan:
        entries = [search.winner(self.points[search][found.chosen], self.count) for search, found in choices.items()]
        plan = self.planner.plan(self.planner.check(entries), preview=self.preview)
        return replace(plan, notes=("The winners train on all training images, with fresh seeds.", *plan.notes))

    def _score(self, search: Search, experiment: Experiment) -> float | None:
        """Under the epoch rule by which the winner will be reported."""
        jobs, keeps, scores = (
            [self._jobs[experiment.folder(seed)] for seed in self.seeds],
            self.stand_ins[search].keeps,
            [],
        )
        if any(map(has_diverged, jobs)):
            return None
        for job in jobs:
            # What a trial logs as its test scores is of the validation images.
            history = [row | {"validation": row["balanced"]} for row in job.folder.metrics()]
            if (score := summarise(history, keeps, job.order.config.extra_epochs).scores[self.metric]) is None:
                raise UserError(f"The validation images give no {self.metric} for {job.label}. Choose another metric.")
            scores.append(score)
        return fmean(scores)

    def _label(self, experiment: Experiment) -> str:
        return experiment.folder(0).path.parent.relative_to(self.planner.out).as_posix()

    def _check_winners(self) -> None:
        folders: dict[Path, Search] = {}
        for search, experiment in self.stand_ins.items():
            for seed in search.block.seeds:
                experiment.config(seed)
            if folders.setdefault(self.folder(search), search) is not search:
                raise UserError(
                    f"{self.planner.study.name} tunes {search.name} twice on {experiment.dataset.name}. "
                    'Put one in a [[runs]] block with a name = "..." of its own.'
                )

    def _refuse_another_tuning(self, search: Search) -> None:
        """Before any trial is spent on a winner that would have no place."""
        if not (find_runs(folder := self.folder(search)) and (stored := load_trials(folder))):
            return
        mine = self.metric, list(self.seeds), [self._label(one) for one in self.experiments[search]]
        if (stored.metric, stored.seeds, [trial.folder for trial in stored.trials]) != mine:
            raise UserError(
                f"{folder} holds the winner of other trials, or of another metric. "
                'Choose another --out, or give this method a name = "..." in its [[runs]] block.'
            )


def has_diverged(job: Job) -> bool:
    """Such a trial counts as one that lost, and is not tried again."""
    return any(folder.divergence_file.exists() for folder in (job.folder, job.needs) if folder)


def _unshared(searches: Sequence[Search]) -> list[str]:
    """A warning for each setting of the budget that some methods may choose and others may not."""
    stepping = [search for search in searches if not search.selection.method.kind.stepless]
    return [
        f"Warning: {key} is not tuned for {listing(without)}, so the report will say that the budgets differ. "
        "Tune it at the top of the file, for all."
        for key in sorted(settings_of_kind("budget") & {key for search in stepping for key in search.space})
        if (without := dict.fromkeys(search.name for search in stepping if key not in search.space))
    ]


def _metric(study: Study) -> str:
    known = [name for name, metric in METRICS.items() if not metric.half]
    if (name := (study.metric or DEFAULT_METRIC).lower()) not in known:
        raise unknown("metric", name, known)
    return name


def _trial_seeds(study: Study) -> tuple[int, ...]:
    reported = {seed for block in study.blocks for seed in block.seeds}
    if both := sorted(reported.intersection(study.trial_seeds)):
        raise UserError(f"A winner needs fresh seeds, and trial_seeds has {listing(both)} too. Give it others.")
    return tuple(sorted(set(study.trial_seeds))) or (next(n for n in count(_FIRST_TRIAL_SEED) if n not in reported),)


def _searches(study: Study, out: Path) -> list[Search]:
    searches = []
    for block in study.blocks:
        for request in block.requests(out):
            # The plan refuses a key of [set] that no variant reads.
            selection = select(request, tolerated=frozenset(request.changes))
            searches.append(Search(block, request, selection, space_of(block, selection)))
    tuned = {key for search in searches for key in search.space}
    known = dict.fromkeys(
        [*(key for one in searches for key in one.selection.method.kind.Options.model_fields), *ABOUT]
    )
    for key in (key for block in study.blocks for key in (*block.grid, *block.range) if key not in tuned):
        if key not in known:
            raise unknown("setting", key, known)
        raise UserError(f"Tuning {key} would change none of the variants that are given it. Remove it.")
    return searches


def _trial_count(study: Study, searches: Sequence[Search]) -> int:
    """The study's, or else the size that all of its grids have."""
    sizes = {search: size(search.space) for search in searches}
    for search in (search for search in searches if sizes[search] < 2):
        kind = search.selection.method.kind
        examples = [*["learning_rate", "weight_decay"] * (not kind.stepless), *kind.Options.model_fields]
        raise UserError(
            f"{search.name} has nothing to tune, and an untuned baseline is no fair one. "
            f"Give it a [grid] or a [range] of what it reads, such as: {listing(examples, 5)}."
        )
    smallest = min(searches, key=lambda search: sizes[search])
    if study.trials is None:
        if math.inf in sizes.values():
            raise UserError("A range needs the number of trials that each method gets. Add a line such as trials = 8.")
        if len(set(sizes.values())) > 1:
            each = listing(dict.fromkeys(f"{number} for {search.name}" for search, number in sizes.items()))
            raise UserError(f"The grids differ in size ({each}). Add trials = {sizes[smallest]}, or make them alike.")
        return int(sizes[smallest])
    if sizes[smallest] < study.trials:
        raise UserError(
            f"Each method gets {study.trials} trials, and {smallest.name} has only {sizes[smallest]} points to try. "
            "Give it more values, or lower trials."
        )
    return study.trials
