from math import e, log

import pytest
import torch
from torch.nn.functional import normalize

from skcl import balanced_contrastive_loss, graph_prototype_loss

EAST, NORTH, WEST = [1.0, 0.0], [0.0, 1.0], [-1.0, 0.0]
COMPASS = torch.tensor([EAST, NORTH, WEST])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_eq1_by_hand(dtype):
    # At τ′ = 0.5, east scores 2, 0 and -2 against the prototypes, and north 0, 2 and 0.
    members = torch.tensor([[True, True, False], [False, True, False]])
    east = log(e**2 + 1 + e**-2) - (2 + 0) / 2
    north = log(1 + e**2 + 1) - 2
    loss = graph_prototype_loss(COMPASS[:2].to(dtype), COMPASS.to(dtype), members, temperature=0.5)
    assert loss.dtype == dtype
    assert loss.item() == pytest.approx((east + north) / 2)


def test_eq1_normalises_weights_per_row_and_defaults_to_a_fifth():
    loss = graph_prototype_loss(COMPASS[:1], COMPASS, torch.tensor([[6.0, 0.0, 2.0]]))
    assert loss.item() == pytest.approx(log(e**5 + 1 + e**-5) - (0.75 * 5 + 0.25 * -5))


def test_eq1_row_without_members_adds_nothing():
    embeddings = COMPASS[:1].clone().requires_grad_()
    loss = graph_prototype_loss(embeddings, COMPASS, torch.zeros(1, 3))
    loss.backward()
    assert loss.item() == 0
    assert embeddings.grad.tolist() == [[0, 0]]


def test_bcl_by_hand():
    # One image of class 0, seen as east and north; the prototypes are east and west; τ = 1.
    east = log((1 + e) / 2 + 1 / e) - (0 + 1) / 2
    north = log((1 + 1) / 2 + 1) - 0
    loss = balanced_contrastive_loss(COMPASS[None, :2], COMPASS[[0, 2]], torch.tensor([0]), temperature=1)
    assert loss.item() == pytest.approx((east + north) / 2)


def bcl_by_definition(views, prototypes, labels, class_complement):
    anchors = [(view, label) for pair, label in zip(views, labels.tolist(), strict=True) for view in pair]
    candidates = anchors + ([(p, label) for label, p in enumerate(prototypes)] if class_complement else [])
    losses = []
    for i, (anchor, own) in enumerate(anchors):
        scores = {}
        for j, (other, label) in enumerate(candidates):
            if j != i:
                scores.setdefault(label, []).append(float(anchor @ other) / 0.1)
        denominator = sum(sum(e**s for s in group) / len(group) for group in scores.values())
        losses.append(sum(log(denominator) - s for s in scores[own]) / len(scores[own]))
    return sum(losses) / len(losses)


@pytest.mark.parametrize("class_complement", [True, False])
@pytest.mark.parametrize("labels", [[0, 0, 0, 1, 3, 3], [0, 1, 2, 3], [2]], ids=["mixed", "no-pairs", "one-image"])
def test_bcl_follows_its_definition(labels, class_complement):
    generator = torch.Generator().manual_seed(0)
    views = normalize(torch.randn(len(labels), 2, 4, generator=generator, dtype=torch.float64), dim=2)
    prototypes = normalize(torch.randn(5, 4, generator=generator, dtype=torch.float64), dim=1)
    labels = torch.tensor(labels)
    expected = bcl_by_definition(views, prototypes, labels, class_complement)
    loss = balanced_contrastive_loss(views.requires_grad_(), prototypes, labels, class_complement=class_complement)
    loss.backward()
    assert loss.item() == pytest.approx(expected, abs=1e-12)
    assert views.grad.isfinite().all()


def test_wrong_shapes_are_named():
    with pytest.raises(ValueError, match=r"members \[N, P\]"):
        graph_prototype_loss(COMPASS, COMPASS, torch.ones(3))
    with pytest.raises(ValueError, match=r"views \[B, 2, D\]"):
        balanced_contrastive_loss(COMPASS, COMPASS, torch.arange(3))
