"""Reading what a report wrote."""

import csv
from html.parser import HTMLParser

from skcl.comparison.groups import make_groups
from skcl.comparison.loading import load_results
from skcl.comparison.run_folders import read_scores


class Page(HTMLParser):
    """`unfolded` is the text that a reader sees before opening anything."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.unfolded, self._open = [], "", "", []
        self.feed(path.read_text(encoding="utf-8"))

    @property
    def caveats(self):
        return [found["data-code"] for _, found in self.tags if "data-code" in found]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag in ("details", "summary", "style"):
            self._open.append(tag)

    def handle_endtag(self, tag):
        if tag in ("details", "summary", "style"):
            self._open.pop()

    def handle_data(self, data):
        self.text += data
        if not self._open or self._open[-1] == "summary":
            self.unfolded += data


def table(page, name, *columns):
    """`name` may hold a star."""
    [path] = page.parent.glob(f"tables/{name}.csv")
    with path.open(encoding="utf-8") as file:
        return [tuple(row[column] for column in columns) for row in csv.DictReader(file)]


def groups_of(root, metric=None, **options):
    read_scores(arms := load_results([root]).arms)
    return make_groups(arms, metric, **options)
