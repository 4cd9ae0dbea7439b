"""Tables beyond the paper's: each group's scores and contrasts, the cost of choosing, and the runs left out."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from skcl.comparison.difference import paired
from skcl.comparison.groups import Group, choose_variant
from skcl.comparison.results import Arm, Problem, describe_figure
from skcl.output.table import Kind, Table, filled_table
from skcl.paper.tables import SCORE_TITLES, best_rule, is_papers_setting, spread
from skcl.scoring.figures import FIGURES, figure, under_rule_of
from skcl.scoring.metrics import METRICS
from skcl.scoring.seeds import seeds_needed

# What the two largest fixes of the paper's section 3 were worth, as the cost of undoing each.
_PAPERS_ABLATIONS = {"bcl+cutout=0": -2.10, "concutmix+cutmix_probability=1": -2.89}


def contrast_table(group: Group, name: str) -> Table | None:
    if group.baseline is None:
        return None
    mixed = any(contrast.comparison.metric != group.metric for contrast in group.contrasts)
    rows = []
    for contrast in group.contrasts:
        found, result = contrast.comparison, contrast.comparison.estimate
        needed = seeds_needed(result.mean, result.sd, contrast.planned, len(group.contrasts))
        figures = [result.n, result.mean, result.ci95, result.p, contrast.adjusted_p]
        verdict = contrast.verdict + ", on these images" * contrast.only_on_these_images
        both = (found.with_images.mean, found.with_images.ci95) if found.with_images else (None, None)
        start = [found.a.label, found.figure.label if mixed else None, verdict]
        rows.append([*start, *([None] * 8 if found.other_images else [*figures, needed, *both])])
    columns: dict[str, Kind] = {
        "Variant": "text", "Metric": "text", "Verdict": "text", "Pairs": "count", "Difference": "gain",
        "95% interval": "interval", "p": "p", "Holm p": "p", "Seeds needed": "count",
        "Kept weights": "gain", "Over seeds and images": "interval",
    }  # fmt: skip
    caption = (
        f"{group.title}; {describe_figure(group.arms, group.metric)}. Variant minus baseline, paired by seed. The "
        "interval and p cover seed noise, for one comparison alone. The verdict, and the seeds needed for 80% power, "
        "are corrected for the number of variants"
    )
    caption += "." if all(contrast.planned for contrast in group.contrasts) else ", and allow for adding seeds."
    caption += " Lower is better." * (figure(group.metric).sign < 0)
    if any(contrast.comparison.with_images for contrast in group.contrasts):
        caption += (
            " The difference between the weights that were kept has a 95% interval that also covers the draw of the "
            "test images; “on these images” marks a verdict that this draw could explain."
        )
    if mixed:
        caption += " A variant whose edges were chosen on half B is compared on half A."
    return filled_table(f"{name}-contrasts", f"Against {group.baseline.label}", caption, columns, rows, _digits(group))


def ablation_table(group: Group, name: str) -> Table | None:
    """Each changed variant against its unchanged form, which need not be the group's baseline."""
    rows = []
    for arm in group.finished:
        plain = group.variant(arm.variant)
        if plain and plain is not arm and (found := paired(arm, plain, group.metric)):
            result, paper = found.estimate, _PAPERS_ABLATIONS.get(arm.name) if is_papers_setting(group) else None
            metric = None if found.metric == group.metric else found.figure.label
            rows.append([arm.label, plain.label, metric, result.n, result.mean, result.ci95, paper])
    columns: dict[str, Kind] = {
        "Changed": "text", "Against": "text", "Metric": "text", "Pairs": "count", "Difference": "gain",
        "95% interval": "interval", "The paper's": "gain",
    }  # fmt: skip
    caption = (
        f"{group.title}; {describe_figure(group.arms, group.metric)}. Paired by seed, with no correction for the "
        "number of rows."
    )
    return filled_table(
        f"{name}-ablations", "Each change against its own variant", caption, columns, rows, _digits(group)
    )


def score_table(group: Group, name: str) -> Table | None:
    titles = SCORE_TITLES | {key: METRICS[key].label for key in ("top5", "macro_f1", "nll", "ece")}
    titles |= {"validation": "Validation"}
    keys = [
        under_rule_of(group.metric, key) if "@" in group.metric and not FIGURES[key].epoch else key for key in titles
    ]
    rows = [[arm.label, len(arm.runs), *(spread(arm, key) for key in keys)] for arm in group.finished]
    columns: dict[str, Kind] = {"Variant": "text", "Seeds": "count"}
    columns |= {title[0].upper() + title[1:]: "spread" for title in titles.values()}
    caption = f"{group.title}. Mean ± SD over seeds, in percent but for NLL."
    if any(arm.values("best") for arm in group.arms):
        caption += f" {best_rule(group.arms)}"
    if any(arm.used_half_b for arm in group.finished):
        caption += " Only half A is held out for a variant whose edges were chosen on half B."
    return filled_table(f"{name}-scores", "Scores", caption, columns, rows)


def gaps_from_best(arm: Arm, metric: str) -> list[float]:
    """How far each run's best epoch lies above its `metric`, where the test set chose that epoch."""
    best = arm.by_seed("best") if arm.selects_on_test else {}
    return [best[seed] - score for seed, score in arm.by_seed(metric).items() if seed in best]


def epoch_choice_table(groups: Sequence[Group]) -> Table | None:
    rows = []
    for group in groups:
        for arm in group.finished:
            cells: list[Any] = []
            for metric in ("a_at_best_b", "last10"):
                gaps = gaps_from_best(arm, metric)
                cells += [fmean(arm.values(metric)), fmean(gaps)] if gaps else [None, None]
            if any(cell is not None for cell in cells):
                rows.append([group.title, arm.label, len(arm.runs), fmean(arm.values("best")), *cells])
    columns: dict[str, Kind] = {
        "Group": "text", "Variant": "text", "Seeds": "count", "Best": "score", "A at best B": "score",
        "Best − A at best B": "gain", "Last-10": "score", "Best − last-10": "gain",
    }  # fmt: skip
    caption = "The best epoch is chosen on the images that score it. "
    if any(row[4] is not None for row in rows):
        caption += (
            "“A at best B” chooses the epoch on half B and scores it on half A. "
            "Its gap to the best epoch also holds any chance difference between the halves."
        )
    else:
        caption += "These results do not record half A at the epoch chosen on B, so the last-10 mean stands beside it."
    return filled_table("choosing-epoch", "Choosing the epoch", caption, columns, rows)


def variant_choice_table(groups: Sequence[Group]) -> Table | None:
    rows = []
    for group in groups:
        if choice := choose_variant(group):
            by_best = (choice.by_best.a.label, choice.by_best.estimate.mean) if choice.by_best else (None, None)
            deciding, result = choice.deciding, choice.held_out.estimate
            figures = [deciding.a.label, deciding.estimate.mean, result.mean, result.ci95]
            held_out = [None] * 4 + figures if choice.on_validation else figures + [None] * 4
            rows.append([group.title, choice.candidates, *by_best, *held_out])
    columns: dict[str, Kind] = {
        "Group": "text", "Variants": "count", "Leader by best epoch": "text", "Its gain": "gain",
        "Leader on B": "text", "Gain on B": "gain", "Gain on A": "gain", "95% interval on A": "interval",
        "Leader on validation": "text", "Gain on validation": "gain", "Gain on test": "gain",
        "95% interval on test": "interval",
    }  # fmt: skip
    caption = (
        "Gains over the baseline, paired by seed. A leader's gain is inflated on the images that chose it. "
        "The gain on half A, of the variant that leads on half B, is the one to report."
    )
    if any(row[-4] for row in rows):
        caption += " With validation images, it is the gain on the test set of the variant that leads on those."
    return filled_table("choosing-variant", "Choosing the variant", caption, columns, rows)


def problem_table(problems: Sequence[Problem]) -> Table | None:
    rows = [[problem.state, problem.where, problem.detail] for problem in problems]
    columns: dict[str, Kind] = {"State": "text", "Where": "text", "Detail": "text"}
    return filled_table("left-out", "Left out", "No mean or interval counts these.", columns, rows)


def _digits(group: Group) -> int:
    return max((contrast.comparison.digits for contrast in group.contrasts), default=2)
