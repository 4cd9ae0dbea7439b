"""`skcl.tune`: every method tuned alike on validation images, and only the winners tested."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from skcl.api.messages import naming_arguments
from skcl.api.runs import Run, Runs
from skcl.api.sweep import Machines, StudySource, end_with_report, refuse_failures
from skcl.api.train import Location
from skcl.errors import UserError
from skcl.output.printed import Printed
from skcl.output.table import Table
from skcl.report.tuning_plot import choice_table
from skcl.runs.trials import Trials
from skcl.sweep.overrides import Overrides
from skcl.sweep.plan import Plan
from skcl.sweep.progress import EventLines
from skcl.sweep.scheduler import Watcher, run_plan
from skcl.sweep.study import find_study
from skcl.sweep.study_file import READING, checked_keys
from skcl.sweep.tuning import Tuner, has_diverged


@dataclass(frozen=True, repr=False)
class Tuning(Printed):
    """Each method's `trials`, and the `runs` of its winner. `report` is the page on those runs.

    Both go by the method's name. A method that was tuned on several data sets goes by its winners' folders.
    """

    trials: Mapping[str, Trials]
    runs: Mapping[str, Runs]
    report: Path

    @property
    def chosen(self) -> dict[str, dict[str, Any]]:
        """The values that won."""
        return {name: trials.winner.values for name, trials in self.trials.items()}

    def to_dict(self) -> dict[str, Any]:
        methods = {
            name: trials.model_dump(mode="json", exclude={"format"}) | {"runs": self.runs[name].to_dict()["runs"]}
            for name, trials in self.trials.items()
        }
        return {"format": 1, "methods": methods, "report": str(self.report)}

    def blocks(self) -> list[str | Table]:
        return [choice_table("tuning", self.trials), "", f"The winners' test scores are in {self.report}"]


@naming_arguments
def tune(
    study: StudySource,
    *,
    out: Location = "runs",
    data: Location | Iterable[Location] = (),
    seeds: int | Iterable[int] | None = None,
    epochs: int | None = None,
    recipe: str | None = None,
    backbone: Location | None = None,
    graph: Location | None = None,
    engine: str | None = None,
    set: Mapping[str, Any] | None = None,
    device: str | Sequence[str] = (),
    runs_per_device: int | None = None,
    executor: Literal["local", "slurm"] = "local",
    slurm: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Any,
) -> Tuning:
    """Give each method the same number of trials, choose on validation images, and test the winners on fresh seeds.

    Calling it again resumes. Runs train in processes of their own, so data are a folder or a built-in name, and a
    method of your own is FILE.py:CLASS.

    Args:
        study: A TOML file, or a dict with such a file's keys.
        slurm: The command's options for Slurm, such as `{"partition": "gpu", "sbatch": {"mem": "16G"}}`.
        progress: Whether to print a line as each run starts and ends, and then the findings.
        options: Data options such as `imbalance=100`. Any other name is taken as one of `set`.

    The other arguments are the options of `skcl tune`. Each replaces what the study says.
    """
    given = {"data": data or None, "seeds": seeds, "epochs": epochs, "recipe": recipe, "backbone": backbone}
    given |= {"graph": graph, "engine": engine}
    given |= {key: options.pop(key) for key in (*READING, "imbalance") if key in options}
    keys = checked_keys({key: value for key, value in given.items() if value is not None})
    if len(keys.imbalance) > 1 or len(keys.epochs) > 1:
        raise UserError("imbalance and epochs take one number each. The study itself may have a list of them.")
    overrides = Overrides(
        data=keys.data,
        seeds=keys.seeds,
        imbalance=keys.imbalance[0] if keys.imbalance else None,
        engine=engine,
        graph=keys.graph or None,
        changes={**(set or {}), **options},
        epochs=keys.epochs[0] if keys.epochs else None,
        recipe=recipe,
        backbone=keys.backbone or None,
        reading={key: value for key, value in keys.given().items() if key in READING},
    )
    devices = [str(one) for one in (device if isinstance(device, list | tuple) else [device])]
    machines = Machines(executor, devices, runs_per_device, slurm or {})
    return tune_study(study, overrides, Path(out), machines, EventLines() if progress else Watcher())


def tune_study(study: StudySource, overrides: Overrides, out: Path, machines: Machines, watcher: Watcher) -> Tuning:
    chosen, executor = find_study(study), machines.open(out := out.expanduser())
    tuner = Tuner(chosen, overrides, out)
    trials = replace(tuner.trials, jobs=tuple(job for job in tuner.trials.jobs if not has_diverged(job)))
    failures = run_plan(trials, executor, watcher)
    # A choice among the rest would be made from fewer trials than another method has.
    lost = [failures[job.folder] for job in trials.jobs if job.folder in failures and not has_diverged(job)]
    refuse_failures(trials, lost, ", so nothing is chosen yet")

    choices = {search: tuner.choose(search) for search in tuner.searches}
    winners = tuner.winners(choices)
    for search, found in choices.items():
        found.save(tuner.folder(search))
    failures = run_plan(winners, executor, watcher)
    # A run whose confusions a winner needs is no winner itself.
    tuned = tuple(job for job in winners.jobs if job.order.config.trials)
    page = end_with_report(replace(winners, jobs=tuned), failures, watcher)
    assert page

    uses = Counter(search.name for search in choices)
    names = {one: one.name if uses[one.name] == 1 else tuner.folder(one).relative_to(out).as_posix() for one in choices}
    runs = {
        name: Runs(Run(job.folder.path) for job in tuned if job.folder.path.parent == tuner.folder(search))
        for search, name in names.items()
    }
    return Tuning({names[search]: found for search, found in choices.items()}, runs, page)


def preview_tuning(study: StudySource, overrides: Overrides, out: Path) -> list[Plan]:
    """The trials, and once those have ended, the winners' runs. Nothing is trained or written."""
    tuner = Tuner(find_study(study), overrides, out.expanduser(), preview=True)
    if tuner.can_choose():
        return [tuner.trials, tuner.winners({search: tuner.choose(search) for search in tuner.searches})]
    runs = sum(len({*search.block.seeds}) for search in tuner.searches)
    return [replace(tuner.trials, notes=(*tuner.trials.notes, f"After these trials, the winners take {runs:,} runs."))]
