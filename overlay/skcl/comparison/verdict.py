"""What a comparison shows, as an outcome and in plain words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from skcl.comparison.budget import budget_differences
from skcl.comparison.difference import Comparison
from skcl.comparison.results import PAPER, Arm
from skcl.comparison.selection import SelectionEffect, find_selection
from skcl.scoring.images import Bounds
from skcl.scoring.seeds import ALPHA, against_margin, level, seeds_needed

Outcome = Literal["better", "worse", "unresolved", "none"]


@dataclass(frozen=True)
class Verdict:
    """`planned` says that the number of seeds was fixed beforehand. `margin` is the smallest gain that would matter.

    `family` divides the level, where this is one of several comparisons that are judged together.
    """

    comparison: Comparison
    planned: bool = False
    selection: SelectionEffect | None = None
    margin: float | None = None
    family: int = 1

    @property
    def level(self) -> float:
        """The p-value over seeds below which there is a verdict."""
        return level(self.comparison.estimate.n, self.planned) / self._candidates

    @property
    def outcome(self) -> Outcome:
        if (p := self.comparison.estimate.p) is None or self._is_withheld:
            return "none"
        return "unresolved" if p >= self.level else "better" if self.comparison.gain > 0 else "worse"

    @cached_property
    def seeds_needed(self) -> int | None:
        """The paired seeds with which an effect of the observed size would get this kind of verdict 80% of the time."""
        result = self.comparison.estimate
        return None if self._is_withheld else seeds_needed(result.mean, result.sd, self.planned, self._candidates)

    @property
    def text(self) -> str:
        comparison = self.comparison
        if comparison.other_images:
            return (
                "No verdict: the sides were not tested on the same images and classes, so their figures do not compare."
            )
        if self._is_withheld:
            return self._on_the_images_that_chose()
        sentences = [self._over_seeds(), self._over_images(), self._over_margin(self.margin) if self.margin else ""]
        if budget_differences(comparison.a, comparison.b):
            sentences.append("The budgets differ, so this does not test the method alone.")
        if comparison.a.diverged or comparison.b.diverged:
            sentences.append("Runs that diverged are not counted.")
        return " ".join(filter(None, sentences))

    @property
    def advice(self) -> str:
        """What to train next. Empty unless the outcome is unresolved."""
        if self.outcome != "unresolved" or not (needed := self.seeds_needed):
            return ""
        text = (
            f"{needed:,} paired seeds would resolve an effect of this size at 80% power on these test images, "
            f"if the differences' SD stays {self.comparison.estimate.sd:.{self.comparison.digits}f}."
        )
        if self.planned:
            return f"{text} That is for a new study: adding seeds to a planned one makes false verdicts likelier."
        text += " You may add seeds and look again at any time."
        result = self.comparison.estimate
        fresh = seeds_needed(result.mean, result.sd, planned=True)
        if fresh and fresh < needed - result.n:
            text += f" A new study, planned with {fresh:,} fresh seeds, would cost less."
        return text

    def rules_out(self, margin: float) -> tuple[bool | None, bool | None]:
        """Whether every interval rules out a gain, and a loss, of `margin`. None without an interval over seeds."""
        if not (found := [against_margin(bounds, margin) for bounds in self._gain_intervals]):
            return None, None
        return all(one.no_gain for one in found), all(one.no_loss for one in found)

    @property
    def _candidates(self) -> int:
        return max(self.family, self.selection.candidates if self.selection else 1)

    @property
    def _is_withheld(self) -> bool:
        return bool(self.comparison.other_images or (self.selection and self.selection.withholds))

    @property
    def _gain_intervals(self) -> list[Bounds]:
        """Over seeds at the verdict's own level, and then over seeds and images. A gain is positive."""
        comparison, both = self.comparison, self.comparison.with_images
        if comparison.estimate.n == 1 or self._is_withheld:
            return []
        found = [comparison.estimate.interval(self.level), both.ci95 if both else None]
        return [(low, high) if comparison.figure.sign > 0 else (-high, -low) for low, high in filter(None, found)]

    def _lead(self) -> str:
        a, b, mean = self.comparison.a, self.comparison.b, self.comparison.estimate.mean
        first, second = (str(a), str(b)) if str(a) != str(b) else ("A", "B")
        if mean == 0:
            return f"{first} is level with {second}"
        unit = {"percent": " points", "nats": " nats", "": ""}[self.comparison.figure.definition.unit]
        return f"{first} is {abs(mean):.{self.comparison.digits}f}{unit} {'above' if mean > 0 else 'below'} {second}"

    def _on_the_images_that_chose(self) -> str:
        text = f"No verdict: {self._lead()} on the images that choose among the variants, which flatter their winner."
        if not (self.selection and (held_out := self.selection.held_out)):
            return text
        where = "half A" if held_out.figure.is_held_out else "the test set"
        return f"{text} On {where}, which chose nothing: {Verdict(held_out, self.planned).text}"

    def _over_seeds(self) -> str:
        result, lead, digits = self.comparison.estimate, self._lead(), self.comparison.digits
        if result.n == 1:
            return f"No verdict: {lead}, but one seed says nothing of the noise between seeds. Train more seeds."
        if result.p is None or result.ci95 is None:
            return f"No verdict: {lead} on every seed, so there is no spread by which to judge the noise."
        if self.outcome != "unresolved":
            text = f"{self.outcome.title()}: {lead}, which is beyond seed noise."
            return text + " Two seeds can agree by luck, so confirm it with more." * (result.n == 2)
        if result.p < ALPHA:
            reasons = [f"the best of {self._candidates} variants"] * (self._candidates > 1)
            reasons += ["a study to which seeds may be added"] * (not self.planned)
            return (
                f"Not resolved: {lead}, with p = {result.p:.2g}. That would do for one planned comparison, "
                f"but {' in '.join(reasons)} needs p < {self.level:.2g} at {result.n} seeds."
            )
        low, high = sorted(self.comparison.figure.sign * bound for bound in result.ci95)
        return (
            f"Not resolved: {lead}, which is within seed noise. "
            f"The seeds allow anything from a loss of {abs(low):.{digits}f} to a gain of {abs(high):.{digits}f}."
        )

    def _over_images(self) -> str:
        if not (both := self.comparison.with_images):
            return ""
        seeds = self.comparison.estimate
        if self.outcome in ("better", "worse"):
            if both.sign == seeds.sign:
                return "It holds when the draw of the test images is counted too."
            return (
                "But it is not shown once the draw of the test images is counted, so it may not hold on other images."
            )
        if self.outcome == "none":
            return (
                f"Between these very models, the difference is {'beyond' if both.sign else 'within'} the images' noise."
            )
        return ""

    def _over_margin(self, margin: float) -> str:
        if not (intervals := self._gain_intervals):
            return f"Without an interval over seeds, a gain of {margin:g} is neither shown nor ruled out."
        no_gain, no_loss = self.rules_out(margin)
        highest = f"{max(high for _, high in intervals):+z.{self.comparison.digits}f}"
        over = "seeds and test images" if self.comparison.with_images else "seeds"
        if no_gain:
            loss = ", and no such loss" if no_loss else ""
            return f"There is no gain as large as {margin:g}{loss}: over {over}, the gain is at most {highest}."
        if all(against_margin(bounds, margin).gain for bounds in intervals):
            return f"The gain is larger than {margin:g}, by the interval over {over}."
        if against_margin(intervals[0], margin).no_gain:
            return (
                f"The seeds alone would rule out a gain of {margin:g}, "
                f"but over seeds and test images it may reach {highest}."
            )
        return f"A gain of {margin:g} is not ruled out: over {over}, it may reach {highest}."


def judge(comparison: Comparison, tried: Sequence[Arm], planned: bool, margin: float | None = None) -> Verdict:
    """The one rule of `compare` and the report. `tried` holds the variants that the leading side was picked from."""
    selection = None if comparison.other_images else find_selection(comparison, tried, planned)
    # The paper's study is over, so its seeds are fixed.
    is_fixed = bool(planned) or comparison.a.context.source == comparison.b.context.source == PAPER
    return Verdict(comparison, is_fixed, selection, margin)
