"""Which values each method tries. They follow from the study alone, so that a second command finds the same."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from skcl.errors import UserError, listing
from skcl.methods.bcl import BCL
from skcl.methods.concutmix import ConCutMix
from skcl.methods.variants import PAPER_METHOD
from skcl.options import Options, joined
from skcl.plan.selection import Selection, reads
from skcl.settings import ABOUT, Settings, settings_of_kind
from skcl.sweep.study import RunsBlock
from skcl.sweep.study_file import Range

# These choose the data, the backbone, a control or the machine. The best of them would be no setting of a method.
_NEVER_TUNED = settings_of_kind("execution") | {
    "subset_seed", "subset_per_seed", "input_size", "backbone_weights", "shuffle_graph", "retraining", "extra_loss",
}  # fmt: skip
_MOST_ROUNDS, _DRAWS = 1000, 16

Point = dict[str, Any]


@dataclass(frozen=True)
class Interval:
    """A range of an option that takes fractions, or only `whole` numbers."""

    bounds: Range
    whole: bool

    def at(self, share: float, parts: int) -> float:
        """The value that far through the range, with no more digits than tell `parts` equal parts apart."""
        margin = 0.5 * self.whole
        low, high = self.bounds.low - margin, self.bounds.high + margin
        value = low * (high / low) ** share if self.bounds.log else low + (high - low) * share
        width = (value * math.log(high / low) if self.bounds.log else high - low) / parts
        digits = max(1 - math.floor(math.log10(width)), 1 - math.floor(math.log10(value)) if self.bounds.log else 0)
        return round(value) if self.whole else round(value, digits)


Space = Mapping[str, Sequence[Any] | Interval]


def space_of(block: RunsBlock, selection: Selection) -> Space:
    """Those of the block's grids and ranges that can change a run of this method."""
    if refused := [key for key in (*block.grid, *block.range) if key in _NEVER_TUNED]:
        raise UserError(f"{refused[0]} is not a method's to tune. Give it one value, under [set].")
    every = joined(Settings, selection.method.kind.Options)
    grids = {
        key: _distinct([every.parse(key, value) for value in values])
        for key, values in block.grid.items()
        if _matters(key, selection)
    }
    ranges = {key: _interval(key, bounds, every) for key, bounds in block.range.items() if _matters(key, selection)}
    return {key: grids[key] if key in grids else ranges[key] for key in sorted([*grids, *ranges])}


def size(space: Space) -> float:
    """The number of its points, which is infinite with a range of fractions."""
    return math.prod(len(values) if (values := _listed(axis)) else math.inf for axis in space.values())


def points(space: Space, count: int) -> list[Point]:
    """`count` different points, from a space that has as many.

    They are a Latin hypercube: each option's values are cut into `count` equal parts, and each part is tried once.
    Two methods therefore try the same values of an option that they share.
    """
    if size(space) == count:
        return [dict(zip(space, values, strict=True)) for values in product(*map(_listed, space.values()))]
    found: dict[str, Point] = {}
    # Two trials can meet on one point of a grid. Further rounds then make up for the second.
    for round_ in range(_MOST_ROUNDS):
        orders = zip(space.values(), _orders(len(space), count, round_), strict=True)
        columns = [[_value(axis, part, count, round_) for part in order] for axis, order in orders]
        for values in zip(*columns, strict=True):
            found.setdefault(repr(values), dict(zip(space, values, strict=True)))
            if len(found) == count:
                return list(found.values())
    raise UserError(f"The values of {listing(space)} do not give {count} different trials. Widen them.")


def _matters(key: str, selection: Selection) -> bool:
    if not reads(selection.method, key):
        return False
    if selection.method.kind.stepless and key in ABOUT and ABOUT[key].kind == "budget":
        return False
    if selection.method.reference != PAPER_METHOD or key in ABOUT or key in BCL.Options.model_fields:
        return True
    # The paper's variants read one another's options, and tuning must not turn a baseline into the method.
    options: Any = selection.resolve(selection.built_in | selection.asked)[1]
    if key in ConCutMix.Options.model_fields:
        return options.cutmix_probability > 0
    return selection.method.kind.uses_graph(options)


def _distinct(values: list[Any]) -> list[Any]:
    return [value for index, value in enumerate(values) if value not in values[:index]]


def _interval(key: str, bounds: Range, every: type[Options]) -> Interval:
    if (kind := every.model_fields[key].annotation) not in (int, float):
        raise UserError(f"{key} is no number, so it has no range. List its values under [grid].")
    for end in (bounds.low, bounds.high):
        every.parse(key, end)
    return Interval(bounds, kind is int)


def _listed(axis: Sequence[Any] | Interval) -> Sequence[Any]:
    """Every value, or none if they cannot be counted."""
    if not isinstance(axis, Interval):
        return axis
    return range(int(axis.bounds.low), int(axis.bounds.high) + 1) if axis.whole else ()


def _value(axis: Sequence[Any] | Interval, part: int, parts: int, round_: int) -> Any:
    # The middle of the part at first, and then places that the golden ratio spreads over it.
    share = (part + (0.5 + round_ * 0.618034) % 1) / parts
    return axis.at(share, parts) if isinstance(axis, Interval) else axis[int(share * len(axis))]


def _orders(options: int, count: int, round_: int) -> list[list[int]]:
    """For each option, the order in which its parts are tried. Two that rose together could not be told apart."""
    orders = [list(range(count))]

    def correlation(order: list[int]) -> int:
        centred = [2 * part - count + 1 for part in order]
        return max(abs(sum(mine * theirs for mine, theirs in zip(centred, other, strict=True))) for other in orders)

    for option in range(1, options):
        orders.append(min((_shuffled(count, f"{option} {round_} {draw}") for draw in range(_DRAWS)), key=correlation))
    return orders


def _shuffled(count: int, salt: str) -> list[int]:
    """By a hash, since a library's generator may change between the start of a study and its end."""
    return sorted(range(count), key=lambda part: hashlib.sha256(f"{salt} {part}".encode()).digest())
