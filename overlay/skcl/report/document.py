"""What a report is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from skcl.comparison.groups import Group
from skcl.comparison.results import Arm
from skcl.output.plot import Plot
from skcl.output.table import Table
from skcl.report.caveats import FoldedCaveat
from skcl.report.chart import Chart

Block = Table | Plot | Chart


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    notes: Sequence[str]
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Part:
    """One source of results. Nothing in it is computed from another's.

    It opens with its `findings` and `charts`, and then has its `scope`, `notes` and `caveats`. `headlines` are the
    tables that a terminal shows too.
    """

    title: str
    scope: str
    findings: Sequence[str]
    notes: Sequence[str]
    headlines: Sequence[Table]
    sections: Sequence[Section]
    charts: Sequence[Chart] = ()
    caveats: Sequence[FoldedCaveat] = ()


@dataclass(frozen=True)
class Supplement:
    """What a study adds to the report on one source: sections of its own, and published figures to set beside ours.

    `answer` is a sentence and its chart, with which the report then opens. `curves` holds a label and top-1 by epoch,
    and `gains` what a change to a variant is worth.
    """

    sections: Sequence[Section] = ()
    answer: tuple[str, Chart] | None = None
    curves: Mapping[Group, tuple[str, Sequence[Sequence[float]]]] = field(default_factory=dict)
    gains: Mapping[Arm, float] = field(default_factory=dict)
