"""The report that ends a study."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from skcl.files import write_atomically
from skcl.paper.report import write_report
from skcl.plan.run_folders import is_complete
from skcl.sweep.job import NOTE_FORMAT, epochs_done
from skcl.sweep.plan import Plan


def report_study(plan: Plan, say: Callable[[str], None]) -> Path | None:
    """On the study's runs alone, whatever else is in the same folder. None if no run has an epoch.

    `say` is given the findings, and then the table of each variant's accuracy.
    """
    if not any(map(epochs_done, plan.jobs)):
        return None
    study, reports = plan.study, plan.out / "reports"
    expected = [job.folder.path for job in plan.jobs]
    found = [path for path in expected if path.is_dir()]
    reports.mkdir(exist_ok=True)
    # Two sweeps of one study end at the same moment.
    with FileLock(reports / ".lock"):
        planned = is_planned(plan, reports / f".{study.name}-seeds.json")
        return write_report(
            found,
            reports / study.name,
            paper=study.paper,
            metric=study.metric,
            planned=planned,
            expected=expected,
            say=say,
        )


def is_planned(plan: Plan, record: Path) -> bool:
    """Whether the plain test holds: the file fixes the seeds, all have ended, and no verdict was seen on others.

    `record` keeps the seeds of each variant's first verdict, since a file can be given more of them afterwards.
    """
    seeds, finished = defaultdict(list), defaultdict(list)
    for job in sorted(plan.jobs, key=lambda job: job.seed):
        variant = job.label.rpartition("/")[0]
        seeds[variant].append(job.seed)
        if is_complete(job.folder, job.order.config.rows) or job.folder.divergence_file.exists():
            finished[variant].append(job.seed)
    first = {variant: own for variant, own in seeds.items() if len(finished[variant]) > 1}
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        first |= json.loads(record.read_bytes())["seeds"]
    write_atomically(record, json.dumps({"format": NOTE_FORMAT, "seeds": first}).encode())
    return plan.study.fixes_seeds and all(own == finished[name] == first.get(name, own) for name, own in seeds.items())
