import json
from operator import attrgetter

import pytest
from matplotlib.figure import Figure

from skcl.runs.folder import RunFolder


@pytest.fixture
def compare(skcl):
    def run(*arguments):
        outcome = skcl("compare", *arguments, "--json")
        assert outcome.status == 0, outcome.err
        return json.loads(outcome.out)

    return run


@pytest.fixture
def refusal(skcl):
    def run(*arguments):
        outcome = skcl("compare", *arguments)
        assert (outcome.status, outcome.out) == (2, "")
        return outcome.err

    return run


@pytest.fixture
def undrawn(monkeypatch):
    """The figures that were built, without the time that saving them takes."""
    figures = {}
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.setdefault(figure))
    return figures


@pytest.fixture
def recorded(monkeypatch):
    """`recorded(folders, {"data.warnings": [...]})` gives those runs' configs these values when they are read."""
    values, read = {}, RunFolder.config

    def config(folder):
        found = read(folder)
        for path, value in values.get(folder.path, {}).items():
            owner, _, name = path.rpartition(".")
            object.__setattr__(attrgetter(owner)(found) if owner else found, name, value)
        return found

    monkeypatch.setattr(RunFolder, "config", config)
    return lambda folders, changes: values.update({folder.path: changes for folder in folders})
