"""From the paths that a user names to results. Run folders are one source, each CSV file another."""

from collections.abc import Sequence
from pathlib import Path

from skcl.comparison.results import PAPER, RUN_FOLDERS, Problem, Results
from skcl.comparison.run_folders import read_predictions, read_run_folders
from skcl.comparison.score_table import TableOptions, read_score_table
from skcl.errors import UserError, listing
from skcl.paper.results import paper_arms
from skcl.runs.folder import RunFolder, find_runs


def load_results(
    paths: Sequence[Path],
    paper: bool = False,
    by_class: bool = False,
    expected: Sequence[Path] = (),
    options: TableOptions | None = None,
) -> Results:
    """`paper` adds the paper's own table. `expected` names run folders that are missing if they are not found.

    `by_class` also reads each run's test predictions, and `options` say how to read CSV files.
    """
    if not paths and not paper:
        raise UserError("Name a folder of runs or a CSV file of results, or add --paper for the paper's own table.")
    folders: dict[Path, RunFolder] = {}
    tables: dict[Path, Path] = {}
    vacant = {path.resolve(): path for path in expected}
    for path in (path.expanduser() for path in paths):
        if path.is_dir():
            found = find_runs(path)
            folders |= {folder.path.resolve(): folder for folder in found}
            # Training makes `seed3` before it writes anything there.
            empty = [seed for seed in path.rglob("seed[0-9]*") if "@" in seed.parent.name and seed.is_dir()]
            vacant |= {place.resolve(): place for place in empty or ([] if found else [path])}
        elif path.name in ("config.json", "metrics.jsonl"):
            raise UserError(f"{path} is one file of a run. Name its folder, {path.parent}.")
        elif path.exists():
            tables.setdefault(path.resolve(), path)
        else:
            raise UserError(f"There is no {path}. Name a folder of runs or a CSV file of results.")
    if paths and not (folders or tables or expected):
        raise UserError(f"Found no run in {listing(paths)}. Name the folder that training wrote to: its --out.")

    if options and (options.columns or options.unit) and not tables:
        raise UserError("--column and --unit say how to read a CSV file, and none is named. Leave them out.")

    results = read_run_folders(folders.values())
    for arm in results.arms if by_class else ():
        read_predictions(arm)
    results.strays[RUN_FOLDERS] += [
        Problem("missing", str(path), "No run is there.") for place, path in vacant.items() if place not in folders
    ]
    sources = {RUN_FOLDERS, PAPER}
    for path in tables.values():
        source, copies = path.name, 1
        while source in sources:
            copies += 1
            source = f"{path.name}-{copies}"
        sources.add(source)
        table = read_score_table(path, source, options)
        results.arms += table.arms
        results.strays |= table.strays
        results.notes |= table.notes
    if paper:
        results.arms += paper_arms()
    return results
