"""Which column of someone's table of results means what, and the `--column` options that would say so."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from skcl.comparison.budget import BUDGET_SETTINGS
from skcl.errors import UserError, listing, unknown
from skcl.scoring.figures import FIGURES
from skcl.tables import column_key, read_headings

# Elsewhere `views` is a number, which is the method's to choose. A subset's seed may follow the run's.
_SETTINGS = sorted(BUDGET_SETTINGS - {"views", "subset_seed"})
BUDGET_COLUMNS = ("data", "imbalance", "backbone", "image_size", "optimizer", *_SETTINGS)
COLUMNS = (
    "variant",
    "epochs",
    "seed",
    "run",
    "state",
    "recipe",
    "dataset",
    "engine",
    "epoch",
    *FIGURES,
    *BUDGET_COLUMNS,
)
# What a table with a row for each image has besides.
IMAGE_COLUMNS = ("image", "label", "prediction", "group", "train_count", "split")
# Other headings whose meaning leaves no doubt. They also count after a tracker's prefix, as in `config.lr`.
SYNONYMS: dict[str, tuple[str, ...]] = {
    "state": ("status",),
    "epoch": ("step", "global_step", "iteration", "iter"),
    "balanced": ("balanced_accuracy", "balanced_acc"),
    "epochs": ("num_epochs", "n_epochs", "max_epochs"),
    "dataset": ("data",),
    "imbalance": ("imbalance_ratio", "imbalance_factor", "imb_ratio", "imb_factor"),
    "backbone": ("arch", "architecture"),
    "batch_size": ("bs",),
    "learning_rate": ("lr",),
    "weight_decay": ("wd",),
}
_PREFIX = re.compile(r"^(config|params|parameters|hparams|args|sys)[./]", re.IGNORECASE)
# What a heading may mean, the likeliest first. These are only ever suggested.
_LIKELY = {
    "variant": ("variant|method|algo", "loss.?(type|name|fn)|model|group", "name"),
    "seed": ("seed", "trial|repeat"),
    "last10": ("(test|val|eval).*(acc|top.?1)", "acc|top.?1|score"),
}
_NO_ACCURACY = re.compile(r"(?<![a-z])(err|error|loss)(?![a-z])", re.IGNORECASE)


def parse_columns(assignments: Iterable[str]) -> dict[str, str]:
    """`OURS=THEIRS` texts, by our name. An empty THEIRS says that the file has no such column."""
    names, chosen = {column_key(column): column for column in (*COLUMNS, *IMAGE_COLUMNS)}, {}
    for assignment in assignments:
        ours, equals, theirs = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise UserError(f"--column takes OURS=THEIRS, such as last10=val/acc; got '{assignment}'.")
        if not (column := names.get(column_key(ours))):
            raise UserError(
                f"--column takes skcl's name first, and then the file's. {unknown('name', ours, names.values())}"
            )
        if column in chosen:
            raise UserError(f"--column gives {column} twice. Keep one.")
        if column in FIGURES and FIGURES[column].definition.is_accuracy and _NO_ACCURACY.search(theirs):
            raise UserError(
                f"--column {assignment}: that seems to be an error or a loss, and {column} is an accuracy. "
                "Read a cross-entropy as nll."
            )
        chosen[column] = theirs
    return chosen


def find_columns(path: Path, chosen: Mapping[str, str], needs_seed: bool) -> tuple[dict[str, str], list[str]]:
    """The file's heading for each of `COLUMNS` that it has, and the headings that are left over."""
    known = {column_key(name) for name in (*COLUMNS, *chosen.values())} - {""}
    headings = read_headings(path, lambda cell: column_key(cell) in known or any(_likely(c, [cell]) for c in _LIKELY))
    by_key = {column_key(heading): heading for heading in headings if heading}
    found = {column: by_key[column_key(theirs)] for column, theirs in chosen.items() if column_key(theirs) in by_key}
    for exact in (True, False):
        for column in COLUMNS:
            if column in found or chosen.get(column) == "":
                continue
            # `data` stands for the data set unless another column does.
            names = {column_key(name) for name in (column, *SYNONYMS.get(column, ()))}
            free = [heading for heading in by_key.values() if heading not in found.values()]
            if exact:
                fitting = [h for h in free if column_key(h) == column_key(column) and column != "data"]
            else:
                fitting = [h for h in free if column_key(_PREFIX.sub("", h)) in names]
            if fitting:
                found[column] = fitting[0]
    others = [heading for heading in by_key.values() if heading not in found.values()]
    if absent := [theirs for column, theirs in chosen.items() if theirs and column in COLUMNS and column not in found]:
        raise UserError(f"{path} has no column named {listing(absent)}. It has: {listing(by_key.values(), 30)}.")
    lacking = [column for column in ("variant", "seed")[: 1 + needs_seed] if column not in found]
    lacking += [] if found.keys() & FIGURES.keys() else ["last10"]
    if lacking:
        raise _unreadable(path, lacking, others)
    return found, others


def _likely(column: str, headings: Sequence[str]) -> list[str]:
    if column in FIGURES:
        headings = [heading for heading in headings if not _NO_ACCURACY.search(heading)]
    patterns = _LIKELY[column]
    return list(dict.fromkeys(h for pattern in patterns for h in headings if re.search(pattern, h, re.IGNORECASE)))


def _unreadable(path: Path, lacking: Sequence[str], others: Sequence[str]) -> UserError:
    options = []
    for column in lacking:
        heading = next(iter(_likely(column, others)), "HEADING")
        ours = "best" if column == "last10" and re.search("best|max", heading, re.IGNORECASE) else column
        options.append("--column " + shlex.quote(f"{ours}={heading}"))
    parts = listing("accuracy" if column == "last10" else column for column in lacking)
    text = f"{path} has no column that skcl knows for: {parts}. Say which to read, for instance: {' '.join(options)}"
    if others:
        text += f"\nIts other columns are: {listing(others, 30)}."
    if "last10" in lacking:
        text += f"\nA figure is one of: {', '.join(FIGURES)}."
        text += "\nA table with a row for each image needs the columns label and prediction."
    if "seed" in lacking:
        text += "\nWithout seeds, `skcl compare --unpaired` reads it."
    return UserError(text)
