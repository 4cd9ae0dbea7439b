"""What a comparison shows, in plain words."""

from skcl.comparison.budget import budget_differences
from skcl.comparison.difference import Comparison
from skcl.scoring.seeds import ALPHA, Estimate, against_margin


def verdict(comparison: Comparison, margin: float | None = None) -> str:
    """It opens with what the seeds show. `margin` is the smallest difference that would matter, in points."""
    sentences = [_over_seeds(comparison), _over_images(comparison)]
    if margin:
        sentences.append(_over_margin(comparison, margin))
    if budget_differences(comparison.a, comparison.b):
        sentences.append("The budgets differ, so this does not test the method alone.")
    if comparison.a.diverged or comparison.b.diverged:
        sentences.append("Runs that diverged are not counted.")
    return " ".join(filter(None, sentences))


def rules_out(comparison: Comparison, margin: float) -> tuple[bool | None, bool | None]:
    """Whether every interval rules out a gain, and a loss, of `margin` points. None without an interval."""
    found = [against_margin(result, margin) for result in _intervals(comparison)]
    if not found:
        return None, None
    return all(one.no_gain for one in found), all(one.no_loss for one in found)


def _intervals(comparison: Comparison) -> list[Estimate]:
    return [result for result in (comparison.estimate, comparison.with_images) if result and result.ci95]


def _over_seeds(comparison: Comparison) -> str:
    a, b, result = comparison.a, comparison.b, comparison.estimate
    first, second = (str(a), str(b)) if str(a) != str(b) else ("A", "B")
    if result.mean == 0:
        lead = f"{first} is level with {second}"
    else:
        lead = f"{first} is {abs(result.mean):.2f} points {'above' if result.mean > 0 else 'below'} {second}"
    if result.n == 1:
        return f"No verdict: {lead}, but one seed gives no interval. Train more seeds."
    if result.ci95 is None or result.p is None:
        return f"No verdict: {lead} on every seed, so there is no spread by which to judge the noise."
    if result.p < ALPHA:
        text = f"{'Better' if result.mean > 0 else 'Worse'}: {lead}, which is beyond seed noise."
        return text + " Two seeds can agree by luck, so confirm it with more." * (result.n == 2)
    low, high = result.ci95
    return (
        f"Not resolved: {lead}, which is within seed noise. "
        f"The seeds allow anything from a loss of {abs(low):.2f} to a gain of {abs(high):.2f}."
    )


def _over_images(comparison: Comparison) -> str:
    if not (both := comparison.with_images):
        return ""
    seeds = comparison.estimate
    if seeds.sign:
        if both.sign == seeds.sign:
            return "It holds when the draw of the test images is counted too."
        return "But it is not shown once the draw of the test images is counted, so it may not hold on other images."
    if both.sign:
        return f"After the last epoch, the {'gain' if both.sign > 0 else 'loss'} is beyond the noise of the images."
    return ""


def _over_margin(comparison: Comparison, margin: float) -> str:
    if not (intervals := _intervals(comparison)):
        return f"Without an interval, a gain of {margin:g} is neither shown nor ruled out."
    no_gain, no_loss = rules_out(comparison, margin)
    highest = max(result.ci95[1] for result in intervals if result.ci95)
    over = "seeds and test images" if comparison.with_images else "seeds"
    if no_gain:
        loss = ", and no such loss" if no_loss else ""
        return f"There is no gain as large as {margin:g}{loss}: over {over}, the interval ends at {highest:+z.2f}."
    if all(against_margin(result, margin).gain for result in intervals):
        return f"The gain is larger than {margin:g}, by the interval over {over}."
    if against_margin(comparison.estimate, margin).no_gain:
        return (
            f"The seeds alone would rule out a gain of {margin:g}, "
            f"but over seeds and test images the interval reaches {highest:+z.2f}."
        )
    return f"A gain of {margin:g} is not ruled out: over {over}, the interval reaches {highest:+z.2f}."
