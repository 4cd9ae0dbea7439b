"""Each recipe has the settings of the source whose figures stand beside it. docs/baselines.md names the sources."""

from dataclasses import replace

import pytest
import torch

from skcl.comparison.results import RESNET32, RUN_FOLDERS, Context
from skcl.data.spec import DataSpec
from skcl.engines import train
from skcl.native.learner import Learner
from skcl.native.schedule import learning_rate
from skcl.paper.published import published, published_curves
from skcl.plan.preparation import prepare
from skcl.plan.request import Request
from skcl.runs.config import save_config
from skcl.runs.spending import Spent, allowed, spent
from tests.support.configs import run_config
from tests.support.training import CPU

BAG_OF_TRICKS = {
    "batch_size": 128,
    "learning_rate": 0.1,
    "momentum": 0.9,
    "nesterov": True,
    "weight_decay": 2e-4,
    "subset_seed": 0,
    "views": "crop",
    "cutout": 0,
    "classifier": "linear",
}
CONTRASTIVE = {"batch_size": 256, "momentum": 0.9, "nesterov": False, "logit_tau": 1}
CONTRASTIVE |= {"smallest_crop": 0.08, "blur_probability": 0}
PROCO = CONTRASTIVE | {
    "learning_rate": 0.3,
    "weight_decay": 2e-4,
    "drop_last": True,
    "subset_seed": 0,
    "views": "cifar",
    "cutout": 16,
    "classifier": "linear",
    "projection_hidden": 512,
    "projection_dim": 128,
    "temperature": 0.1,
}
BCL = CONTRASTIVE | {
    "schedule": "cosine",
    "warmup_epochs": 0,
    "drop_last": False,
    "views": "imagenet",
    "whole_images": True,
    "cutout": 0,
    "classifier": "cosine",
    "cosine_scale": 30,
    "projection_hidden": 2048,
    "projection_dim": 1024,
    "prototype_norm": "batch",
    "temperature": 0.07,
    "ce_weight": 1,
    "contrastive_weight": 0.35,
}
SOURCES = {
    ("ce", "classic"): BAG_OF_TRICKS,
    ("focal", "classic"): BAG_OF_TRICKS | {"gamma": 2, "activation": "sigmoid"},
    ("cb", "classic"): BAG_OF_TRICKS | {"beta": 0.9},
    ("crt", "classic"): BAG_OF_TRICKS | {"retraining_epochs": 30, "frozen_statistics": False},
    ("ldam_drw", "classic"): BAG_OF_TRICKS | {"classifier": "cosine"},
    ("la", "classic"): BAG_OF_TRICKS | {"logit_tau": 1},
    ("proco", "own"): PROCO,
    ("bcl", "large"): BCL | {"learning_rate": 0.1, "weight_decay": 5e-4},
    ("bcl", "inaturalist"): BCL | {"learning_rate": 0.2, "weight_decay": 1e-4},
}


@pytest.mark.parametrize(("variant", "recipe"), SOURCES)
def test_the_settings_are_the_sources(variant, recipe):
    values, source = run_config(variant, recipe=recipe).values, SOURCES[variant, recipe]
    assert {key: values[key] for key in source} == source


@pytest.mark.parametrize(
    ("variant", "rates"), [("ce", [0.02, 0.1, 0.1, 1e-3, 1e-3, 1e-5]), ("proco", [0.06, 0.3, 0.3, 0.03, 0.03, 0.003])]
)
def test_the_rate_falls_at_epochs_160_and_180(small, variant, rates):
    settings = small(variant).settings
    assert [learning_rate(settings, epoch, 200) for epoch in (0, 4, 159, 160, 179, 180)] == pytest.approx(rates)


def test_crts_optimiser_in_both_stages(small, shallow, monkeypatch):
    groups, step = [], Learner.step

    def watched(learner, batch):
        groups.append(dict(learner.optimizer.param_groups[0]))
        return step(learner, batch)

    monkeypatch.setattr(Learner, "step", watched)
    train(small("crt", epochs=1, batch_size=20), 0, CPU)
    assert [group["weight_decay"] for group in groups] == [2e-4] + [5e-4] * 30
    rates = [0.02, 0.04, 0.06, 0.08] + [0.1] * 6 + [0.01] * 10 + [0.001] * 10
    assert [group["lr"] for group in groups[1:]] == pytest.approx(rates)
    assert all(group["nesterov"] for group in groups)


@pytest.mark.parametrize(("batch_size", "expected"), [(8, Spent(2, 16)), (10, Spent(2, 20)), (256, Spent(1, 20))])
def test_proco_drops_a_short_batch_unless_it_is_the_only_one(small, shallow, batch_size, expected):
    run = train(small("proco", epochs=1, batch_size=batch_size), 0, CPU)
    assert spent(run.metrics()) == allowed(run.config()) == expected


def test_the_heads_have_the_hidden_units_that_are_set(small, shallow):
    run = train(small("skcl", epochs=1, projection_hidden=24), 0, CPU)
    checkpoint = torch.load(run.checkpoint_file)
    weights = checkpoint["state_dict"] | checkpoint["method"]
    assert [len(value) for key, value in weights.items() if key.endswith("expand.weight")] == [24] * 3


def test_published_figures_stand_beside_the_studys_recipes_alone():
    context = Context(RUN_FOLDERS, "cifar100-lt", "official", "native", "", 256, RESNET32)
    assert published(context)["bcl"].top1 == 52.01 and published_curves(context, 200)
    for other in ({"recipe": "classic"}, {"recipe": "frozen"}, {"backbone": "resnet18"}, {"batch_size": 64}):
        assert not published(replace(context, **other)) and not published_curves(replace(context, **other), 200)


@pytest.mark.parametrize(
    ("variant", "name", "change"),
    [
        ("ce", "ce+subset_seed=0", {"subset_seed": 0}),
        ("proco", "proco+schedule=step", {"schedule": "step"}),
        ("crt", "crt+retraining_epochs=30", {"retraining_epochs": 30}),
    ],
)
def test_an_earlier_run_that_asked_for_todays_default_is_found_again(small_data, tmp_path, variant, name, change):
    data = DataSpec(str(small_data[0]), imbalance=2, image_size=8)
    request = Request("native", variant, 3, data=data, changes=change, out=tmp_path)
    today = prepare(request)
    assert today.name == variant
    path = today.folder(0).path.parents[1] / f"{name}@3/seed0/config.json"
    path.parent.mkdir(parents=True)
    save_config(replace(today.config(0), name=name, changes=list(change), edition=2), path)
    assert prepare(request).folder(0).config_file == path
