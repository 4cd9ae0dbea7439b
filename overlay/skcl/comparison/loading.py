"""From the paths that a user names to results.

Run folders are one source, tables of predictions are another, and so is each table of results.
"""

from collections.abc import Sequence
from pathlib import Path

from skcl.comparison.prediction_table import is_prediction_table, read_prediction_tables
from skcl.comparison.results import GIVEN, PAPER, RUN_FOLDERS, Problem, Results
from skcl.comparison.run_folders import read_run_folders
from skcl.comparison.score_table import TableOptions, read_score_table
from skcl.errors import UserError, listing
from skcl.runs.folder import RunFolder, find_runs


def load_results(
    paths: Sequence[Path],
    paper: Results | None = None,
    expected: Sequence[Path] = (),
    options: TableOptions | None = None,
    beside: Sequence[Path] = (),
) -> Results:
    """`paper` is the paper's own table, to add. `expected` names run folders that are missing if they are not found.

    `options` say how to read CSV files. `beside` holds runs that these will meet.
    """
    options = options or TableOptions()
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

    if (options.columns or options.unit) and not tables:
        raise UserError("--column and --unit say how to read a CSV file, and none is named. Leave them out.")

    results = read_run_folders(folders.values(), [run for path in beside if path.is_dir() for run in find_runs(path)])
    results.strays[RUN_FOLDERS] += [
        Problem("missing", str(path), "No run is there.") for place, path in vacant.items() if place not in folders
    ]
    sources = {RUN_FOLDERS, PAPER, GIVEN}

    def source_for(name: str) -> str:
        source, copies = name, 1
        while source in sources:
            copies += 1
            source = f"{name}-{copies}"
        sources.add(source)
        return source

    if predictions := [path for path in tables.values() if is_prediction_table(path, options.columns)]:
        source = source_for(predictions[0].name if len(predictions) == 1 and not beside else "predictions")
        results.add(read_prediction_tables(predictions, source, options))
    for path in tables.values():
        if path not in predictions:
            results.add(read_score_table(path, source_for(path.name), options))
    if paper:
        results.add(paper)
    return results
