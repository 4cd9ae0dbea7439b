"""Each variant, through the real patched `main.py`."""

from dataclasses import replace

import pytest
import torch

from skcl.engines import ready, train
from skcl.methods.variants import VARIANTS

pytestmark = [pytest.mark.upstream, pytest.mark.long]


@pytest.mark.parametrize("variant", [row.name for row in VARIANTS if "official" in row.engines])
def test_it_trains_on_the_baselines_batches_from_the_baselines_weights(trained, variant):
    (folder, steps), (_, baseline) = trained(variant), trained("concutmix")
    assert [row["epoch"] for row in folder.metrics()] == [1, 2, 3, 4]
    assert {step["path"] for step in steps} == {"plain", "mixed", "corrected"}
    assert [step["inputs"] for step in steps] == [step["inputs"] for step in baseline]
    assert torch.equal(steps[0]["weights"], baseline[0]["weights"])
    first_epoch = [size * step["loss"] for size, step in zip((8, 8, 4), steps, strict=False)]
    assert folder.metrics()[0]["loss"] == pytest.approx(sum(first_epoch) / 20)


def relative_change(one, other):
    return ((one - other).norm() / other.norm()).item()


@pytest.mark.parametrize(
    ("variant", "without"),
    [
        ("skcl_coarse", "concutmix"),
        ("skcl_fine", "concutmix"),
        ("skcl_ls", "concutmix"),
        ("skcl_full", "skcl_coarse"),
        ("skcl_full05", "skcl_coarse"),
        ("skcl_all", "skcl_full"),
    ],
)
def test_what_it_adds_changes_the_encoders_gradient(trained, variant, without):
    assert relative_change(*(trained(name)[1][0]["gradient"] for name in (variant, without))) > 0.01


def test_half_the_weight_is_half_the_change(trained):
    none, half, full = (trained(name)[1][0] for name in ("skcl_coarse", "skcl_full05", "skcl_full"))
    assert half["loss"] == pytest.approx((none["loss"] + full["loss"]) / 2)
    assert relative_change(2 * (half["gradient"] - none["gradient"]), full["gradient"] - none["gradient"]) < 0.01


def test_the_adaptive_graph_changes_the_gradient_from_its_first_refresh(trained):
    (folder, adaptive), (_, fixed) = trained("skcl_adapt"), trained("skcl_full")
    assert folder.metrics()[0]["edges_changed"] > 0
    assert torch.equal(adaptive[3]["weights"], fixed[3]["weights"])
    assert relative_change(adaptive[3]["gradient"], fixed[3]["gradient"]) > 1e-4


def test_the_coarse_head_is_optimised_and_stored(trained):
    with_head, without = (torch.load(trained(name)[0].checkpoint_file) for name in ("skcl_full", "concutmix"))
    added = with_head["state_dict"].keys() - without["state_dict"].keys()
    assert all(key.startswith("coarse_head.") for key in added)
    assert len(with_head["optimizer"]["state"]) - len(without["optimizer"]["state"]) == len(added) == 7


def test_an_extra_loss_is_added_even_from_a_module_named_like_upstreams(trained, tiny, probe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loss.py").write_text(
        "def term(features, prototypes, logits, labels):\n"
        "    assert features.shape == (len(labels), 2, 128) and logits.shape[1] == len(prototypes) == 6\n"
        "    return features.norm(dim=2).mean()\n"
    )
    experiment = ready(replace(tiny, changes=tiny.changes | {"extra_loss": "loss:term", "extra_weight": 3}))
    steps = probe(lambda: train(experiment, 0, torch.device("cpu"), stop_after=1))
    assert steps[0]["loss"] == pytest.approx(trained("concutmix")[1][0]["loss"] + 3)
