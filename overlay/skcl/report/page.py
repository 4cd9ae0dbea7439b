"""The report as one HTML page that needs no other file, and as Markdown."""

import base64
import re
from collections.abc import Iterator, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from skcl import __version__
from skcl.output.plot import plot_files
from skcl.output.table import Table, as_markdown, table_files
from skcl.output.text import counted, for_markdown, printable
from skcl.report.chart import Chart, chart_plot
from skcl.report.document import Block, Part

PAGE = "report.html"


def page_files(parts: Sequence[Part], title: str) -> dict[str, bytes]:
    """The page in both forms, and each of its tables and figures, by file name."""
    files = {PAGE: as_html(parts, title).encode(), "report.md": as_markdown_page(parts, title).encode()}
    for part in parts:
        for block in (*part.charts, *(block for section in part.sections for block in section.blocks)):
            if isinstance(block, Table):
                folder, made = "tables", table_files(block)
            else:
                folder, made = "figures", plot_files(chart_plot(block) if isinstance(block, Chart) else block)
            files |= {f"{folder}/{name}": content for name, content in made.items()}
    return files


def as_html(parts: Sequence[Part], title: str) -> str:
    return template("page.html.j2").render(title=title, parts=parts, version=__version__)


def template(name: str) -> Template:
    """One of this folder's, in which all text is escaped."""
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": lambda content: base64.b64encode(content).decode(), "printable": printable}
    environment.filters |= {"across": _across, "counted": counted}
    environment.tests |= {"table": lambda x: isinstance(x, Table), "chart": lambda x: isinstance(x, Chart)}
    return environment.get_template(name)


def _across(value: float, limits: tuple[float, float]) -> str:
    """Where a value lies in a chart's width."""
    low, high = limits
    return f"{100 * min(1.0, max(0.0, (value - low) / (high - low))):.2f}%"


def as_markdown_page(parts: Sequence[Part], title: str) -> str:
    return "\n\n".join([f"# {title}", *(text for part in parts for text in _paragraphs(part) if text)]) + "\n"


def _paragraphs(part: Part) -> Iterator[str]:
    yield f"## {for_markdown(part.title)}"
    yield from (f"**{for_markdown(finding).strip()}**" for finding in part.findings)
    yield from map(_block, part.charts)
    yield from map(for_markdown, [part.scope, *part.notes])
    yield "### Caveats" * bool(part.caveats)
    for caveat in part.caveats:
        yield f"- {_item(caveat.sentence)}"
        if caveat.examples:
            yield f"  <details><summary>{counted(len(caveat.examples), 'detail')}</summary>"
            yield "\n".join(f"  - {_item(example)}" for example in caveat.examples)
            yield "  </details>"
    for section in part.sections:
        yield f"### {for_markdown(section.title)}"
        yield from map(_item, section.notes)
        yield from map(_block, section.blocks)


def _item(text: str) -> str:
    """A line may start with a name, such as `- x` or `1. x`, that Markdown would take for a list."""
    return re.sub(r"^(\d*)([-+.)])", r"\1\\\2", for_markdown(text).strip())


def _block(block: Block) -> str:
    if isinstance(block, Table):
        return as_markdown(block).rstrip()
    name, caption = for_markdown(block.title).strip(), for_markdown(block.caption)
    return f"![{name}](figures/{block.name}.png)\n\n**{name}.** {caption}"
