"""Whether the leading side of a comparison was picked from several variants, and on which images.

The best of several variants is inflated on the images that picked it, and on no others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from skcl.comparison.difference import Comparison, paired, unpaired
from skcl.comparison.results import Arm
from skcl.errors import UserError, listing
from skcl.scoring.figures import figure, under_rule_of

_ONLY_IF_PLANNED = "The verdict holds only if this comparison was planned before that was seen."


@dataclass(frozen=True)
class SelectionEffect:
    """`candidates` is the number of variants for which the verdict must be corrected.

    Where the compared images are those that chose, it `withholds` the verdict, and `held_out` is the same comparison
    on images that did not.
    """

    kind: Literal["chosen_on_validation", "best_of_several", "chosen_on_these_images"]
    sentence: str
    candidates: int = 1
    withholds: bool = False
    held_out: Comparison | None = None


def find_selection(comparison: Comparison, arms: Sequence[Arm], planned: bool) -> SelectionEffect | None:
    """`arms` holds the variants that lie beside the two sides. None unless the leading side is the best of them.

    A `planned` comparison was not picked for its result, so it needs no correction, and only gets the sentence.
    """
    a, b = comparison.a, comparison.b
    leader, rivals = _leader(comparison), _rivals(comparison, arms)
    if is_chosen_on_these_images(comparison, arms):
        on_validation = comparison.figure.split == "validation"
        key = under_rule_of(comparison.metric, comparison.figure.metric if on_validation else "half_a")
        held_out = (paired if comparison.is_paired else unpaired)(a, b, key)
        images = "The validation images are" if on_validation else "Half B is"
        sentence = f"{images} for choosing among variants, and {leader} is one of {len(rivals) + 1} that were tried."
        if planned:
            return SelectionEffect("chosen_on_these_images", f"{sentence} {_ONLY_IF_PLANNED}")
        return SelectionEffect("chosen_on_these_images", sentence, withholds=True, held_out=held_out)
    if not (rivals := [arm for arm in rivals if arm.epochs == leader.epochs]):
        return None
    start = f"{leader} is the best of {len(rivals) + 1} variants"
    validated = all(arm.values("validation") for arm in (leader, *rivals))
    chosen = _best([leader, *rivals], "validation") if validated else None
    if chosen is leader:
        return SelectionEffect(
            "chosen_on_validation", f"{start} on the validation images, which costs the test set nothing."
        )
    if not _leads(leader, rivals, comparison.metric):
        return None
    effect = _ONLY_IF_PLANNED if planned else "The verdict is corrected for that number."
    sentence = f"{start} on the test images themselves. {effect}"
    if chosen:
        sentence += f" The validation images choose {chosen}, which is the one to report."
    return SelectionEffect("best_of_several", sentence, 1 if planned else len(rivals) + 1)


def is_chosen_on_these_images(comparison: Comparison, arms: Sequence[Arm]) -> bool:
    """Whether the figure is of the split that decides, and the leading side wins there among several variants.

    Variants of another length count as tried, since a choice is often made on shorter runs.
    """
    if not comparison.figure.is_for_choosing:
        return False
    leader, rivals = _leader(comparison), _rivals(comparison, arms)
    return bool(rivals) and _leads(leader, [arm for arm in rivals if arm.epochs == leader.epochs], comparison.metric)


def chosen_on_validation(arms: Sequence[Arm]) -> Arm:
    """The one of several variants that stands for them all."""
    if len({(arm.context.dataset, arm.config and arm.config.data.validation_fingerprint) for arm in arms}) > 1:
        raise UserError(
            f"These have other data or validation images, and are never pooled: {listing(arms, 6)}. Name one."
        )
    if not all(arm.values("validation") for arm in arms):
        raise UserError(
            f"These are {len(arms)} variants, with no validation images to choose among them: {listing(arms, 6)}. "
            "Name one, or train them with a validation split."
        )
    return _best(arms, "validation")


def _leader(comparison: Comparison) -> Arm:
    return comparison.a if comparison.gain >= 0 else comparison.b


def _rivals(comparison: Comparison, arms: Sequence[Arm]) -> list[Arm]:
    """What else could have been put in the leading side's place. A grid may vary the batch size too."""

    def place(arm: Arm) -> tuple[object, ...]:
        return tuple(value for part, value in vars(arm.context).items() if part != "batch_size")

    def identity(arm: Arm) -> tuple[object, ...]:
        return arm.name, arm.epochs, repr(arm.config.identity() | {"data": None} if arm.config else arm.stated_budget)

    leader, other = _leader(comparison), comparison.b if comparison.gain >= 0 else comparison.a
    found = {identity(arm): arm for arm in arms if place(arm) == place(leader) and arm.values(comparison.metric)}
    # A side at another length is no other variant, and nor is one that training on half B flatters.
    return [
        arm
        for key, arm in found.items()
        if key not in (identity(leader), identity(other))
        and (arm.epochs == leader.epochs or arm.name not in (leader.name, other.name))
        and (not arm.used_half_b or comparison.figure.is_held_out)
    ]


def _leads(arm: Arm, rivals: Sequence[Arm], metric: str) -> bool:
    """On the seeds that it shares with each, since the winner of a first round often gets more."""
    found = (paired(arm, rival, metric) or unpaired(arm, rival, metric) for rival in rivals)
    return all(one.gain >= 0 for one in found if one)


def _best(arms: Sequence[Arm], metric: str) -> Arm:
    shared = set.intersection(*(set(arm.by_seed(metric)) for arm in arms))

    def mean(arm: Arm) -> float:
        return fmean(value for seed, value in arm.by_seed(metric).items() if seed in shared or not shared)

    # By name first, so that a tie does not depend on which of them the user asked about.
    return max(sorted(arms, key=str), key=lambda arm: figure(metric).sign * mean(arm))
