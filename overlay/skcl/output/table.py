"""A table of values, and its Markdown, CSV and LaTeX."""

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from rich.cells import cell_len

from skcl.output.text import for_latex, for_markdown, for_spreadsheet, interval, printable, signed

# `spread` holds (mean, SD or None), `margin` (mean, half of its 95% interval or None), and `interval` holds
# (low, high) of a gain, as `range` does of a score. `figure` is a number that is already text. Any cell may be None.
Kind = Literal["text", "figure", "count", "score", "gain", "ratio", "p", "spread", "margin", "interval", "range"]


def _score(value: float, digits: int) -> str:
    return f"{value:z.{digits}f}".replace("-", "−")


def _plus_minus(pair: tuple[float, float | None], digits: int) -> str:
    """Seeds that agree show no spread, which "± 0.00" would pass off as certainty."""
    mean, spread = pair
    return f"{mean:.{digits}f}" + (f" ± {spread:.{digits}f}" if spread and round(spread, digits) else "")


_SHOWN: dict[Kind, Callable[[Any, int], str]] = {
    "text": lambda text, _: printable(text),
    "figure": lambda text, _: printable(text),
    "count": lambda value, _: str(value),
    "score": _score,
    "gain": signed,
    "ratio": lambda value, _: _score(value, 3),
    "p": lambda value, _: "<0.001" if value < 0.001 else f"{value:.3f}",
    "spread": _plus_minus,
    "margin": _plus_minus,
    "interval": interval,
    "range": lambda bounds, digits: " to ".join(_score(bound, digits) for bound in bounds),
}
_CSV_SUFFIXES: dict[Kind, tuple[str, ...]] = {
    "spread": ("", " SD"),
    "margin": ("", " ±"),
    "interval": (" low", " high"),
    "range": (" low", " high"),
}
_ROWS_ON_A_PAGE, _CHARACTERS_ON_A_LINE = 35, 70


@dataclass(frozen=True)
class Table:
    """`name` names its files, and `digits` is the decimals of its scores and gains."""

    name: str
    title: str
    caption: str
    columns: Mapping[str, Kind]
    rows: Sequence[Sequence[Any]]
    digits: int = 2

    def shown(self) -> list[list[str]]:
        kinds = self.columns.values()
        return [
            ["–" if value is None else _SHOWN[kind](value, self.digits) for kind, value in zip(kinds, row, strict=True)]
            for row in self.rows
        ]


def filled_table(
    name: str, title: str, caption: str, columns: Mapping[str, Kind], rows: Sequence[Sequence[Any]], digits: int = 2
) -> Table | None:
    """The table without the columns that are empty on every row. None without rows."""
    kept = [index for index in range(len(columns)) if any(row[index] is not None for row in rows)]
    columns = dict(item for index, item in enumerate(columns.items()) if index in kept)
    return (
        Table(name, title, caption, columns, [[row[index] for index in kept] for row in rows], digits) if rows else None
    )


def table_files(table: Table) -> dict[str, bytes]:
    forms = {"md": as_markdown, "csv": as_csv, "tex": as_latex}
    return {f"{table.name}.{suffix}": render(table).encode() for suffix, render in forms.items()}


def as_text(table: Table) -> str:
    """For a terminal or a log."""
    rows, kinds = [list(table.columns), *table.shown()], table.columns.values()
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, width: int, kind: Kind) -> str:
        space = " " * (width - cell_len(cell))
        return cell + space if kind == "text" else space + cell

    header, *body = ("  ".join(map(padded, row, widths, kinds)).rstrip() for row in rows)
    rule = "─" * (sum(widths) + 2 * len(widths) - 2)
    return "\n".join(filter(None, [printable(table.title), header, rule, *body, printable(table.caption)]))


def as_markdown(table: Table) -> str:
    rules = [":--" if kind == "text" else "--:" for kind in table.columns.values()]
    header, *body = ([for_markdown(cell) for cell in row] for row in [list(table.columns), *table.shown()])
    lines = ["| " + " | ".join(row) + " |" for row in [header, rules, *body]]
    return f"**{for_markdown(table.title)}.** {for_markdown(table.caption)}\n\n" + "\n".join(lines) + "\n"


def as_csv(table: Table) -> str:
    """Numbers are bare, one a cell, so that a spreadsheet can calculate with them."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(title + suffix for title, kind in table.columns.items() for suffix in _CSV_SUFFIXES.get(kind, [""]))
    for row in table.rows:
        cells: list[str] = []
        for kind, value in zip(table.columns.values(), row, strict=True):
            parts = (value or (None, None)) if kind in _CSV_SUFFIXES else (value,)
            cells += [_csv_cell(kind, part, table.digits) for part in parts]
        writer.writerow(cells)
    return text.getvalue()


def _csv_cell(kind: Kind, value: Any, digits: int) -> str:
    if value is None:
        return ""
    if kind in ("text", "figure"):
        return for_spreadsheet(value)
    return format(value, {"count": "d", "ratio": "z.3f", "p": ".3g"}.get(kind, f"z.{digits}f"))


def as_latex(table: Table) -> str:
    """A float that shrinks to the line, or a longtable where one page is not enough."""
    alignment = "".join("l" if kind == "text" else "r" for kind in table.columns.values())
    header, *body = (" & ".join(map(for_latex, row)) + r" \\" for row in [list(table.columns), *table.shown()])
    # LaTeX numbers tables itself.
    title = table.title.partition(": ")[2] if table.title.startswith("Table ") else table.title
    caption = rf"\caption{{{for_latex(f'{title}. {table.caption}')}}}\label{{tab:{table.name}}}"
    head = [r"\toprule", header, r"\midrule"]
    if len(body) > _ROWS_ON_A_PAGE:
        # A longtable cannot be scaled, so its font must suit its width.
        characters = sum(max(map(len, column)) for column in zip(table.columns, *table.shown(), strict=True))
        size = r"\scriptsize" if characters <= _CHARACTERS_ON_A_LINE else r"\tiny"
        start = [rf"\begingroup{size}\setlength{{\tabcolsep}}{{1.5pt}}", rf"\begin{{longtable}}{{{alignment}}}"]
        start += [caption + r" \\", *head, r"\endfirsthead", *head, r"\endhead"]
        end = [r"\end{longtable}", r"\endgroup"]
    else:
        start = [r"\begin{table}[htbp]", r"\centering", caption, r"\smallskip"]
        start += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
        start += [rf"\begin{{tabular}}{{{alignment}}}", *head]
        end = [r"\end{tabular}}", r"\end{table}"]
    return "\n".join([r"% Needs \usepackage{booktabs,graphicx,longtable}", *start, *body, r"\bottomrule", *end, ""])
