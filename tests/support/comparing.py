"""Fixtures for the tests of comparisons and reports."""

import json

import pytest
from matplotlib.figure import Figure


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
