"""What the methods' own authors published: best-epoch top-1, in percent, at imbalance 100."""

from dataclasses import dataclass
from pathlib import Path

from skcl.comparison.results import RESNET32, Context
from skcl.settings import Settings
from skcl.tables import read_rows


@dataclass(frozen=True)
class Published:
    method: str
    epochs: int
    top1: float
    note: str = ""


METHOD_NAMES = {"bcl": "BCL", "concutmix": "ConCutMix", "skcl": "SKCL"}
# The first entry of a method is the row in SKCL's table, as the study quotes it. The others are the results
# that ConCutMix's authors give with their logs.
PUBLISHED = {
    "cifar100-lt": (
        Published("bcl", 200, 52.01),
        Published("concutmix", 200, 53.16),
        Published("skcl", 300, 54.02),
        Published("concutmix", 200, 53.15),
        Published("concutmix", 400, 55.06, "another recipe"),
    ),
    "cifar10-lt": (
        Published("bcl", 200, 84.31),
        Published("concutmix", 200, 86.07),
        Published("skcl", 300, 87.50),
        Published("concutmix", 200, 85.94),
    ),
}
_CURVES = Path(__file__).with_name("published_curves.csv")


def published_entries(context: Context) -> tuple[Published, ...]:
    """The figures that may stand beside these runs: none, unless they have ResNet-32 and one of the study's recipes."""
    # A table of scores may leave out its backbone and its batch size.
    is_alike = context.backbone in ("", RESNET32) and context.batch_size in (0, Settings().batch_size)
    return PUBLISHED.get(context.dataset, ()) if is_alike and context.recipe in ("official", "own") else ()


def published(context: Context) -> dict[str, Published]:
    """SKCL's table, by method."""
    return {entry.method: entry for entry in reversed(published_entries(context))}


def published_curves(context: Context, epochs: int) -> list[list[float]]:
    """The best top-1 so far, by epoch, in each of ConCutMix's published logs of this schedule."""
    if not published(context) or (context.dataset, context.recipe, epochs) != ("cifar100-lt", "official", 200):
        return []
    logs = ("best_so_far_log_a", "best_so_far_log_b")
    rows = [cells for _, cells in read_rows(_CURVES, logs)]
    return [[float(cells[log]) for cells in rows] for log in logs]
