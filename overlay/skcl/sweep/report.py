"""The report that ends a sweep."""

from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from skcl.paper.report import write_report
from skcl.sweep.job import epochs_done
from skcl.sweep.plan import Plan


def report_study(plan: Plan, say: Callable[[str], None]) -> Path | None:
    """On the study's runs alone, whatever else is in the same folder. None if no run has an epoch.

    `say` is given the findings, and then the table of each variant's accuracy.
    """
    if not any(map(epochs_done, plan.jobs)):
        return None
    expected = [job.folder.path for job in plan.jobs]
    found = [path for path in expected if path.is_dir()]
    reports = plan.out / "reports"
    reports.mkdir(exist_ok=True)
    # Two sweeps of one study end at the same moment.
    with FileLock(reports / ".lock"):
        return write_report(found, reports / plan.study.name, paper=plan.study.paper, expected=expected, say=say)
