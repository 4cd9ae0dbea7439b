"""A result that shows itself: as text in a terminal, and as HTML in a notebook."""

from abc import ABC, abstractmethod
from html import escape

from skcl.output.table import Table, as_text
from skcl.output.text import printable


class Printed(ABC):
    @abstractmethod
    def blocks(self) -> list[str | Table]:
        """Its lines and tables, in order. An empty line parts paragraphs."""

    def __str__(self) -> str:
        return "\n".join(printable(block) if isinstance(block, str) else as_text(block) for block in self.blocks())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        blocks = (_element("p", block) if isinstance(block, str) else _table(block) for block in self.blocks() if block)
        # The classes keep a notebook from reading a name's dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


def _element(tag: str, text: str, align: str = "left") -> str:
    return f'<{tag} style="text-align: {align}">{escape(printable(text))}</{tag}>' if text or tag != "p" else ""


def _table(table: Table) -> str:
    aligns = ["left" if kind == "text" else "right" for kind in table.columns.values()]

    def row(tag: str, cells: list[str]) -> str:
        return f"<tr>{''.join(_element(tag, *cell) for cell in zip(cells, aligns, strict=True))}</tr>"

    head, body = row("th", list(table.columns)), "".join(row("td", cells) for cells in table.shown())
    grid = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return _element("p", table.title) + grid + _element("p", table.caption)
