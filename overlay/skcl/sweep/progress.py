"""A study's progress, as a line for each event."""

from skcl.output.text import printable
from skcl.scoring.figures import DEFAULT_FIGURE, FIGURES
from skcl.scoring.summary import summarise
from skcl.sweep.attempt import Outcome
from skcl.sweep.job import Job, epochs_done
from skcl.sweep.plan import Plan
from skcl.sweep.scheduler import Watcher


class EventLines(Watcher):
    """It suits a log file, a script and a notebook."""

    def note(self, text: str) -> None:
        print("\n".join(map(printable, text.split("\n"))), flush=True)

    def began(self, plan: Plan) -> None:
        self.note(plan.study.name + (f": {plan.study.description}" if plan.study.description else ""))
        for note in plan.notes:
            self.note(note)
        if paused := [job.last for job in plan.jobs if job.paused]:
            self.note(f"Runs pause after epoch {paused[0]}, and count as done there. Without --stop-after they go on.")

    def started(self, job: Job, where: str) -> None:
        done = epochs_done(job)
        self.note(f"started  {job.label} {where}" + (f", resuming after epoch {done}" if done else ""))

    def held(self, job: Job) -> None:
        self.note(f"waiting  {job.label}: another process holds it and is training it")

    def ended(self, job: Job, outcome: Outcome) -> None:
        config = job.order.config
        if outcome.kind != "done":
            self.note(f"{'failed' if outcome.kind == 'failed' else 'waiting':<9}{job.label}: {outcome.message}")
        elif config.is_trial:
            self.note(f"done     {job.label}")
        else:
            figures = summarise(job.folder.metrics(), config.keeps, config.extra_epochs).scores
            self.note(f"done     {job.label}: {FIGURES[DEFAULT_FIGURE].label} {figures[DEFAULT_FIGURE]:.2f}")
