"""Running a study: what `skcl sweep` and `skcl probe` call."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from skcl.errors import RunFailed, UserError, unknown
from skcl.graph.embedding import MINILM
from skcl.paper.probe.answers import ProbeAnswers
from skcl.plan.request import Request
from skcl.runs.folder import RunFolder
from skcl.sweep.local import LocalExecutor, choose_devices
from skcl.sweep.overrides import Overrides
from skcl.sweep.plan import Plan, plan_study
from skcl.sweep.probe import check_probe, graph_from_descriptions, plan_probe, report_probe
from skcl.sweep.report import report_study
from skcl.sweep.scheduler import Executor, Watcher, run_plan
from skcl.sweep.study import find_study

StudySource = str | os.PathLike[str] | Mapping[str, Any]
_SLURM_OPTIONS = ("partition", "account", "time", "gpus", "processes", "cpus", "sbatch")


@dataclass(frozen=True)
class Machines:
    """Where a study's runs train. `slurm` holds the options that were given for it, by their names in the command."""

    executor: Literal["local", "slurm"] = "local"
    devices: Sequence[str] = ()
    runs_per_device: int | None = None
    slurm: Mapping[str, Any] = field(default_factory=dict)

    def open(self, out: Path) -> Executor:
        if strange := [key for key in self.slurm if key not in _SLURM_OPTIONS]:
            raise unknown("option of Slurm", strange[0], _SLURM_OPTIONS)
        if self.executor == "slurm":
            return self._slurm(out)
        if self.executor != "local":
            raise unknown("executor", str(self.executor), ("local", "slurm"))
        for given in self.slurm:
            raise UserError(
                f"--{given} is for Slurm. Add --executor slurm, or choose this machine's GPUs with --device."
            )
        return LocalExecutor(choose_devices(self.devices), self.runs_per_device)

    def _slurm(self, out: Path) -> Executor:
        from skcl.sweep.slurm import Resources, SlurmExecutor

        if self.runs_per_device not in (None, 1) or tuple(self.devices) not in ((), ("cpu",), ("cuda",)):
            raise UserError("Slurm chooses each run's GPU. Drop --device and --runs-per-device, and use --gpus.")
        options: dict[str, Any] = {
            key: str(value) if key in ("time", "gpus") else value for key, value in self.slurm.items()
        }
        others = {key.replace("_", "-"): value for key, value in options.pop("sbatch", {}).items()}
        if "cpu" in self.devices:
            options["gpus"] = "0"
        return SlurmExecutor(Resources(**options, others=others), out)


def preview_study(study: StudySource, overrides: Overrides, out: Path, stop_after: int | None = None) -> Plan:
    """The study's runs. Nothing is trained or written."""
    return plan_study(find_study(study), overrides, out.expanduser(), stop_after, preview=True)


def sweep(
    study: StudySource,
    overrides: Overrides,
    out: Path,
    machines: Machines,
    watcher: Watcher,
    stop_after: int | None = None,
) -> Path | None:
    """Train what is missing of the study, and give its report's page."""
    chosen, executor = find_study(study), machines.open(out := out.expanduser())
    plan = plan_study(chosen, overrides, out, stop_after)
    return end_with_report(plan, run_plan(plan, executor, watcher), watcher)


def end_with_report(plan: Plan, failures: Mapping[RunFolder, str], watcher: Watcher) -> Path | None:
    """The runs that failed are raised afterwards, and a report that cannot be written does not hide them."""
    page = None
    try:
        if page := report_study(plan, watcher.note):
            watcher.note(f"Wrote {page}")
    except (UserError, OSError) as error:
        if not failures:
            raise
        watcher.note(f"No report: {error}")
    refuse_failures(plan, failures.values())
    return page


def refuse_failures(plan: Plan, causes: Iterable[str], consequence: str = "") -> None:
    if causes := list(causes):
        raise RunFailed(
            f"{len(causes)} of {len(plan.jobs)} runs failed{consequence}. The same command retries them. "
            f"The first: {causes[0]}"
        )


def probe(
    request: Request,
    seeds: Sequence[int],
    machines: Machines,
    watcher: Watcher,
    descriptions: Path | None = None,
    encoder: str | None = None,
) -> tuple[ProbeAnswers, Path]:
    """The probe's answers and its page. Either `request` has a graph, or `encoder` makes one of the `descriptions`."""
    if (request.graph is None) == (descriptions is None):
        raise UserError("Give one of the two: --descriptions FILE, or --graph FILE from `skcl graph`.")
    if encoder and request.graph:
        raise UserError("--encoder is for --descriptions, and a --graph is already encoded. Leave it out.")
    check_probe(request, seeds)
    executor = machines.open(request.out)
    if descriptions:
        graph = graph_from_descriptions(descriptions.expanduser(), encoder or MINILM, request.out)
        request = replace(request, graph=graph)
    plan = plan_probe(request, seeds)
    refuse_failures(plan, run_plan(plan, executor, watcher).values(), ", so there is no answer")
    return report_probe(plan)
