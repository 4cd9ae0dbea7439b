"""What a reader of a difference should know, a sentence each. `compare` and the report share them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from skcl.comparison.budget import (
    EXECUTION_SETTINGS,
    budget_differences,
    budget_unknowns,
    changed_settings,
    method_cost,
)
from skcl.comparison.difference import Comparison
from skcl.comparison.results import GIVEN, Arm, Results
from skcl.comparison.selection import SelectionEffect
from skcl.errors import listing
from skcl.runs.config import RunConfig
from skcl.scoring.figures import EPOCH_RULES


@dataclass(frozen=True)
class Caveat:
    """Programs go by `code`, which stays. `text` may be reworded."""

    code: str
    text: str


def caveats(comparison: Comparison, results: Results, selection: SelectionEffect | None = None) -> list[Caveat]:
    """`results` are those among which the two sides were found."""
    a, b = comparison.a, comparison.b
    found = [*_image_caveats(comparison), *_budget_caveats(a, b), *_execution_caveats(a, b)]

    def add(code: str, texts: Iterable[object]) -> None:
        found.extend(Caveat(code, str(text)) for text in texts)

    if selection:
        add(selection.kind, [selection.sentence])
    if not comparison.is_paired:
        add("unpaired", ["The runs are taken as unpaired (Welch's test), which needs more of them than pairs would."])
    for side, arm, counted in zip("AB", (a, b), comparison.values, strict=True):
        if others := sorted(arm.runs.keys() - counted.keys()):
            why = "Unpaired seeds" if comparison.is_paired else "Runs without this metric"
            add("seeds_left_out", [f"{why} of {side}, {arm}, are left out: {listing(others)}."])
        found += [Caveat(f"run_{problem.state}", str(problem)) for _, problem in arm.left_out]
    found += [Caveat(f"run_{stray.state}", str(stray)) for strays in results.strays.values() for stray in strays]
    add("diverged", divergence_notes([a, b]))
    add("precision", precision_notes([a, b]))
    add("processes", process_notes([a, b]))
    add("epoch_rule", epoch_rule_notes([a, b], comparison.figure.epoch))
    add("cost", cost_notes([a, b]))
    if a.used_half_b or b.used_half_b:
        add("half_a_only", ["Edges were chosen from confusions on half B, so only half A is compared."])
    if comparison.figure.epoch == "best" and (flattered := [arm for arm in (a, b) if arm.selects_on_test]):
        whom = "both sides" if len(flattered) == 2 else f"{flattered[0]} alone"
        add("epoch_chosen_on_test", [f"The best epoch is chosen on the test set, which flatters {whom}."])
    add("data", data_notes(arm.config for arm in (a, b)))
    for source in dict.fromkeys((a.context.source, b.context.source)):
        add("source", results.notes.get(source, []))
    return found


def data_notes(configs: Iterable[RunConfig | None]) -> list[str]:
    """What was found wrong with the data when it was read for training, each thing once."""
    notes, runs_by_note = [], defaultdict(list)
    for config in filter(None, configs):
        notes += [f"{config.data.name}: {warning}" for warning in config.data.warnings]
        if config.data.benchmark_note:
            runs_by_note[config.data.benchmark_note].append(f"{config.name}@{config.epochs}")
    for note, runs in runs_by_note.items():
        whose = f"For {listing(dict.fromkeys(runs))}, {note[0].lower()}{note[1:]}"
        notes.append(whose if len(runs_by_note) > 1 else note)
    return list(dict.fromkeys(notes))


def divergence_notes(arms: Iterable[Arm]) -> list[str]:
    return [
        f"{arm} diverged in {len(arm.diverged)} of {len(arm.diverged) + len(arm.runs)} runs. "
        "Leaving those out flatters it."
        for arm in arms
        if arm.diverged
    ]


def precision_notes(arms: Sequence[Arm]) -> list[str]:
    """Runs that changed precision on the way, and seeds or arms that did not all train in one."""
    notes = []
    by_precision = defaultdict(list)
    for arm in arms:
        seeds = defaultdict(list)
        for seed, run in sorted(arm.runs.items()):
            if len(run.precisions) > 1:
                course = ", then ".join(f"{precision} from epoch {epoch}" for epoch, precision in run.precisions)
                notes.append(f"Seed {seed} of {arm} changed precision on the way: {course}.")
            if run.precisions:
                seeds[" and ".join(sorted({precision for _, precision in run.precisions}))].append(seed)
        if len(seeds) > 1:
            parts = "; ".join(f"{precision} for {listing(members)}" for precision, members in seeds.items())
            notes.append(f"The seeds of {arm} differ in precision, and are averaged all the same: {parts}.")
        if used := {precision for run in arm.runs.values() for _, precision in run.precisions}:
            by_precision[" and ".join(sorted(used))].append(arm)
    if len(by_precision) > 1:
        parts = "; ".join(f"{precision} for {listing(members, 4)}" for precision, members in by_precision.items())
        notes.append(f"The precision differs ({parts}), so rounding is part of the difference.")
    return notes


def process_notes(arms: Iterable[Arm]) -> list[str]:
    """One sentence, if the runs did not all train in the same number of processes."""
    used = {arm: sorted({count for run in arm.runs.values() for count in run.processes}) for arm in arms}
    if len({count for counts in used.values() for count in counts}) < 2:
        return []
    parts = (f"{' and '.join(map(str, counts))} for {arm}" for arm, counts in used.items() if counts)
    return [f"The number of processes differs ({listing(parts, 6)}), which can change the batch that a loss sees."]


def epoch_rule_notes(arms: Iterable[Arm], asked: str) -> list[str]:
    """One sentence, if no epoch rule was `asked` for and the runs' defaults differ."""
    by_rule = defaultdict(list)
    for arm in arms:
        # Every rule gives the one epoch of a method without steps.
        for rule in {run.epoch_rule for run in arm.runs.values() if run.curve is not None and len(run.curve) > 1}:
            by_rule[rule].append(arm)
    if asked or len(by_rule) < 2:
        return []
    parts = "; ".join(f"{EPOCH_RULES[rule]} for {listing(members, 4)}" for rule, members in sorted(by_rule.items()))
    return [f"The figures are of unlike epochs ({parts}). Choosing an epoch rule gives all the same one."]


def cost_notes(arms: Iterable[Arm]) -> list[str]:
    """One sentence, if the methods do not all have the same price."""
    configs = [(arm.label, arm.config) for arm in arms if arm.config and arm.runs]
    sizes = {config.parameters for _, config in configs if not config.stepless}
    by_cost = defaultdict(list)
    for label, config in configs:
        by_cost[method_cost(config, with_parameters=len(sizes) > 1 and None not in sizes)].append(label)
    parts = [f"{'each of ' * (len(names) > 1)}{listing(names)} {cost}" for cost, names in by_cost.items()]
    return [f"The methods differ in cost: {'; '.join(parts)}."] if len(parts) > 1 else []


def _image_caveats(comparison: Comparison) -> list[Caveat]:
    if comparison.other_images:
        return [Caveat("other_test_images", f"The sides were not tested alike: {comparison.other_images}.")]
    if comparison.images_unconfirmed:
        text = (
            "The runs have other data, and do not record whether the test images are the same. Only the labels agree."
        )
        return [Caveat("test_images_unknown", text)]
    if comparison.estimate.n == 1 and comparison.with_images:
        text = "The interval covers the draw of the test images, and not the seeds: training again may give another."
        return [Caveat("seeds_not_covered", text)]
    return []


def _budget_caveats(a: Arm, b: Arm) -> list[Caveat]:
    found, source = [], a.context.source
    if budget := budget_differences(a, b):
        found.append(Caveat("budget_differs", f"The budgets differ: {'; '.join(budget)}."))
    if source != b.context.source:
        text = (
            f"The sources differ ({source} and {b.context.source}): settings and images cannot be checked, "
            "and a shared seed need not mean a shared start."
        )
        found.append(Caveat("sources_differ", text))
    elif not budget and (unknown := budget_unknowns(a, b)):
        cause = f"these are not recorded: {listing(unknown)}" if source != GIVEN else "scores alone cannot show it"
        found.append(Caveat("budget_unknown", f"Whether the budgets are equal is unknown, since {cause}."))
    return found


def _execution_caveats(a: Arm, b: Arm) -> list[Caveat]:
    found, engines = [], (a.context.engine, b.context.engine)
    if all(engines) and engines[0] != engines[1]:
        text = f"The engine differs ({' and '.join(engines)}), so a shared seed is not a shared start."
        found.append(Caveat("engine", text))
    for key, (x, y) in changed_settings(a, b).items():
        # `auto` may have meant either precision, so the epochs' own record tells of that.
        if key in EXECUTION_SETTINGS and key != "precision":
            found.append(
                Caveat("execution", f"The setting {key} differs ({x} and {y}), which adds noise to each pair.")
            )
    return found
