"""The study's own runs: Tables 5 and 6 of "Where Does the Semantic Gain Come From?"."""

from pathlib import Path

from skcl.runs.config import RunConfig
from skcl.tables import read_rows

PAPER_TABLE = Path(__file__).with_name("paper_per_seed.csv")
_FIGURES = ("best", "last10", "half_a", "half_b", "many", "medium", "few")
# These change how a run is executed, and not what is trained.
_EXECUTION = {"workers", "compile", "precision"}


def paper_runs_like(config: RunConfig) -> list[dict[str, float | None]]:
    """The figures of each of the paper's seeds, if this run's variant, data and epochs are the paper's."""
    if set(config.changes) - _EXECUTION or (config.graph and config.graph.source != "shipped"):
        return []
    wanted = {
        "recipe": config.recipe,
        "variant": config.variant,
        "dataset": config.data.name,
        "epochs": str(config.epochs),
    }
    return [
        {key: float(row[key]) if row[key] else None for key in _FIGURES}
        for _, row in read_rows(PAPER_TABLE, (*wanted, *_FIGURES))
        if wanted.items() <= row.items()
    ]
