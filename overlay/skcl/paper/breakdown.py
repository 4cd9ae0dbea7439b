"""A claimed gain over BCL, split into pipeline, schedule and graph: the paper's section 4.3."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from skcl.comparison.difference import Comparison, paired
from skcl.comparison.groups import Group
from skcl.comparison.results import Arm, Context
from skcl.paper.published import published

# ConCutMix + SKCL: the paper's choice, then what stands in for it.
GRAPH_VARIANTS = ("skcl_full05", "skcl_full")


@dataclass(frozen=True)
class GainPart:
    """Best-epoch means over every finished seed, as the paper takes them. A published step has no `comparison`."""

    title: str
    source: str
    before: float
    after: float
    comparison: Comparison | None = None

    @property
    def gain(self) -> float:
        return self.after - self.before


@dataclass(frozen=True)
class Breakdown:
    """`baselines` is ConCutMix at each length, the shortest first. `with_graph` is at its own longest."""

    context: Context
    baselines: Sequence[Arm]
    with_graph: Arm | None
    pipeline: GainPart | None
    schedule: GainPart | None
    graph: GainPart | None
    claim: GainPart | None
    total: float | None


def breakdowns(groups: Sequence[Group]) -> list[Breakdown]:
    """One for each context of the official recipe that has ConCutMix or ConCutMix + SKCL."""
    lengths = defaultdict(list)
    for group in groups:
        if group.context.recipe == "official":
            lengths[group.context].append(group)
    found = [_breakdown(context, sorted(members, key=lambda g: g.epochs)) for context, members in lengths.items()]
    return [breakdown for breakdown in found if breakdown.baselines or breakdown.with_graph]


def _breakdown(context: Context, groups: Sequence[Group]) -> Breakdown:
    def by_epochs(variant: str) -> dict[int, Arm]:
        return {group.epochs: arm for group in groups if (arm := group.variant(variant)) and arm.values("best")}

    baselines = by_epochs("concutmix")
    with_graph = next(filter(None, map(by_epochs, GRAPH_VARIANTS)), {})
    table = published(context)
    claimed = (table["concutmix"].epochs, table["skcl"].epochs) if table else None
    shared = baselines.keys() & with_graph.keys()

    pipeline = schedule = graph = claim = total = None
    # The claim's own lengths where they were run; otherwise the longest that both methods have.
    long = claimed[1] if claimed and claimed[1] in shared else max(shared or baselines, default=0)
    short = claimed[0] if claimed and claimed[0] in baselines and claimed[0] < long else min(baselines, default=0)
    if short < long:
        schedule = _measured(f"{short} → {long} epochs", baselines[short], baselines[long])
    if long in shared:
        graph = _measured(f"Semantic graph ({with_graph[long]})", baselines[long], with_graph[long])
    if table:
        pipeline = GainPart("BCL → ConCutMix", "published", table["bcl"].top1, table["concutmix"].top1)
        claim = GainPart("Claimed by SKCL", "published", table["bcl"].top1, table["skcl"].top1)
        if schedule and graph and (short, long) == claimed:
            total = pipeline.gain + schedule.gain + graph.gain
    shown = with_graph.get(long) or (with_graph[max(with_graph)] if with_graph else None)
    return Breakdown(context, list(baselines.values()), shown, pipeline, schedule, graph, claim, total)


def _measured(title: str, before: Arm, after: Arm) -> GainPart:
    means = (fmean(arm.values("best")) for arm in (before, after))
    return GainPart(title, "measured", next(means), next(means), paired(after, before, "best"))
