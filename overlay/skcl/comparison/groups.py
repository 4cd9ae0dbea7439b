"""Arms that meet like for like: each against their baseline, and the cost of choosing among them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from skcl.comparison.budget import budget_differences
from skcl.comparison.difference import Comparison, paired, usual_metric, with_one_epoch_rule
from skcl.comparison.results import Arm, Context, Problem, context_titles, describe_figure
from skcl.comparison.verdict import Outcome, Verdict, judge
from skcl.errors import listing
from skcl.methods.variants import VARIANTS
from skcl.scoring.figures import DEFAULT_FIGURE, figure
from skcl.scoring.seeds import holm

# A recipe's first variant is its baseline.
_BASELINES = {row.recipe: row.name for row in reversed(VARIANTS)}


@dataclass(frozen=True)
class Contrast:
    """A variant against its group's reference. `adjusted_p` is Holm's, over the variants of the group."""

    verdict: Verdict
    adjusted_p: float | None

    @property
    def comparison(self) -> Comparison:
        return self.verdict.comparison

    @property
    def outcome(self) -> Outcome:
        return self.verdict.outcome

    @property
    def only_alone(self) -> bool:
        """Whether the pair alone would get a verdict, which counting every comparison of the group withholds."""
        return self.outcome != replace(self.verdict, family=1).outcome

    @property
    def only_on_these_images(self) -> bool:
        """Whether the seeds resolve a difference that the draw of the test images could explain."""
        if self.outcome not in ("better", "worse") or not (both := self.comparison.with_images):
            return False
        return both.sign != self.comparison.estimate.sign


@dataclass(frozen=True, eq=False)
class Group:
    """The arms of one context and length: the baseline, then the rest from the best `metric` down.

    `asked` is the figure that the user named, if any. `tried` holds every variant that a leader was picked from.
    """

    context: Context
    epochs: int
    title: str
    metric: str
    arms: Sequence[Arm]
    baseline: Arm | None
    asked: str | None
    planned: bool
    tried: Sequence[Arm]

    def judge(self, a: Arm, b: Arm) -> Verdict | None:
        """What `skcl compare` says of the two. None if no seed pairs."""
        found = paired(a, b, self.asked or usual_metric([a, b]))
        return judge(found, self.tried, self.planned) if found else None

    def has_own_figure(self, found: Comparison) -> bool:
        """Whether a pair is compared by another metric or epoch than the group's, and not just by another key."""
        sides = [found.a, found.b]
        return describe_figure(sides, found.metric) != describe_figure(sides, self.metric)

    @cached_property
    def reference(self) -> Arm | None:
        """What the others meet: the baseline, and failing that the leader."""
        return self.baseline or self.leader

    @cached_property
    def contrasts(self) -> list[Contrast]:
        others = [arm for arm in self.finished if arm is not self.reference]
        verdicts = [found for arm in others if self.reference and (found := self.judge(arm, self.reference))]
        return list(
            map(Contrast, _judged_together(verdicts), holm([verdict.comparison.estimate.p for verdict in verdicts]))
        )

    @property
    def finished(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.runs]

    @property
    def leader(self) -> Arm | None:
        """The best arm on validation images where all have them, and otherwise by the group's metric."""
        arms = sorted((arm for arm in self.finished if arm.values(self.metric)), key=str)
        key = "validation" if all(arm.values("validation") for arm in arms) else self.metric
        return max(arms, key=lambda arm: (not arm.used_half_b, merit(arm, key)), default=None)

    @property
    def size(self) -> int:
        return sum(len(arm.runs) for arm in self.arms)

    @cached_property
    def with_other_budgets(self) -> list[Arm]:
        """The variants whose budget is known not to be the reference's."""
        return [arm for arm in self.finished if self.reference and budget_differences(arm, self.reference)]

    def variant(self, name: str) -> Arm | None:
        """The unchanged variant of that name; of several, the one with the most seeds."""
        named = (arm for arm in self.finished if arm.name == arm.variant == name)
        return max(named, key=lambda arm: len(arm.runs), default=None)


@dataclass(frozen=True)
class VariantChoice:
    """The variant that leads on the split that decides, and its gain over the baseline there and on held-out images.

    That split is validation, and the test set is held out. Without validation they are half B and half A.
    """

    candidates: int
    deciding: Comparison
    held_out: Comparison
    by_best: Comparison | None

    @property
    def on_validation(self) -> bool:
        return self.deciding.figure.split == "validation"


def _judged_together(verdicts: Sequence[Verdict]) -> list[Verdict]:
    """Holm's steps: the smallest of m p-values meets an m-th of the level, and each verdict eases that for the next."""
    tested = [(verdict.comparison.estimate.p, row) for row, verdict in enumerate(verdicts) if verdict.outcome != "none"]
    judged, family = list(verdicts), len(tested)
    for _, row in sorted(tested):
        judged[row] = replace(verdicts[row], family=family)
        family -= judged[row].outcome != "unresolved"
    return judged


def merit(arm: Arm, metric: str) -> float:
    """The arm's mean figure, with the sign that makes more better."""
    return figure(metric).sign * fmean(values) if (values := arm.values(metric)) else -math.inf


def make_groups(
    arms: Sequence[Arm],
    metric: str | None,
    baseline: str | None = None,
    planned: bool = False,
    beside: Sequence[Arm] = (),
) -> list[Group]:
    """The groups of one source, the largest first. `baseline` replaces the recipe's wherever a group has it.

    `beside` are variants that were tried too, and are in no group.
    """
    usual, tried = metric or usual_metric(arms), [*beside, *arms]
    members = defaultdict(list)
    for arm in arms:
        members[arm.context, arm.epochs].append(arm)
    titles = context_titles(arm.context for arm in arms)
    groups = []
    for (context, epochs), found in members.items():
        reference = _baseline([arm for arm in found if arm.runs], context.recipe, baseline)
        others, key = [arm for arm in found if arm is not reference], with_one_epoch_rule(found, usual)
        others.sort(key=lambda arm: (-merit(arm, key), arm.label))
        title = titles[context] + f", {epochs} epoch{'s' * (epochs != 1)}" * bool(epochs)
        ordered = [reference, *others] if reference else others
        groups.append(Group(context, epochs, title, key, ordered, reference, metric, planned, tried))
    return sorted(groups, key=lambda group: (-group.size, group.title))


def _baseline(arms: Sequence[Arm], recipe: str, asked: str | None) -> Arm | None:
    named = [arm for arm in arms if asked and asked.casefold() in (arm.name.casefold(), arm.label.casefold())]
    # The paper's recipes have one baseline each. The others take any method, and their own may not have been run.
    others = [] if recipe in ("official", "own") else ["baseline", "bcl", "concutmix", "ce"]
    for variant in [_BASELINES.get(recipe), *others]:
        named = named or [arm for arm in arms if arm.variant.casefold() == variant]
    # The least changed one: `bcl` before `bcl+cutout=0`.
    return min(named, key=lambda arm: (len(arm.config.changes) if arm.config else 0, -len(arm.runs)), default=None)


def missing_seeds(group: Group) -> list[Problem]:
    """The seeds that an arm lacks and another of its group has."""
    started = {arm: arm.runs.keys() | {seed for seed, _ in arm.left_out} for arm in group.arms}
    every = set().union(*started.values())
    return [
        Problem("missing", f"{arm.label} on {group.title}", f"Other variants have these seeds: {listing(lacking)}.")
        for arm, seeds in started.items()
        if (lacking := sorted(every - seeds))
    ]


def choose_variant(group: Group) -> VariantChoice | None:
    """None unless two or more variants meet the baseline on both splits."""
    if group.baseline is None or group.baseline.used_half_b:
        return None
    # Training that saw half B would win there for the wrong reason.
    arms = [c.comparison.a for c in group.contrasts if not c.comparison.a.used_half_b]
    keys = "half_b", "half_a"
    if all(arm.values("validation") for arm in (*arms, group.baseline)):
        keys = "validation", DEFAULT_FIGURE if figure(group.metric).is_for_choosing else group.metric
    # By name, so that a tie is not broken by the test scores, which order the contrasts.
    arms.sort(key=str)
    both = [[paired(arm, group.baseline, key) for key in keys] for arm in arms]
    candidates = [(deciding, held_out) for deciding, held_out in both if deciding and held_out]
    if len(candidates) < 2:
        return None
    deciding, held_out = max(candidates, key=lambda pair: pair[0].gain)
    bests = [c for arm in arms if arm.selects_on_test and (c := paired(arm, group.baseline, "best"))]
    return VariantChoice(len(candidates), deciding, held_out, max(bests, key=lambda c: c.gain, default=None))
