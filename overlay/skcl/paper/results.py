"""The study's own runs: Tables 5 and 6 of "Where Does the Semantic Gain Come From?"."""

from pathlib import Path

from skcl.comparison.budget import EXECUTION_SETTINGS
from skcl.comparison.results import PAPER, Results
from skcl.comparison.score_table import read_score_table
from skcl.runs.config import RunConfig

PAPER_TABLE = Path(__file__).with_name("paper_per_seed.csv")
PAPER_CREDIT = (
    "These are the figures of “Where Does the Semantic Gain Come From? A Reproduction and Extension of Semantic "
    "Knowledge-driven Contrastive Learning for Long-Tailed Recognition”, Tables 5 and 6. skcl did not measure them."
)
_FIGURES = ("best", "last10", "half_a", "half_b", "many", "medium", "few")


def paper_results() -> Results:
    return Results(read_score_table(PAPER_TABLE, PAPER).arms, notes={PAPER: [PAPER_CREDIT]})


def paper_runs_like(config: RunConfig) -> list[dict[str, float | None]]:
    """The figures of each of the paper's seeds, if this run's variant, data and epochs are the paper's."""
    if set(config.changes).difference(EXECUTION_SETTINGS) or (config.graph and config.graph.source != "shipped"):
        return []
    if config.backbone:
        return []
    wanted = (config.recipe, config.variant, config.data.name, config.epochs)
    return [
        {key: run.figures.get(key) for key in _FIGURES}
        for arm in paper_results().arms
        if (arm.context.recipe, arm.variant, arm.context.dataset, arm.epochs) == wanted
        for run in arm.runs.values()
    ]
