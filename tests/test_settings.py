import pytest

from scripts import settings_tables
from skcl.errors import UserError
from skcl.methods.skcl import SKCL
from skcl.methods.variants import VARIANTS, find_variant
from skcl.options import joined, split_assignments
from skcl.recipes import recipe_values
from skcl.settings import Settings, share_of


def parse_assignments(texts):
    return {key: joined(Settings, SKCL.Options).parse(key, value) for key, value in split_assignments(texts).items()}


@pytest.mark.parametrize(
    ("epochs", "warmup", "drops", "correction"),
    [(200, 5, [160, 180], 100), (300, 5, [240, 270], 150), (25, 2, [20, 22], 12)],
)
def test_the_schedule_scales_with_the_run(epochs, warmup, drops, correction):
    settings = Settings()
    assert (settings.warmup(epochs), settings.drops(epochs), share_of(epochs, SKCL.Options().correction_share)) == (
        warmup,
        drops,
        correction,
    )


def test_assignments_are_read_as_people_type_them():
    typed = ["Graph-Weight = 1e-1", "adaptive=Yes", "correction_scale=2/255", "drop_shares=0.5,0.75", "schedule=Cosine"]
    assert list(parse_assignments(typed).values()) == [0.1, True, 2 / 255, (0.5, 0.75), "cosine"]


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("graph_wieght=1", "Did you mean 'graph_weight'"),
        ("smoothing=10", "from 0 to 1"),
        ("temperature=0", "above 0"),
        ("learning_rate=nan", "number above 0"),
        ("learning_rate=1e12", "up to 4,294,967,295"),
        ("neighbours=2.5", "whole number"),
        ("adaptive=maybe", "true or false"),
        ("member_sets=jiont", "Did you mean 'joint'"),
        ("adaptive", "KEY=VALUE"),
    ],
)
def test_a_bad_assignment_is_explained(assignment, message):
    with pytest.raises(UserError, match=message):
        parse_assignments([assignment])


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (("cifar100", 100, 100), (0.9, 30, 20 / 255)),
        (("cifar100", 100, 50), (0.75, 30, 20 / 255)),
        (("cifar10", 10, 100), (0.85, 3, 2 / 255)),
        (("cifar10", 10, 12), (1, 3, 2 / 255)),
        ((None, 2, 100), (1, 1, 0.4 / 255)),
    ],
)
def test_the_official_recipe_follows_the_data(data, expected):
    family, classes, imbalance = data
    values = {**SKCL.defaults_for(classes), **recipe_values("official", family, imbalance)}
    assert (values["logit_tau"], values["correction_topk"], values["correction_scale"]) == expected


def test_the_frozen_recipes_rate_falls_with_the_number_of_images():
    rates = [recipe_values("frozen", None, 10, images)["learning_rate"] for images in (100, 2200, 10**6)]
    assert rates == [0.08, 0.05, 0.01]


def test_finding_a_variant():
    assert len([row for row in VARIANTS if "official" in row.engines]) == 8
    assert find_variant("concutmix", "official").recipe == "official"
    assert find_variant("pf_full", "native").recipe == "own"
    for arguments, message in [
        (("concutmix", "native"), "--recipe official or --recipe own"),
        (("concutmix_linear", "official"), "skcl train concutmix_linear"),
        (("skcl_ful05", "official"), "Did you mean 'skcl_full05'"),
    ]:
        with pytest.raises(UserError, match=message):
            find_variant(*arguments)


def test_the_manual_has_every_setting_as_it_is_declared():
    page = settings_tables.PAGE.read_text(encoding="utf-8")
    assert settings_tables.rewritten(page) == page, "run scripts/settings_tables.py"
    assert [key for key in Settings.model_fields if f"| `{key}` |" not in page] == []
