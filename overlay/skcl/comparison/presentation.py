"""What `skcl.compare` returns and `skcl compare` prints."""

import json
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from skcl.comparison.budget import changed_settings, equal_budget
from skcl.comparison.caveats import Caveat
from skcl.comparison.difference import Comparison
from skcl.comparison.lookup import OPTIONS
from skcl.comparison.results import GIVEN, PAPER, RUN_FOLDERS, Arm, context_titles, describe_figure, epoch_rule
from skcl.comparison.verdict import Outcome, Verdict
from skcl.errors import listing
from skcl.output.printed import Printed
from skcl.output.table import Kind, Table, filled_table
from skcl.output.text import counted
from skcl.scoring.seeds import Estimate

JSON_FORMAT = 1
_CLASSES_PRINTED = 4


@dataclass(frozen=True, repr=False)
class ComparisonResult(Printed):
    """Whether A is better than B. Print it, or take every figure from `to_dict`."""

    _verdict: Verdict
    caveats: list[Caveat]

    @property
    def outcome(self) -> Outcome:
        return self._verdict.outcome

    @property
    def verdict(self) -> str:
        return self._verdict.text

    @property
    def difference(self) -> float:
        """A minus B."""
        return self._comparison.estimate.mean

    @property
    def ci95(self) -> tuple[float, float] | None:
        """Over seeds."""
        return self._comparison.estimate.ci95

    @property
    def p(self) -> float | None:
        return self._comparison.estimate.p

    @property
    def seeds_needed(self) -> int | None:
        return self._verdict.seeds_needed

    @property
    def equal_budget(self) -> bool | None:
        """None where the sources cannot show it."""
        return equal_budget(self._comparison.a, self._comparison.b)

    @property
    def _comparison(self) -> Comparison:
        return self._verdict.comparison

    def to_dict(self) -> dict[str, Any]:
        """The object that `skcl compare --json` prints."""
        verdict, comparison = self._verdict, self._comparison
        a, b, figure = comparison.a, comparison.b, comparison.figure
        with_images = margin = None
        if found := comparison.by_image:
            both = found.estimate
            with_images = {"score": found.metric, "images": found.images, "difference": both.mean}
            with_images |= {"ci95": both.ci95, "p": both.p, "covers_seeds": both.n > 1}
        if verdict.margin:
            no_gain, no_loss = verdict.rules_out(verdict.margin)
            margin = {"points": verdict.margin, "gain_ruled_out": no_gain, "loss_ruled_out": no_loss}
        whole = {
            "format": JSON_FORMAT,
            "outcome": self.outcome,
            "a": self._side(a, 0),
            "b": self._side(b, 1),
            "metric": comparison.metric.partition("@")[0],
            "split": figure.split,
            "epoch": epoch_rule([a, b], comparison.metric) or None,
            "higher_is_better": figure.sign > 0,
            "paired": comparison.is_paired,
            "planned": verdict.planned,
            "n": len(comparison.pairs),
            "difference": self.difference,
            "ci95": self.ci95,
            "sd": comparison.estimate.sd,
            "p": self.p,
            "level": verdict.level,
            "seeds_needed": self.seeds_needed,
            "seeds_and_images": with_images,
            "margin": margin,
            "equal_budget": self.equal_budget,
            "seeds": [{"seed": seed, "a": x, "b": y, "difference": x - y} for seed, (x, y) in comparison.pairs.items()],
            "changed_settings": changed_settings(a, b),
            "verdict": self.verdict,
            "caveats": [caveat.text for caveat in self.caveats],
            "caveat_codes": [caveat.code for caveat in self.caveats],
            "classes": [
                {"class": self._class_name(one.label), "images": one.images, "a": one.a, "b": one.b}
                | {"difference": one.gain, "holm_p": one.adjusted_p}
                for one in comparison.by_class
            ],
        }
        # Through JSON, so that tuples are lists here as they are there.
        return dict(json.loads(json.dumps(whole)))

    def blocks(self) -> list[str | Table]:
        comparison = self._comparison
        blocks = [*self._heading(), self._figures(), ""]
        if not comparison.other_images:
            blocks += self._intervals()
        blocks += [text for text in (self.verdict, self._verdict.advice) if text]
        blocks += self._classes()
        return [*blocks, *[""] * bool(self.caveats), *(f"Note: {caveat.text}" for caveat in self.caveats)]

    def _side(self, arm: Arm, index: int) -> dict[str, Any]:
        spent = [run.spent for run in arm.runs.values() if run.spent]
        config = arm.config
        return {
            "name": arm.label,
            "epochs": arm.epochs or None,
            **{option: getattr(arm.context, option) or None for option in OPTIONS},
            "mean": self._comparison.means[index],
            "scores": list(self._comparison.values[index].values()),
            "steps": fmean(one.steps for one in spent) if spent else None,
            "images_drawn": fmean(one.images for one in spent) if spent else None,
            **{key: config and getattr(config, key) for key in ("trials", "views", "parameters")},
        }

    def _class_name(self, label: int) -> str:
        assert self._comparison.scores
        return self._comparison.scores[0][0].class_name(label)

    def _heading(self) -> list[str | Table]:
        a, b = self._comparison.a, self._comparison.b
        lines: list[str | Table] = []
        for side, arm in (("A", a), ("B", b)):
            context = arm.context
            if context.source != GIVEN:
                source = {RUN_FOLDERS: "", PAPER: ", from the paper"}.get(context.source, f", from {context.source}")
                lines.append(f"{side}: {arm} on {context_titles([context])[context]}{source}")
        if changed := changed_settings(a, b):
            values = {key: " / ".join("–" if x is None else str(x) for x in pair) for key, pair in changed.items()}
            lines.append("Settings, A / B: " + listing(f"{key} {text}" for key, text in values.items()) + ".")
        return [*lines, ""] if lines else []

    def _figures(self) -> Table:
        comparison, digits = self._comparison, self._comparison.digits
        pairs = {f"seed {seed}": pair for seed, pair in comparison.pairs.items()}
        if len(pairs) != 1:
            pairs["mean"] = comparison.means
        rows = [
            [title, f"{x:.{digits}f}", f"{y:.{digits}f}", None if comparison.other_images else f"{x - y:+z.{digits}f}"]
            for title, (x, y) in pairs.items()
        ]
        title = describe_figure([comparison.a, comparison.b], comparison.metric)
        if unit := comparison.figure.definition.unit:
            title += f", in {unit}" + "; lower is better" * (comparison.figure.sign < 0)
        columns: dict[str, Kind] = {"": "text", "A": "figure", "B": "figure", "A - B": "figure"}
        return Table("figures", title[0].upper() + title[1:], "", columns, rows)

    def _intervals(self) -> list[str]:
        comparison = self._comparison

        def shown(result: Estimate) -> str:
            mean, *bounds = (f"{value:+z.{comparison.digits}f}" for value in (result.mean, *(result.ci95 or ())))
            return f"{mean}, 95% interval {' to '.join(bounds)}" if bounds else f"{mean}, no interval"

        mine, theirs = map(len, comparison.values)
        runs = counted(mine, "paired seed")
        if not comparison.is_paired:
            runs = f"{counted(mine, 'run')} of A and {theirs:,} of B, unpaired"
        lines = [f"Over seeds: difference {shown(comparison.estimate)}, from {runs}."]
        if (found := comparison.by_image) and (both := comparison.with_images):
            images = f"{'seeds and ' * (both.n > 1)}{found.images:,} {comparison.figure.split} images"
            weights = ", with the weights that were kept" * (abs(both.mean - comparison.estimate.mean) > 1e-6)
            lines.append(f"Over {images}{weights}: {shown(both)}.")
        return lines

    def _classes(self) -> list[str | Table]:
        classes, scores = self._comparison.by_class, self._comparison.scores
        gained, lost = ([one for one in classes if sign * round(one.gain, 9) > 0] for sign in (1, -1))
        if not (scores and (gained or lost)):
            return []
        counts = scores[0][0].class_counts
        rows = [
            [
                self._class_name(one.label),
                None if counts is None else f"{counts[one.label]:,}",
                *(f"{one.images:,}", f"{one.a:.1f}", f"{one.b:.1f}", f"{one.gain:+z.1f}"),
            ]
            for one in gained[:_CLASSES_PRINTED] + lost[-_CLASSES_PRINTED:]
        ]
        if resolved := [f"{self._class_name(one.label)} {one.gain:+.1f}" for one in classes if one.resolved]:
            caption = f"Beyond noise, with Holm's correction over the classes: {listing(resolved)}."
        elif self._comparison.estimate.n == 1:
            caption = "One seed cannot tell any of these from noise."
        else:
            caption = "None is beyond noise, with Holm's correction: among many classes, some move far by chance."
        title = f"Of {len(classes):,} classes, {len(gained):,} gained and {len(lost):,} lost in accuracy:"
        columns: dict[str, Kind] = {"Class": "text"}
        columns |= dict.fromkeys(("Training images", "Test images", "A", "B", "A - B"), "figure")
        return ["", filled_table("classes", title, caption, columns, rows) or ""]
