"""What the measured redundancy shows, in plain words."""

from typing import Literal

from skcl.paper.redundancy.measure import Redundancy
from skcl.scoring.seeds import ALPHA


def verdict(found: Redundancy) -> str:
    """The overlap is judged against its ceiling, since a model with few errors cannot reach 100%."""
    part = found.overall
    if part.errors_on_edges is None:
        return "No verdict: the model makes no error, so it shows no confusion for the graph to match or to mend."
    if found.chance == 100:
        return "No verdict: every other class is a neighbour. Lower --k."
    figures = (
        f"{part.errors_on_edges:.1f}% of the model's errors ({part.on_edges:,} of {part.errors:,}) fall on an edge, "
        f"against {found.chance:.3g}% by chance. The overlap is {part.percent:.1f}% where these errors allow at most "
        f"{part.ceiling:.1f}%, and a random graph would get {found.ceiling_chance:.3g}%."
    )
    if found.p >= ALPHA or part.errors_on_edges <= found.chance:
        return (
            f"Not shown to be known: {figures} The graph is new to the model or wrong, "
            "or the errors are too few to tell."
        )
    return f"{how_well_known(part.percent, part.ceiling, found.chance).capitalize()} known: {figures}"


def how_well_known(overlap: float, ceiling: float, chance: float) -> Literal["largely", "partly"]:
    """Whether the overlap is half of the way from a random graph's to its ceiling. All are in percent."""
    return "largely" if overlap >= (ceiling * chance / 100 + ceiling) / 2 else "partly"
