import shutil
from dataclasses import replace

import pytest
import torch

from skcl.data.cifar import CIFAR
from skcl.data.spec import DataSpec
from skcl.errors import UserError
from skcl.methods.extra_loss import load_extra_loss
from skcl.plan.preparation import prepare
from skcl.plan.request import Request
from skcl.plan.run_folders import opened
from tests.support.images import ANGLES, write_folder, write_graph


@pytest.fixture
def asked(tmp_path):
    data, graph = write_folder(tmp_path / "data"), write_graph(tmp_path / "graph.json")
    return Request("official", "skcl_full", 4, data=DataSpec(str(data)), graph=str(graph), out=tmp_path / "runs")


def test_a_folder_with_cifars_names_gets_its_graph_and_recipe(tmp_path):
    counts = {name.title(): 1 for name in CIFAR["cifar10"].class_names} | {"Airplane": 90}
    experiment = prepare(Request("official", "skcl_full05", 300, data=DataSpec(str(write_folder(tmp_path, counts)))))
    assert experiment.graph.superclass_names == ("animals", "vehicles")
    assert (experiment.settings.logit_tau, experiment.options.correction_topk) == (0.85, 3)


def test_other_classes_need_a_graph_only_where_the_variant_does(asked):
    with pytest.raises(UserError, match="skcl graph"):
        prepare(replace(asked, graph=None))
    assert prepare(replace(asked, variant="concutmix", graph=None)).graph is None


def test_without_superclasses_a_variant_that_needs_none_is_named(asked, tmp_path):
    flat = replace(asked, graph=str(write_graph(tmp_path / "flat.json", ANGLES, {})))
    with pytest.raises(UserError, match=r"coarse head.*train skcl_fine"):
        prepare(flat)
    assert prepare(replace(flat, variant="skcl_fine")).graph.parents is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"epochs": 0}, "at least one epoch"),
        ({"name": "../up"}, "cannot name a folder"),
        ({"changes": {"cutout": 8}}, "official engine cannot change cutout"),
        ({"changes": {"coarse_head": False}}, "member_sets=fine"),
        ({"changes": {"correction_topk": 7}}, "only 6 classes"),
        ({"data": DataSpec("cifar10-lt", 0.01)}, "100"),
    ],
)
def test_mistakes_are_caught_before_training(asked, changes, message):
    with pytest.raises(UserError, match=message):
        prepare(replace(asked, **changes))


def test_a_changed_method_gets_its_own_name(asked):
    changed = replace(asked, changes={"graph_weight": "0.25", "batch_size": 8, "neighbours": 2})
    assert prepare(changed).name == "skcl_full+graph_weight=0.25"
    assert prepare(replace(changed, name="quarter")).folder(1).path.parts[-2:] == ("quarter@4", "seed1")


def test_other_settings_or_images_never_join_a_run(asked, tmp_path):
    with opened(prepare(asked), 0, {}) as folder:
        before = folder.config_file.read_bytes()
        folder.metrics_file.touch()
    with (
        pytest.raises(UserError, match=r"batch_size \(256 there, 8 now\)"),
        opened(prepare(replace(asked, changes={"batch_size": 8})), 0, {}),
    ):
        pass
    (tmp_path / "data/train/ant/0000.png").unlink()
    with pytest.raises(UserError, match="differs in data"), opened(prepare(asked), 0, {}):
        pass
    assert folder.config_file.read_bytes() == before


def test_a_start_that_finished_no_epoch_does_not_block_the_next_try(asked):
    for variant in ("skcl_full", "concutmix"):
        with opened(prepare(replace(asked, variant=variant, name="mine")), 0, {}) as folder:
            assert (folder.config().variant, folder.graph_file.exists()) == (variant, variant == "skcl_full")


def test_a_run_follows_its_images_when_they_move(asked, tmp_path):
    with opened(prepare(asked), 0, {}) as folder:
        folder.metrics_file.touch()
    moved = shutil.move(tmp_path / "data", tmp_path / "elsewhere" / "data")
    with opened(prepare(replace(asked, data=DataSpec(str(moved)))), 0, {}) as folder:
        assert folder.config().data.source == str(moved)


def test_a_run_is_held_by_one_process(asked):
    experiment = prepare(asked)
    with opened(experiment, 0, {}), pytest.raises(UserError, match="Another process holds"), opened(experiment, 0, {}):
        pass


def test_extra_losses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "idea.py").write_text(
        "def named(labels, logits, **rest): return logits.sum()\n"
        "def ordered(a, b, c, d): return c.sum()\n"
        "def short(a): return a\n"
        "def vector(a, b, c, d): return c\n"
    )
    arguments = (torch.zeros(1), torch.zeros(1), torch.ones(3), torch.zeros(1))
    assert load_extra_loss("idea:named")(*arguments) == load_extra_loss("idea.py:ordered")(*arguments) == 3
    for reference, message in [
        ("idea", "MODULE:FUNCTION"),
        ("no_such_idea:f", "cannot import"),
        ("idea:absent", "no function 'absent'"),
        ("idea:short", "must take"),
        ("idea:vector", r"one value; got one of shape \[3\]"),
    ]:
        with pytest.raises(UserError, match=message):
            load_extra_loss(reference)(*arguments)
