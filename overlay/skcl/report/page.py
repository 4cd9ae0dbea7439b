"""The report as one HTML page that needs no other file, and as Markdown."""

import base64
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from skcl import __version__
from skcl.output.plot import plot_files
from skcl.output.table import Table, as_markdown, table_files
from skcl.output.text import for_markdown, printable
from skcl.report.document import Part

PAGE = "report.html"


def page_files(parts: Sequence[Part], title: str) -> dict[str, bytes]:
    """The page in both forms, and each of its tables and figures, by file name."""
    files = {PAGE: as_html(parts, title).encode(), "report.md": as_markdown_page(parts, title).encode()}
    for block in (block for part in parts for section in part.sections for block in section.blocks):
        folder, made = ("tables", table_files(block)) if isinstance(block, Table) else ("figures", plot_files(block))
        files |= {f"{folder}/{name}": content for name, content in made.items()}
    return files


def as_html(parts: Sequence[Part], title: str) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": lambda content: base64.b64encode(content).decode(), "printable": printable}
    environment.tests["table"] = lambda block: isinstance(block, Table)
    return environment.get_template("page.html.j2").render(title=title, parts=parts, version=__version__)


def as_markdown_page(parts: Sequence[Part], title: str) -> str:
    paragraphs = [f"# {title}"]
    for part in parts:
        paragraphs += [f"## {for_markdown(part.title)}", for_markdown(part.scope)]
        paragraphs.append("\n".join(f"- {for_markdown(finding)}" for finding in part.findings))
        paragraphs += map(for_markdown, part.notes)
        for section in part.sections:
            paragraphs += [f"### {for_markdown(section.title)}", *map(for_markdown, section.notes)]
            for block in section.blocks:
                if isinstance(block, Table):
                    paragraphs.append(as_markdown(block).rstrip())
                else:
                    name, caption = for_markdown(block.title), for_markdown(block.caption)
                    paragraphs += [f"![{name}](figures/{block.name}.png)", f"**{name}.** {caption}"]
    return "\n\n".join(paragraphs) + "\n"
