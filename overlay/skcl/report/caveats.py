"""A report's caveats: one sentence for each code, with every case of it as an example."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skcl.comparison.caveats import (
    Caveat,
    caveats,
    cost_notes,
    data_notes,
    divergence_notes,
    epoch_rule_notes,
    precision_notes,
    process_notes,
)
from skcl.comparison.groups import Group
from skcl.comparison.results import Problem, Results
from skcl.errors import listing
from skcl.scoring.figures import figure

# From the gravest down. A code that is not here comes last, in the words of its first case.
SENTENCES = {
    "data": "",
    "other_test_images": "Some variants were not tested on the same images and classes, and get no verdict.",
    "budget_differs": "Some variants had another budget, so their differences do not test the method alone.",
    "diverged": "Some runs diverged. Leaving them out flatters their variant.",
    "epoch_chosen_on_test": "The epoch is chosen on the test set, which flatters the scores.",
    "chosen_on_these_images": "The images that are scored also choose among the variants, which flatters the winner.",
    "only_on_these_images": "The draw of the test images could explain a verdict, so it may not hold on other images.",
    "only_alone": "A pair that skcl compare resolves alone is not resolved once all comparisons are counted.",
    "left_out": "",
    "seeds_left_out": "Some seeds have no partner, and count in no difference.",
    "unpaired": "Some variants share no seed with the others, and are not compared.",
    "budget_unknown": "The source cannot show that the budgets are equal.",
    "test_images_unknown": "The runs do not record whether their test images are the same.",
    "seeds_not_covered": "With one seed, an interval covers the draw of the test images, and not training again.",
    "best_of_several": "The leader is the best of several variants by its test score, which flatters it.",
    "half_a_only": "Variants that chose their edges on half B are compared on half A alone.",
    "epoch_rule": "The variants' figures are of unlike epochs. --epoch gives all the same rule.",
    "precision": "The runs did not all train in one precision.",
    "processes": "The runs did not all train in the same number of processes.",
    "execution": "The runs were executed with unlike settings, which adds noise to each pair.",
    "cost": "The methods differ in cost, such as the views of each image in a step.",
    "no_baseline": "No baseline was found, so each variant meets the leader. Name one with --baseline.",
    "source": "Some columns or rows of the table were passed over, or read under another name.",
}
# What is true of a whole group is said of it once, and not of each pair.
_NOT_BY_PAIR = {"diverged", "precision", "processes", "epoch_rule", "cost", "data", "source", "chosen_on_validation"}


@dataclass(frozen=True)
class FoldedCaveat:
    code: str
    sentence: str
    examples: Sequence[str]


def fold_caveats(groups: Sequence[Group], problems: Sequence[Problem], notes: Sequence[str]) -> list[FoldedCaveat]:
    """`problems` are the runs that are left out, and `notes` say how the source was read."""
    cases: dict[tuple[str, str], list[str]] = defaultdict(list)

    def add(code: str, example: str, sentence: str = "") -> None:
        own = sentence or SENTENCES.get(code) or next((text for known, text in cases if known == code), example)
        cases[code, own] += [example] * (example not in ("", own))

    for group in groups:
        for caveat in _group_caveats(group):
            add(caveat.code, f"{group.title}: " * (len(groups) > 1) + caveat.text)
    states = ", ".join(f"{count} {state}" for state, count in Counter(one.state for one in problems).items())
    for problem in problems:
        add("left_out", f"{problem.where} is {problem.state}. {problem.detail}", f"Left out: {states}.")
    for note in notes:
        add("source", note)
    order = {code: rank for rank, code in enumerate(SENTENCES)}
    found = [FoldedCaveat(code, sentence, list(dict.fromkeys(texts))) for (code, sentence), texts in cases.items()]
    found += _data_caveats(data_notes(arm.config for group in groups for arm in group.arms))
    return sorted(found, key=lambda caveat: order.get(caveat.code, len(order)))


def _data_caveats(notes: Sequence[str]) -> Iterator[FoldedCaveat]:
    """One for each kind of warning. Runs store only its words, so two are of a kind if they differ in numbers alone."""
    kinds = defaultdict(list)
    for note in notes:
        sentence, _, files = note.partition(" For example: ")
        data, _, warning = sentence.partition(": ")
        kinds[re.sub(r"\d[\d,]*", "", warning or sentence)].append((data, sentence, files, note))
    for (data, sentence, files, note), *rest in kinds.values():
        others = dict.fromkeys(other for other, *_ in rest if other != data)
        examples = [note, *(text for *_, text in rest)] if rest else [files] * bool(files)
        yield FoldedCaveat("data", sentence + f" Likewise for {listing(others, 2)}." * bool(others), examples)


def _group_caveats(group: Group) -> Iterator[Caveat]:
    arms, compared = group.arms, [contrast.comparison.a for contrast in group.contrasts]
    for code, notes in {
        "diverged": divergence_notes(arms),
        "precision": precision_notes(arms),
        "processes": process_notes(arms),
        "epoch_rule": epoch_rule_notes(arms, figure(group.metric).epoch),
        "cost": cost_notes(arms),
    }.items():
        yield from (Caveat(code, note) for note in notes)
    if figure(group.metric).epoch == "best" and not compared and any(arm.selects_on_test for arm in arms):
        yield Caveat("epoch_chosen_on_test", f"That is so for {listing(arm.label for arm in group.finished)}.")
    if not (reference := group.reference):
        return
    if group.baseline is None and len(compared) > 1:
        yield Caveat("no_baseline", f"The leader is {reference.label}.")
    if alone := [arm.label for arm in group.finished if arm is not reference and arm not in compared]:
        yield Caveat("unpaired", f"No seed with this metric pairs with {reference.label}: {listing(alone)}.")
    for contrast in group.contrasts:
        pair = f"{contrast.comparison.a.label} against {reference.label}"
        if contrast.only_on_these_images:
            yield Caveat("only_on_these_images", f"{pair}.")
        if contrast.only_alone:
            yield Caveat("only_alone", f"{pair}: Holm's p is {contrast.adjusted_p:.2g}.")
        for caveat in caveats(contrast.comparison, Results(), contrast.verdict.selection):
            if caveat.code == "seeds_not_covered":
                yield Caveat(caveat.code, f"{pair}.")
            elif caveat.code not in _NOT_BY_PAIR and not caveat.code.startswith("run_"):
                yield Caveat(caveat.code, f"{pair}: {caveat.text}")
