"""Arms that meet like for like: each against their baseline, and the cost of choosing among them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from skcl.comparison.budget import budget_differences
from skcl.comparison.difference import Comparison, paired
from skcl.comparison.results import Arm, Context, Problem, context_titles
from skcl.errors import listing
from skcl.methods.variants import VARIANTS
from skcl.scoring.seeds import ALPHA, holm

# A recipe's first variant is its baseline.
_BASELINES = {row.recipe: row.name for row in reversed(VARIANTS)}


@dataclass(frozen=True)
class Contrast:
    """A variant against the baseline. `adjusted_p` is Holm's, over the variants of its group.

    `adjusted_p_with_images` is the same for the test over seeds and test images, where there is one.
    """

    comparison: Comparison
    adjusted_p: float | None
    adjusted_p_with_images: float | None

    @property
    def resolved(self) -> bool:
        return self.adjusted_p is not None and self.adjusted_p < ALPHA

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
        if result.p is None:
            return "one seed" if result.n == 1 else "no spread"
        if self.resolved:
            return "better" if result.mean > 0 else "worse"
        return "within noise after Holm" if result.p < ALPHA else "within noise"


@dataclass(frozen=True, eq=False)
class Group:
    """The arms of one context and length: the baseline, then the rest from the highest `metric` down."""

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
class Choice:
    """The variant that leads on half B, and its gain over the baseline there and on the held-out half A."""

    candidates: int
    on_b: Comparison
    on_a: Comparison
    by_best: Comparison | None


def make_groups(arms: Sequence[Arm], metric: str, baseline: str | None = None) -> list[Group]:
    """The groups of one source, the largest first. `baseline` replaces the recipe's wherever a group has it."""
    members = defaultdict(list)
    for arm in arms:
        members[arm.context, arm.epochs].append(arm)
    titles = context_titles(arm.context for arm in arms)
    groups = []
    for (context, epochs), found in members.items():
        reference = _baseline([arm for arm in found if arm.runs], context.recipe, baseline)
        others = [arm for arm in found if arm is not reference]
        others.sort(key=lambda arm: (-fmean(arm.values(metric) or [-1]), arm.label))
        comparisons = [c for arm in others if reference and (c := paired(arm, reference, metric))]
        with_images = holm([c.with_images.p if c.with_images else None for c in comparisons])
        contrasts = list(map(Contrast, comparisons, holm([c.estimate.p for c in comparisons]), with_images))
        title = titles[context] + f", {epochs} epoch{'s' * (epochs != 1)}" * bool(epochs)
        ordered = [reference, *others] if reference else others
        groups.append(Group(context, epochs, title, metric, ordered, reference, contrasts))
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


def choose_variant(group: Group) -> Choice | None:
    """None unless two or more variants meet the baseline on both halves."""
    if group.baseline is None or group.baseline.used_half_b:
        return None
    # Training that saw half B would win there for the wrong reason.
    arms = [c.comparison.a for c in group.contrasts if not c.comparison.a.used_half_b]
    halves = [(paired(arm, group.baseline, "half_b"), paired(arm, group.baseline, "half_a")) for arm in arms]
    candidates = [(on_b, on_a) for on_b, on_a in halves if on_b and on_a]
    if len(candidates) < 2:
        return None
    on_b, on_a = max(candidates, key=lambda pair: pair[0].estimate.mean)
    bests = [c for arm in arms if arm.selects_on_test and (c := paired(arm, group.baseline, "best"))]
    return Choice(len(candidates), on_b, on_a, max(bests, key=lambda c: c.estimate.mean, default=None))
