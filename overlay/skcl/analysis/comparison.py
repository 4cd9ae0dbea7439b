"""One arm against another, paired by seed, with everything that weakens the claim."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from skcl.analysis.paper import EXECUTION, PAPER_CREDIT
from skcl.analysis.results import HELD_OUT_METRICS, METRICS, PAPER, Arm, Problem
from skcl.analysis.stats import ALPHA, Estimate, estimate
from skcl.errors import UserError, listing

# These say how long and on what a method trains. The other settings are the method.
BUDGET_SETTINGS = (
    "batch_size", "learning_rate", "momentum", "weight_decay", "schedule", "drop_shares", "warmup_epochs",
    "warmup_share", "views", "cutout",
)  # fmt: skip
FOLDER_CAVEAT = "The data folder has the benchmark's class counts, but its training images need not be the benchmark's."


@dataclass(frozen=True)
class Comparison:
    """A minus B. `pairs` holds A's and B's score for each seed that both have."""

    a: Arm
    b: Arm
    metric: str
    pairs: dict[int, tuple[float, float]]
    estimate: Estimate

    @property
    def means(self) -> tuple[float, float]:
        """A's and B's mean over the paired seeds."""
        a, b = (sum(scores) / len(scores) for scores in zip(*self.pairs.values(), strict=True))
        return a, b


def paired(a: Arm, b: Arm, metric: str) -> Comparison | None:
    """None if no seed pairs. An arm whose training saw half B meets any other on half A, whatever the metric."""
    if (a.used_half_b or b.used_half_b) and metric not in HELD_OUT_METRICS:
        metric = "half_a"
    mine, theirs = a.by_seed(metric), b.by_seed(metric)
    pairs = {seed: (score, theirs[seed]) for seed, score in mine.items() if seed in theirs}
    return Comparison(a, b, metric, pairs, estimate([x - y for x, y in pairs.values()])) if pairs else None


def usual_metric(arms: Sequence[Arm]) -> str:
    """The last-10 mean, unless more of these arms have another metric."""
    return max(METRICS, key=lambda metric: sum(bool(arm.values(metric)) for arm in arms))


def compare(a: Arm, b: Arm, metric: str | None = None) -> Comparison:
    """`paired`, for a user who asked for this very comparison and needs to hear why there is none."""
    for arm in (a, b):
        if not arm.runs:
            raise UserError(f"{arm} has no finished run. " + " ".join(_told(p) for _, p in arm.left_out[:5]))
        if arm.used_half_b and metric not in (None, *HELD_OUT_METRICS):
            raise UserError(
                f"{arm} chose its edges from confusions on half B, so it is compared on half A only. "
                "Use --metric half_a."
            )
        if metric and not arm.values(metric):
            known = [name for name in METRICS if arm.values(name)]
            raise UserError(f"{arm} has no figures for {metric}. Give --metric one of: {listing(known)}.")
    if comparison := paired(a, b, metric or usual_metric([a, b])):
        return comparison
    if a.runs.keys() & b.runs.keys():
        raise UserError(f"No seed has the same metric for both {a} and {b}. Fill in the figures, or try --metric.")
    raise UserError(
        f"The seeds are unpaired: {a} has finished {listing(sorted(a.runs))}, and {b} {listing(sorted(b.runs))}. "
        "Train both with the same --seeds. " + " ".join(_told(p) for _, p in (a.left_out + b.left_out)[:5])
    )


def changed_settings(a: Arm, b: Arm) -> dict[str, tuple[Any, Any]]:
    """The settings and the code that differ. A CSV file records none."""
    if not (a.config and b.config):
        return {}
    told_elsewhere = {"engine", "recipe", "variant", "name", "epochs", "data", "subset_seed"}
    if a.context.engine != b.context.engine:
        told_elsewhere.update(EXECUTION)
    if not (a.config.graph and b.config.graph):
        told_elsewhere.add("graph")
    return {key: values for key, values in a.config.differences(b.config).items() if key not in told_elsewhere}


def budget_differences(a: Arm, b: Arm) -> list[str]:
    """How the two differ in what they were given to train with. Empty at equal budget."""
    mine, theirs = a.context, b.context
    found = []
    if a.epochs != b.epochs:
        found.append(f"epochs differ ({a.epochs} and {b.epochs})")
    if mine.recipe and theirs.recipe and mine.recipe != theirs.recipe:
        found.append(f"recipe differs ({mine.recipe} and {theirs.recipe})")
    else:
        changed = changed_settings(a, b)
        found += [f"{key} differs ({x} and {y})" for key, (x, y) in changed.items() if key in BUDGET_SETTINGS]
    if a.config and b.config and mine.data_fingerprint == theirs.data_fingerprint:
        return found
    if mine.dataset and theirs.dataset and mine.dataset != theirs.dataset:
        found.append(f"data differs ({mine.dataset} and {theirs.dataset})")
    elif a.config and b.config:
        seeds = (a.config.data.subset_seed, b.config.data.subset_seed)
        if None not in seeds and seeds[0] != seeds[1]:
            found.append(f"training subset differs (subset seed {seeds[0]} and {seeds[1]})")
        else:
            found.append(f"data differs (other images or another subset, both named {mine.dataset})")
    return found


def caveats(comparison: Comparison, strays: Sequence[Problem] = ()) -> list[str]:
    """Everything that a reader of the difference should know, a sentence each."""
    a, b, metric = comparison.a, comparison.b, comparison.metric
    notes = []
    if budget := budget_differences(a, b):
        notes.append(f"The budgets differ: {'; '.join(budget)}.")
    if a.context.source != b.context.source:
        notes.append(
            f"The sources differ ({a.context.source} and {b.context.source}): settings and images cannot be checked, "
            "and a shared seed need not mean a shared start."
        )
    if a.context.engine and b.context.engine and a.context.engine != b.context.engine:
        notes.append(
            f"The engine differs ({a.context.engine} and {b.context.engine}), so a shared seed is not a shared start."
        )
    for key, (x, y) in changed_settings(a, b).items():
        if key in EXECUTION:
            notes.append(f"The setting {key} differs ({x} and {y}), which adds noise to each pair.")
    for side, arm in (("A", a), ("B", b)):
        if unpaired := sorted(arm.runs.keys() - comparison.pairs.keys()):
            notes.append(f"Unpaired seeds of {side}, {arm}, are left out: {listing(unpaired)}.")
        notes += [_told(problem) for _, problem in arm.left_out]
    notes += [_told(problem) for problem in strays]
    if a.used_half_b or b.used_half_b:
        notes.append("Edges were chosen from confusions on half B, so only half A is compared.")
    if metric == "best":
        notes.append("The best epoch is chosen on the test set, which flatters both sides.")
    if any(arm.config and arm.config.data.is_benchmark_lookalike for arm in (a, b)):
        notes.append(FOLDER_CAVEAT)
    if PAPER in (a.context.source, b.context.source):
        notes.append(PAPER_CREDIT)
    return notes


def verdict(comparison: Comparison) -> str:
    """What the seeds show, in plain words."""
    a, b, result = comparison.a, comparison.b, comparison.estimate
    first, second = (str(a), str(b)) if str(a) != str(b) else ("A", "B")
    if result.mean == 0:
        lead = f"{first} is level with {second}"
    else:
        lead = f"{first} is {abs(result.mean):.2f} points {'above' if result.mean > 0 else 'below'} {second}"
    if result.ci95 is None:
        text = f"No verdict: {lead}, but one seed gives no interval. Train more seeds."
    elif result.p is None:
        text = f"No verdict: {lead} on every seed, so there is no spread by which to judge the noise."
    elif result.p < ALPHA:
        text = f"{'Better' if result.mean > 0 else 'Worse'}: {lead}, which is beyond seed noise."
        if result.n == 2:
            text += " Two seeds can agree by luck, so confirm it with more."
    else:
        low, high = result.ci95
        text = (
            f"Not resolved: {lead}, which is within seed noise. "
            f"The seeds allow anything from a loss of {abs(low):.2f} to a gain of {abs(high):.2f}."
        )
    if budget_differences(a, b):
        text += " The budgets differ, so this does not test the method alone."
    return text


def _told(problem: Problem) -> str:
    return f"Left out as {problem.state}: {problem.where}. {problem.detail}"
