"""From the same weights and batch, a native step is the patched upstream's."""

import json
from functools import cache

import pytest
import torch

from tests.support.parity import CASES, FIXTURES, digest, native_step, upstream_steps

# Between them they have every term and every path.
QUICK = {("concutmix", "corrected"), ("skcl_all", "mixed"), ("skcl_adapt", "plain"), ("skcl_fine", "mixed")}
native_step = cache(native_step)


@pytest.fixture(scope="module")
def theirs():
    return upstream_steps()


def assert_same_digest(found, expected):
    assert found.keys() == expected.keys()
    assert found["loss"] == pytest.approx(expected["loss"], rel=1e-7)
    for part in expected.keys() - {"loss"}:
        assert found[part] == pytest.approx(expected[part], abs=1e-6 * expected[part][0]), part


@pytest.mark.parametrize(
    ("variant", "path"), [pytest.param(*case, marks=() if case in QUICK else pytest.mark.long) for case in CASES]
)
def test_against_upstreams_stored_numbers(variant, path):
    expected = json.loads(FIXTURES.read_text())[f"{variant} {path}"]
    assert_same_digest(digest(native_step(variant, path, torch.float64)), expected)
    assert native_step(variant, path, torch.float32)["loss"] == pytest.approx(expected["loss"], rel=1e-5)


@pytest.mark.long
@pytest.mark.upstream
@pytest.mark.parametrize(("variant", "path"), CASES)
def test_against_upstream_itself(theirs, variant, path):
    ours = native_step(variant, path, torch.float32)
    assert ours["loss"] == pytest.approx(theirs[variant, path, "torch.float32"]["loss"], rel=1e-6)

    ours, expected = native_step(variant, path, torch.float64), theirs[variant, path, "torch.float64"]
    assert ours["tensors"].keys() == expected["tensors"].keys()
    for name, tensor in expected["tensors"].items():
        # The floor is for the biases in front of a batch normalisation, whose true gradient is 0.
        assert (ours["tensors"][name] - tensor).norm() <= 1e-6 * tensor.norm() + 1e-12, name
    assert_same_digest(digest(expected), json.loads(FIXTURES.read_text())[f"{variant} {path}"])
