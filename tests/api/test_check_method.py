import pytest

import skcl as package
from skcl.errors import UserError
from skcl.methods.variants import PAPER_METHOD, POSTHOC_METHODS, VARIANTS
from tests.support import ROOT
from tests.support.own_methods import marked_line, mine

pytestmark = pytest.mark.usefixtures("shallow")
# The others' resuming has tests of its own.
QUICK = {"ride", "sam", "weight_balancing", "lift", "text_prior"}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "row",
    [
        pytest.param(row, id=f"{row.recipe}-{row.name}", marks=() if row.name in QUICK else pytest.mark.long)
        for row in VARIANTS
        if row.method != PAPER_METHOD or row.name in ("bcl", "cutmixcombo", "skcl_adapt", "edges_random")
    ],
)
def test_every_built_in_method_passes(row, tmp_path):
    text = str(package.check_method(row.name, recipe=row.recipe, epochs=2))
    assert "same bits" in text and "gives the run's stored scores" in text and "cannot be compiled" not in text
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", POSTHOC_METHODS)
def test_a_post_hoc_method_passes(name):
    assert "gives the run's stored scores" in str(package.check_method(name, epochs=1))


@pytest.mark.long
def test_the_examples_pass():
    assert "passes" in str(package.check_method(f"{ROOT}/examples/running_margin.py:RunningMargin"))
    assert "passes" in str(package.check_method("bcl", extra_loss=f"{ROOT}/examples/prototype_spread.py:spread"))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            """
            def __init__(self, task):
                super().__init__(task)
                self.steps = itertools.count(1)

            def loss(self, outputs, batch):
                return cross_entropy(outputs.logits, batch.labels) / next(self.steps)
            """,
            "resumed goes astray",
        ),
        (
            """
            def loss(self, outputs, batch):
                return cross_entropy(outputs.logits, batch.labels) * np.random.default_rng().random()
            """,
            "with one seed differ",
        ),
        (
            """
            def end_epoch(self, epoch, network):
                LATEST[:] = [network.classifier.bias.detach().clone()]

            def scores(self, outputs):
                return outputs.logits + 100 * LATEST[0]
            """,
            "other scores",
        ),
    ],
)
def test_state_outside_the_method_is_found(body, message):
    with pytest.raises(UserError, match=message):
        package.check_method(mine(body, head="import itertools\nLATEST = []"), epochs=1)


def test_it_names_the_line_that_cannot_be_compiled():
    reference = mine("""
        def loss(self, outputs, batch):
            if outputs.logits.sum() > 1e9:  # here
                return outputs.logits.sum()
            return cross_entropy(outputs.logits, batch.labels)
        """)
    assert marked_line() in package.check_method(reference, epochs=1).to_dict()["findings"][-1]
