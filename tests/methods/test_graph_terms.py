from math import e, log

import numpy as np
import pytest
import torch

from skcl.engines import train
from skcl.errors import UserError
from skcl.methods.graph_terms import GraphTerms
from skcl.methods.skcl import SKCL
from tests.support.images import COUNTS, circle_graph
from tests.support.methods import task_of
from tests.support.training import CPU


def terms(kept_edges=None, **changes):
    counts = torch.tensor(list(COUNTS.values())).float()
    task = task_of(SKCL, counts, tuple(COUNTS), 2, 50, circle_graph(), {"projection_dim": 2} | changes)
    return GraphTerms(task, kept_edges)


def at(*degrees):
    radians = torch.tensor(degrees, dtype=torch.float32).deg2rad()
    return torch.stack([radians.cos(), radians.sin()], dim=1)


def both_views(*degrees):
    return at(*degrees)[:, None].repeat(1, 2, 1)


def test_eq1_runs_over_fine_and_coarse_prototypes():
    # An ant's joint set is ant, bee and small. Its views point east and north; τ′ = 1.
    fine, coarse = at(0, 90, 180, 180, 180, 180), at(0, 180)
    east = log(2 * e + 1 + 5 / e) - (1 + 0 + 1) / 3
    north = log(7 + e) - (0 + 1 + 0) / 3
    loss = terms(graph_temperature=1).graph_loss(at(0, 90)[None], fine, coarse, torch.tensor([0]))
    assert loss.item() == pytest.approx((east + north) / 2)


def test_the_coarse_target_sums_the_fine_one_and_uses_coarse_counts():
    # The superclasses have 15 and 5 images.
    loss = terms(logit_tau=1).coarse_loss(torch.zeros(1, 2), torch.tensor([[0.5, 0.2, 0, 0, 0, 0.3]]))
    assert loss.item() == pytest.approx(-0.7 * log(0.75) - 0.3 * log(0.25))


def test_smoothing_uses_fine_neighbours_whatever_the_member_sets():
    smoothed = terms(smoothing=0.1).smooth(torch.eye(6)[:1])
    torch.testing.assert_close(smoothed, torch.tensor([[0.9, 0.05, 0.05, 0, 0, 0]]))


def test_frequency_weights_and_kept_edges():
    assert terms(member_sets="fine", neighbour_weights="frequency").members[0].tolist() == pytest.approx(
        [1, 5 / 12, 3 / 10, 0, 0, 0]
    )
    kept = np.zeros((6, 6), dtype=bool)
    kept[0, [2, 5]] = True
    assert terms(kept, member_sets="level").members[0].tolist() == [1, 0, 1, 0, 0, 0, 1, 1]


def test_without_neighbours_a_class_is_pulled_to_its_own_prototypes_alone():
    assert torch.equal(terms(neighbours=0, member_sets="joint").members, torch.eye(6, 8))
    assert terms(neighbours=0, member_sets="level").members[[0, 5]].nonzero()[:, 1].tolist() == [0, 6, 5, 7]
    alone = terms(neighbours=0, member_sets="fine", graph_temperature=1)
    loss = alone.graph_loss(both_views(0), at(0, 90, 180, 180, 180, 180), None, torch.tensor([0]))
    assert loss.item() == pytest.approx(log(e + 1 + 4 / e) - 1)


def test_the_control_without_neighbours_is_neither_skcl_nor_bcl(small, shallow):
    experiments = [small(variant, epochs=1) for variant in ("skcl_k0", "skcl", "bcl")]
    assert dict(experiments[0].options) == dict(experiments[1].options) | {"neighbours": 0}
    assert len({train(experiment, 0, CPU).metrics()[0]["loss"] for experiment in experiments}) == 3


@pytest.mark.parametrize("change", [{"smoothing": 0.1}, {"adaptive": True}, {"edges": "random"}])
def test_what_needs_an_edge_is_refused_without_neighbours(small, change):
    with pytest.raises(UserError, match="neighbours=0"):
        small("skcl_k0", **change)


def test_running_means_by_hand():
    adaptive = terms(adaptive=True)
    adaptive.observe(torch.stack([at(0, 90), at(0, 0), at(180, 180)]), torch.tensor([0, 0, 1]))
    adaptive.observe(both_views(90), torch.tensor([1]))
    expected = torch.zeros(8, 2)
    expected[0] = torch.tensor([0.075, 0.025])  # ant: absent from the second batch, so not decayed
    expected[1] = torch.tensor([-0.09, 0.1])
    expected[6] = torch.tensor([0.9 * 0.1 * 0.5 / 3, 0.9 * 0.1 * 0.5 / 3 + 0.1])  # small
    torch.testing.assert_close(adaptive.means, expected)


def test_the_refresh_by_hand():
    adaptive = terms(adaptive=True, member_sets="fine", neighbours=1)

    def nearest():
        return (adaptive.members - torch.eye(6)).argmax(dim=1).tolist()

    assert nearest() == [1, 0, 1, 4, 5, 4]
    # The network sees bee as the opposite of the rest. Then ant–bee is (cos 20° - 1)/2 and ant–cat (cos 50° + 1)/2;
    # cat–ant ties with cat–dog, and bee still has ant.
    adaptive.observe(both_views(0, 180, 0, 1, 1, 1), torch.arange(6))
    assert [epoch for epoch in range(1, 20) if adaptive.refresh(epoch)] == []
    assert adaptive.refresh(20) == {"edges_changed": pytest.approx(100 * 2 / 6)}
    assert nearest() == [2, 0, 0, 4, 5, 4]
    assert [epoch for epoch in range(21, 45) if adaptive.refresh(epoch)] == [30, 40]

    # Once the means tell nothing apart, the original language graph is back.
    adaptive.means.fill_(1)
    adaptive.refresh(50)
    assert nearest() == [1, 0, 1, 4, 5, 4]
    assert set(adaptive.state_dict()) == {"members", "neighbours", "means"}
