"""Arms that meet like for like: each against their baseline, and the cost of choosing among them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from skcl.comparison.budget import budget_differences
from skcl.comparison.difference import Comparison, paired, with_one_epoch_rule
from skcl.comparison.results import PAPER, Arm, Context, Problem, context_titles
from skcl.comparison.selection import is_chosen_on_these_images
from skcl.errors import listing
from skcl.methods.variants import VARIANTS
from skcl.scoring.figures import DEFAULT_FIGURE, figure
from skcl.scoring.seeds import ALPHA, holm, level

# A recipe's first variant is its baseline.
_BASELINES = {row.recipe: row.name for row in reversed(VARIANTS)}


@dataclass(frozen=True)
class Contrast:
    """A variant against the baseline. `adjusted_p` is Holm's, over the variants of its group.

    `adjusted_p_with_images` is the same for the test over seeds and test images, where there is one.
    `planned` says that the number of seeds was fixed beforehand, and `chosen_here` that the images of this figure are
    the ones on which the leading side was picked from several variants.
    """

    comparison: Comparison
    adjusted_p: float | None
    adjusted_p_with_images: float | None
    planned: bool
    chosen_here: bool

    @property
    def resolved(self) -> bool:
        if self.adjusted_p is None or self.chosen_here or self.comparison.other_images:
            return False
        return self.adjusted_p < level(self.comparison.estimate.n, self.planned)

    @property
    def only_on_these_images(self) -> bool:
        """Whether the seeds resolve a difference that the draw of the test images could explain."""
        both, p = self.comparison.with_images, self.adjusted_p_with_images
        if not (self.resolved and both and p is not None):
            return False
        return p >= ALPHA or both.sign != self.comparison.estimate.sign

    @property
    def verdict(self) -> str:
        result = self.comparison.estimate
        if self.comparison.other_images:
            return "other test images"
        if result.p is None or self.adjusted_p is None:
            return "one seed" if result.n == 1 else "no spread"
        if self.chosen_here:
            return "chosen on these images"
        if self.resolved:
            return "better" if self.comparison.gain > 0 else "worse"
        if self.adjusted_p < ALPHA:
            return "needs more seeds"
        return "within noise after Holm" if result.p < ALPHA else "within noise"


@dataclass(frozen=True, eq=False)
class Group:
    """The arms of one context and length: the baseline, then the rest from the best `metric` down."""

    context: Context
    epochs: int
    title: str
    metric: str
    arms: Sequence[Arm]
    baseline: Arm | None
    contrasts: Sequence[Contrast]

    @property
    def finished(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.runs]

    @property
    def leader(self) -> Arm | None:
        """The best arm on validation images where all have them, and otherwise by the group's metric."""
        arms = [arm for arm in self.finished if arm.values(self.metric)]
        key = "validation" if all(arm.values("validation") for arm in arms) else self.metric
        return max(arms, key=lambda arm: (not arm.used_half_b, merit(arm, key)), default=None)

    @property
    def size(self) -> int:
        return sum(len(arm.runs) for arm in self.arms)

    @property
    def unequal_budgets(self) -> str:
        """A sentence on the variants whose budget is not the baseline's. Empty if there are none."""
        pairs = [(contrast.comparison.a, contrast.comparison.b) for contrast in self.contrasts]
        found = [f"for {a.label}, {differences[0]}" for a, b in pairs if (differences := budget_differences(a, b))]
        return f"Not every budget is the baseline's: {listing(found, 4)}." if found else ""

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


def merit(arm: Arm, metric: str) -> float:
    """The arm's mean figure, with the sign that makes more better."""
    return figure(metric).sign * fmean(values) if (values := arm.values(metric)) else -math.inf


def make_groups(arms: Sequence[Arm], metric: str, baseline: str | None = None, planned: bool = False) -> list[Group]:
    """The groups of one source, the largest first. `baseline` replaces the recipe's wherever a group has it."""
    members = defaultdict(list)
    for arm in arms:
        members[arm.context, arm.epochs].append(arm)
    titles = context_titles(arm.context for arm in arms)
    groups = []
    for (context, epochs), found in members.items():
        reference = _baseline([arm for arm in found if arm.runs], context.recipe, baseline)
        others, key = [arm for arm in found if arm is not reference], with_one_epoch_rule(found, metric)
        others.sort(key=lambda arm: (-merit(arm, key), arm.label))
        comparisons = [c for arm in others if reference and (c := paired(arm, reference, key))]
        with_images = holm([c.with_images.p if c.with_images else None for c in comparisons])
        fixed = planned or context.source == PAPER
        contrasts = [
            Contrast(c, p, p_with_images, fixed, is_chosen_on_these_images(c, arms))
            for c, p, p_with_images in zip(
                comparisons, holm([c.estimate.p for c in comparisons]), with_images, strict=True
            )
        ]
        title = titles[context] + f", {epochs} epoch{'s' * (epochs != 1)}" * bool(epochs)
        ordered = [reference, *others] if reference else others
        groups.append(Group(context, epochs, title, key, ordered, reference, contrasts))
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
    both = [[paired(arm, group.baseline, key) for key in keys] for arm in arms]
    candidates = [(deciding, held_out) for deciding, held_out in both if deciding and held_out]
    if len(candidates) < 2:
        return None
    deciding, held_out = max(candidates, key=lambda pair: pair[0].gain)
    bests = [c for arm in arms if arm.selects_on_test and (c := paired(arm, group.baseline, "best"))]
    return VariantChoice(len(candidates), deciding, held_out, max(bests, key=lambda c: c.gain, default=None))
