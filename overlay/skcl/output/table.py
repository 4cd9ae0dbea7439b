"""A table of values, and its Markdown, CSV and LaTeX."""

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import Any, Literal

from rich.cells import cell_len

from skcl.output.text import for_latex, for_markdown, for_spreadsheet, interval, printable, signed

# `spread` holds (mean, SD or None), `margin` (mean, half of its 95% interval or None), and `ranked` adds a `Standing`
# or None to those two. `interval` holds (low, high) of a gain, as `range` does of a score. `figure` is a number that
# is already text. Any cell may be None.
Kind = Literal[
    "text", "figure", "count", "score", "gain", "ratio", "p", "spread", "margin", "ranked", "interval", "range"
]
Standing = Literal["best", "tie", "beaten", "no verdict", "not ranked"]
_MARKS = {"tie": " †", "no verdict": " ?", "not ranked": " ‡"}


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
    "ranked": lambda cell, digits: _plus_minus(cell[:2], digits) + _MARKS.get(cell[2], ""),
    "interval": interval,
    "range": lambda bounds, digits: " to ".join(_score(bound, digits) for bound in bounds),
}
_CSV_SUFFIXES: dict[Kind, tuple[str, ...]] = {
    "spread": ("", " SD"),
    "margin": ("", " ±"),
    "ranked": ("", " ±", " standing"),
    "interval": (" low", " high"),
    "range": (" low", " high"),
}
Style = Callable[[str], str]
_ROWS_ON_A_PAGE, _CHARACTERS_ON_A_LINE = 35, 70


@dataclass(frozen=True)
class Table:
    """`name` names its files, and `digits` is the decimals of its scores and gains.

    `spans` gives a heading in two levels, of which neighbours share the upper one. `blocks` gives a title to the rows
    from an index on.
    """

    name: str
    title: str
    caption: str
    columns: Mapping[str, Kind]
    rows: Sequence[Sequence[Any]]
    digits: int = 2
    spans: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    blocks: Mapping[int, str] = field(default_factory=dict)

    def shown(self) -> list[list[str]]:
        kinds = self.columns.values()
        return [
            ["–" if value is None else _SHOWN[kind](value, self.digits) for kind, value in zip(kinds, row, strict=True)]
            for row in self.rows
        ]

    def is_best(self, row: int, column: int) -> bool:
        cell = self.rows[row][column]
        return list(self.columns.values())[column] == "ranked" and cell is not None and cell[2] == "best"

    def headings(self) -> tuple[list[tuple[str, int]], list[str]]:
        """The upper headings with the number of columns of each, if there are any, and the lower ones."""
        levels = [self.spans.get(heading, ("", heading)) for heading in self.columns]
        upper = [(text, len(list(run))) for text, run in groupby(text for text, _ in levels)]
        return upper if self.spans else [], [text for _, text in levels]

    def lines(self, row: Callable[[list[str]], str], title: Style, escape: Style, bold: Style) -> list[str]:
        """Its body in some medium: a line for each row, and one for each block's title."""
        found = []
        for index, cells in enumerate(self.shown()):
            found += [title(escape(self.blocks[index]))] if index in self.blocks else []
            found.append(row([bold(escape(x)) if self.is_best(index, at) else escape(x) for at, x in enumerate(cells)]))
        return found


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
    """For a terminal or a log, where a star stands for bold."""
    rows, kinds = [list(map(printable, table.columns)), *table.shown()], table.columns.values()
    columns = zip(zip(*rows, strict=True), kinds, strict=True)
    widths = [max(map(cell_len, column)) + (kind == "ranked") for column, kind in columns]

    def padded(cell: str, width: int, kind: Kind) -> str:
        space = " " * (width - cell_len(cell))
        return cell + space if kind == "text" else space + cell

    def line(cells: list[str]) -> str:
        return "  ".join(map(padded, cells, widths, kinds)).rstrip()

    header, body = line(rows[0]), table.lines(line, "{}:".format, printable, "*{}".format)
    rule = "─" * (sum(widths) + 2 * len(widths) - 2)
    return "\n".join(filter(None, [printable(table.title), header, rule, *body, printable(table.caption)]))


def as_markdown(table: Table) -> str:
    rules = [":--" if kind == "text" else "--:" for kind in table.columns.values()]

    def line(cells: list[str]) -> str:
        return "| " + " | ".join(cells + [""] * (len(rules) - len(cells))) + " |"

    lines = [line(list(map(for_markdown, table.columns))), line(rules)]
    lines += table.lines(line, lambda title: line([f"*{title.strip()}*"]), for_markdown, "**{}**".format)
    return f"**{for_markdown(table.title)}.** {for_markdown(table.caption)}\n\n" + "\n".join(lines) + "\n"


def as_csv(table: Table) -> str:
    """Numbers are bare, one a cell, so that a spreadsheet can calculate with them."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    headings = [title + suffix for title, kind in table.columns.items() for suffix in _CSV_SUFFIXES.get(kind, [""])]
    writer.writerow(["Setting"] * bool(table.blocks) + list(map(for_spreadsheet, headings)))
    block: list[str] = []
    for index, row in enumerate(table.rows):
        block = [for_spreadsheet(table.blocks[index])] if index in table.blocks else block
        cells = list(block)
        for kind, value in zip(table.columns.values(), row, strict=True):
            parts = (value or [None] * len(_CSV_SUFFIXES[kind])) if kind in _CSV_SUFFIXES else (value,)
            cells += [_csv_cell(kind, part, table.digits) for part in parts]
        writer.writerow(cells)
    return text.getvalue()


def _csv_cell(kind: Kind, value: Any, digits: int) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return for_spreadsheet(value)
    return format(value, {"count": "d", "ratio": "z.3f", "p": ".3g"}.get(kind, f"z.{digits}f"))


def as_latex(table: Table) -> str:
    """A float that shrinks to the line, or a longtable where one page is not enough."""
    alignment = "".join("l" if kind in ("text", "ranked") else "r" for kind in table.columns.values())

    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    def block(title: str) -> str:
        return rf"\addlinespace\multicolumn{{{len(alignment)}}}{{l}}{{\emph{{{title}}}}} \\"

    upper, lower = table.headings()
    header, body = [line(list(map(for_latex, lower)))], table.lines(line, block, for_latex, r"\textbf{{{}}}".format)
    if upper:
        ends = accumulate(span for _, span in upper)
        rules = (
            rf"\cmidrule(lr){{{end - span + 1}-{end}}}" for (text, span), end in zip(upper, ends, strict=True) if text
        )
        header[:0] = [
            line([rf"\multicolumn{{{span}}}{{c}}{{{for_latex(text)}}}" for text, span in upper]),
            "".join(rules),
        ]
    # LaTeX numbers tables itself.
    title = table.title.partition(": ")[2] if table.title.startswith("Table ") else table.title
    caption = rf"\caption{{{for_latex(f'{title}. {table.caption}')}}}\label{{tab:{table.name}}}"
    head = [r"\toprule", *header, r"\midrule"]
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
