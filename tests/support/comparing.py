"""Fixtures for the tests of comparisons and reports."""

import json

import pytest
from matplotlib.figure import Figure


def caveat_text(found, code):
    """The one caveat with that code, in the JSON of `compare`."""
    [text] = [text for text, its_code in zip(found["caveats"], found["caveat_codes"], strict=True) if its_code == code]
    return text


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
