"""From `NAME@EPOCHS` and the options of `skcl compare` to two arms."""

import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence

from skcl.comparison.results import Arm, Results
from skcl.comparison.selection import chosen_on_validation
from skcl.errors import UserError, listing, unknown
from skcl.tables import column_key

# The parts of a context that have an option of the same name.
OPTIONS = ("source", "dataset", "recipe", "engine", "backbone")


def find_pair(results: Results, a: str, b: str, options: Mapping[str, str | None]) -> tuple[Arm, Arm]:
    """An option's value holds for both sides; `X/Y` gives A's and B's.

    Where a name fits several arms but only one pair is like for like, that pair is meant. A variant that was run
    only with changes, as in a grid, stands for the one of them that validation chooses.
    """
    first, second = (_candidates(results, text, _for_side(options, side)) for side, text in enumerate((a, b)))
    pairs = [(x, y) for x in first for y in second if x is not y]
    if not pairs:
        raise UserError(f"{a} and {b} are the same runs. Name two different variants, or two lengths of one.")
    alike = [(x, y) for x, y in pairs if _place(x) == _place(y)]
    if len(pairs) == 1 or len(alike) == 1:
        return (alike or pairs)[0]
    if alike:
        first, second = ([*dict.fromkeys(side)] for side in zip(*alike, strict=True))
    raise _ambiguous(a, first) if len(first) > 1 else _ambiguous(b, second)


def _place(arm: Arm) -> list[str]:
    return [getattr(arm.context, option) for option in OPTIONS]


def _for_side(options: Mapping[str, str | None], side: int) -> dict[str, str]:
    values = {option: text.split("/") for option, text in options.items() if text}
    if crowded := [option for option, parts in values.items() if len(parts) > 2 or not all(parts)]:
        raise UserError(f"--{crowded[0]} takes one name for both sides, or A's and B's as X/Y.")
    return {option: parts[side] if len(parts) > 1 else parts[0] for option, parts in values.items()}


def _candidates(results: Results, text: str, options: Mapping[str, str]) -> list[Arm]:
    name, at, epochs = text.rpartition("@")
    if not (at and name and epochs.isdecimal()):
        # A CSV file may give no epochs.
        name, epochs = text, "0"
        if all(arm.epochs for arm in results.arms):
            raise UserError(f"Name each side as VARIANT@EPOCHS, such as concutmix@300; got '{text}'.")
    arms = [arm for arm in results.arms if name in (arm.name, arm.label)]
    arms = arms or [arm for arm in results.arms if name.casefold() in (arm.name.casefold(), arm.label.casefold())]
    arms = arms or _grid_winners(results, name)
    if not arms:
        unread = "".join(f" {stray}" for strays in results.strays.values() for stray in strays[:3])
        names = sorted({arm.name for arm in results.arms})
        raise UserError(f"{unknown('variant', name, names) if names else 'No run can be read.'}{unread}")
    for option, wanted in options.items():
        known = sorted({getattr(arm.context, option) for arm in arms})
        # A CSV file without that column cannot contradict the option.
        arms = [arm for arm in arms if column_key(getattr(arm.context, option)) in (column_key(wanted), "")]
        if not arms:
            raise UserError(f"{name} has no run with --{option} {wanted}. It has: {listing(known)}.")
    if found := [arm for arm in arms if arm.epochs in (int(epochs), 0)]:
        return found
    lengths = listing(f"{name}@{length}" for length in sorted({arm.epochs for arm in arms}))
    cause = f"has no run of {epochs} epochs" if int(epochs) else "needs its epochs"
    raise UserError(f"{name} {cause}. It has: {lengths}.")


def _grid_winners(results: Results, variant: str) -> list[Arm]:
    grids = defaultdict(list)
    for arm in results.arms:
        if arm.runs and arm.name.casefold().startswith(f"{variant.casefold()}+"):
            grids[*_place(arm), arm.epochs].append(arm)
    return [chosen_on_validation(grid) for grid in grids.values() if len(grid) > 1]


def _ambiguous(text: str, arms: Sequence[Arm]) -> UserError:
    remedies = []
    for option in OPTIONS:
        values = sorted({getattr(arm.context, option) for arm in arms} - {""})
        if len(values) > 1:
            remedies.append(" or ".join(f"--{option} {shlex.quote(value)}" for value in values))
    start = f"{text} fits {len(arms)} sets of runs, which are never pooled."
    if remedies:
        return UserError(f"{start} Add {'; and '.join(remedies)}. Write X/Y to give A and B different values.")
    if len({arm.label for arm in arms}) > 1:
        labels = " or ".join(shlex.quote(str(arm)) for arm in arms)
        return UserError(f"{start} Their settings or images differ. Name one in full: {labels}.")
    return UserError(
        f"{start} Some rows leave the dataset, recipe, engine or backbone empty. Fill those in on every row."
    )
