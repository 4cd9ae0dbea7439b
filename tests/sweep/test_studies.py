"""Reading studies and listing their runs. Nothing here trains."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from skcl.data import loading
from skcl.data.cifar import CIFAR
from skcl.data.dataset import DataSpec, SourceImages, Split
from skcl.data.outline import outline
from skcl.paper.results import PAPER_TABLE
from skcl.settings import settings_of_kind
from skcl.sweep.overrides import Overrides
from skcl.sweep.plan import plan_study
from skcl.sweep.study import find_study
from tests.support import ROOT
from tests.support.cifar import write_as_folder
from tests.support.runs import write_run

with PAPER_TABLE.open() as file:
    PAPER = [
        (row["dataset"], row["recipe"], row["variant"], int(row["epochs"]), int(row["seed"]))
        for row in csv.DictReader(file)
    ]


def jobs(study, **overrides):
    return plan_study(find_study(study), Overrides(**overrides), Path("runs"), preview=True).jobs


def configs(study, **overrides):
    return [job.order.config for job in jobs(study, **overrides)]


def rows(study):
    return sorted((one.data.source, one.recipe, one.variant, one.epochs, one.seed) for one in configs(study))


def names(study, **overrides):
    return [job.folder.path.parent.name for job in jobs(study, **overrides)]


@pytest.mark.parametrize(
    ("study", "parts"),
    [
        ("official-200", [("official", 200)]),
        ("official-300", [("official", 300)]),
        ("own-framework", [("own", 300)]),
        ("paper", [("official", 200), ("official", 300), ("own", 300)]),
    ],
)
def test_the_shipped_studies_are_the_papers_rows(project, study, parts):
    # The retraining is our yardstick for Figure 4, and no row of the paper's tables.
    found = [row for row in rows(study) if row[2] != "skcl_retrained"]
    assert found == sorted(row for row in PAPER if (row[1], row[3]) in parts)
    for config in configs(study):
        assert (config.engine == "official") == (config.recipe == "official") and not config.changes


def test_the_open_question_has_twenty_seeds_that_the_paper_did_not_use(project):
    seeds = {row[4] for row in rows("fresh-seeds")}
    assert len(seeds) == 20 and not seeds & {row[4] for row in PAPER}
    assert rows("fresh-seeds") == sorted(
        ("cifar100-lt", "official", variant, 300, seed) for variant in ("concutmix", "skcl_full05") for seed in seeds
    )


def test_a_dry_run_needs_no_download_and_no_upstream_and_writes_nothing(project, skcl, monkeypatch):
    monkeypatch.setenv("SKCL_PROJECT", str(project.root))
    outcome = skcl("sweep", "paper", "--dry-run")
    assert outcome.status == 0 and "85 runs, 23,900 epochs: 0 done" in outcome.out
    assert outcome.out.count("/seed") == 85 and outcome.out.count("waiting for bcl@300") == 9
    refused = skcl("sweep", "paper", "--device", "cpu")
    assert refused.status == 2 and "setup_upstream.sh" in refused.err and "--engine native" in refused.err
    assert not Path("runs").exists()


def test_a_dry_run_finds_cifar_runs_without_their_images(project, skcl):
    cifar = {"dataset": "cifar100-lt", "epochs": 300, "changes": {"workers": 0}}
    write_run(Path("runs"), "bcl", 0, **cifar)
    write_run(Path("runs"), "bcl", 1, done=40, **cifar)
    out = skcl("sweep", "own-framework", "--dry-run").out
    assert re.search(r"100-lt/native-own/bcl@300/seed0 +done +300/300\n.*seed1 +waiting +40/300", out)
    assert "63 runs, 18,900 epochs: 1 done, 0 running, 0 failed, 62 waiting; 18,560 epochs to train" in out
    other = skcl("sweep", "own-framework", "--dry-run", "--batch-size", 128)
    assert other.status == 2 and "differs in batch_size (256 there, 128 now)." in other.err


@pytest.mark.parametrize("imbalance", [None, 100.0, 50, 20])
def test_an_outline_has_the_name_and_counts_of_the_real_data(monkeypatch, imbalance):
    def split(per_class):
        labels = np.repeat(np.arange(10), per_class)
        return Split(np.broadcast_to(np.uint8(0), (len(labels), 32, 32, 3)), labels)

    images = SourceImages(CIFAR["cifar10"].class_names, split(5000), split(1000))
    monkeypatch.setattr(loading, "download_cifar", lambda family: images)
    spec = DataSpec("CIFAR10-LT", imbalance)
    sketch, real = outline(spec), loading.load_dataset(spec)
    assert (sketch.name, sketch.family, sketch.spec) == (real.name, real.family, real.spec)
    assert sketch.class_counts.tolist() == real.class_counts.tolist()


def test_a_copy_stands_in_for_the_data_set_that_has_its_classes_or_that_is_named(project, skcl):
    write_as_folder(Path("ten=10"))
    assert {Path(one.data.source).name for one in configs("own-framework", data=["ten=10"])} == {
        "cifar100-lt",
        "ten=10",
    }
    both = configs("own-framework", data=["cifar100-lt=digits-lt", "ten=10"], seeds=[7])
    assert [Path(one.data.source).name for one in both] == ["digits-lt"] * 16 + ["ten=10"] * 5
    assert "ten=10 is balanced" in skcl("sweep", "official-300", "--data", "ten=10", "--dry-run").out
    assert "--data cifar100-lt=data" in skcl("sweep", "paper", "--data", "data", "--dry-run").err
    assert "Did you mean 'cifar10-lt'" in skcl("sweep", "paper", "--data", "cifar10lt=data", "--dry-run").err


def test_every_point_of_a_grid_has_a_folder_of_its_own(project):
    study = project.study(variants="skcl", grid={"graph_weight": [1, 0.25], "precision": ["auto", "fp32"]})
    assert names(study) == [
        "skcl@3", "skcl+precision=fp32@3", "skcl+graph_weight=0.25@3", "skcl+graph_weight=0.25+precision=fp32@3"
    ]  # fmt: skip
    assert names(study, changes={"precision": "auto"}) == ["skcl@3", "skcl+graph_weight=0.25@3"]
    named = project.study(variants="bcl", name="mine", grid={"drop_shares": [[0.5], [0.5, 0.75]]})
    assert names(named) == ["mine+drop_shares=0.5@3", "mine+drop_shares=0.5-0.75@3"]


def test_a_whole_number_is_the_same_point_as_its_float(project):
    study = project.study(variants="skcl", grid={"graph_weight": [3, 3.0], "neighbours": [2, 2.0]})
    assert names(study) == ["skcl+graph_weight=3@3"]


def test_the_baselines_have_one_budget_on_any_data_and_take_a_users_method(project):
    mine = f"{ROOT}/examples/running_margin.py:RunningMargin"
    found = jobs("baselines", data=["data"], methods=[mine], seeds=[0], changes={"margin": "1", "gamma": "1"})
    assert [job.folder.path.parent.name for job in found] == [
        f"{name}@200"
        for name in ("ce", "focal+gamma=1", "cb", "mixup", "crt", "ldam_drw", "la", "proco", "RunningMargin+margin=1")
    ]
    settings = [job.order.config.settings for job in found]
    assert len({tuple(getattr(one, key) for key in sorted(settings_of_kind("budget"))) for one in settings}) == 1


def test_a_grid_reaches_the_options_of_the_methods_that_have_them(project):
    study = project.study(variants=["ce", f"{ROOT}/examples/running_margin.py:RunningMargin"], grid={"margin": [2, 4]})
    assert names(study) == ["ce@3", "RunningMargin@3", "RunningMargin+margin=4@3"]


def test_only_variants_with_a_graph_get_a_shuffled_one(project):
    study = project.study(variants=["bcl", "skcl"], grid={"shuffle_graph": [False, True]})
    assert names(study) == ["bcl@3", "skcl@3", "skcl+shuffle_graph=true@3"]


def test_the_ablations_undo_one_fix_each(project):
    assert names("ablations", seeds=[0]) == [
        "bcl@300", "bcl+cutout=0@300", "concutmix@300", "concutmix+cutmix_probability=1@300"
    ]  # fmt: skip


def test_one_damaged_run_does_not_hide_the_others(project, skcl):
    cifar = {"dataset": "cifar100-lt", "epochs": 300, "changes": {"workers": 0}}
    write_run(Path("runs"), "bcl", 0, **cifar)
    write_run(Path("runs"), "bcl", 1, **cifar).config_file.write_text("")
    outcome = skcl("sweep", "own-framework", "--status")
    assert outcome.status == 0 and "1 done" in outcome.out
    assert re.search(r"damaged .*bcl@300/seed1.*remove", outcome.out, re.DOTALL)


def test_blocks_share_the_top_of_the_file_and_a_run_is_listed_once(project):
    blocks = [{"variants": ["bcl", "bcl"], "epochs": [3, 5]}, {"variants": "bcl", "grid": {"batch_size": [4]}}]
    found = jobs(project.study(runs=blocks))
    assert [(job.folder.path.parent.name, job.order.config.settings.batch_size) for job in found] == [
        ("bcl@3", 8), ("bcl@5", 8), ("bcl+batch_size=4@3", 4)
    ]  # fmt: skip


def test_an_edges_run_brings_its_whole_baseline_even_when_the_sweep_pauses(project):
    study = find_study(project.study(variants=["skcl", "bcl", "edges_random"]))
    skcl, bcl, edges = plan_study(study, Overrides(), Path("runs"), stop_after=1, preview=True).jobs
    assert [(job.last, job.needs) for job in (skcl, bcl, edges)] == [(1, None), (3, None), (1, bcl.folder)]
    assert names(project.study(variants="edges_random")) == ["bcl@3", "edges_random@3"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seed": 1}, "Did you mean 'seeds'?"),
        ({"variants": ["bcl", "skcll"]}, "Did you mean 'skcl'?"),
        ({"runs": [{"epochs": 2}, {"varients": "skcl"}]}, "Did you mean 'variants'?"),
        ({"grid": {"graph_wieght": [1]}}, "Did you mean 'graph_weight'?"),
        ({"set": {"schedule": "cosin"}}, "Did you mean 'cosine'?"),
        ({"engine": "nativ"}, "Did you mean 'native'?"),
        ({"include": "papers"}, "Did you mean 'paper'?"),
        ({"learning_rate": 0.1}, "Put it under [set]"),
        ({"set": {"seeds": [1]}}, "Move it above [set]"),
        ({"set": {"momentum": [0.5, 0.9]}}, "Put it under [grid]"),
        ({"grid": {"batch_size": [4]}}, "both [set] and [grid]"),
        ({"epochs": None}, "does not give epochs"),
        ({"epochs": True}, "epochs must be a whole number"),
        ({"runs": [{}, {"seeds": [0, "1"]}]}, "block 2: seeds must be a whole number; got '1'"),
        ({"runs": [{"paper": True}]}, "Move it to the top"),
        ({"runs": ["bcl"]}, "runs must be a table"),
        ({"set": 3}, "set must be a table"),
        ({"classes": "all"}, "classes must be 'top', 'inner' or 'leaf'"),
        ({"val_share": "10%"}, "val_share must be a number"),
        ({"grid": {"momentum": []}}, "grid.momentum is an empty list"),
        ({"set": {"shuffle_graph": True}}, "would change nothing"),
        ({"trials": 4}, "`skcl tune`"),
        ({"epochs": 0}, "at least one epoch"),
        ({"seeds": []}, "empty list"),
        ({"seeds": [-1]}, "A seed must be"),
        ({"grid": {key: list(range(1, 41)) for key in ("cutout", "neighbours", "ce_weight", "logit_tau")}}, "20,000"),
        ({"format": 2}, "newer skcl"),
        ({"variants": ["bcl", "skcl"], "name": "x"}, "only one variant"),
        ({"variants": "concutmix", "recipe": None}, "the key for that is recipe"),
        ({"runs": [{}, {"set": {"batch_size": 4}}]}, "differ in batch_size, but would share"),
        ({"data": "cifar10-lt", "image_size": None, "imbalance": 0}, "1 or more"),
        ({"data": "cifar10-lt", "image_size": None, "variants": ["bcl", "nope"]}, "Unknown variant"),
    ],
)
def test_a_mistake_is_refused_before_anything_starts(project, skcl, keys, message):
    outcome = skcl("sweep", project.study(**{"variants": "bcl"} | keys), "--device", "cpu")
    assert outcome.status == 2 and message in outcome.err
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["papr"], "Did you mean 'paper'?"),
        (["mine.toml"], "There is no study file mine.toml"),
        (["graph.json"], "is not TOML"),
        (["paper", "--partition", "gpu"], "Add --executor slurm"),
        (["paper", "--runs-per-device", "0"], "1 or more"),
        (["paper", "--out", "trap.py"], "is a file"),
        (["paper", "--executor", "slurm", "--time", "4h"], "--time takes minutes"),
        (["paper", "--executor", "slurm", "--sbatch", "array=1"], "cannot set 'array'"),
    ],
)
def test_a_wrong_command_names_its_remedy(project, skcl, arguments, message):
    outcome = skcl("sweep", *arguments)
    assert outcome.status == 2 and message in outcome.err


def test_a_file_from_notepad_reads_the_same_or_names_its_encoding(project, skcl):
    file = Path(project.study(variants=["bcl", "skcl"]))
    text, clean = file.read_text(), find_study(file.name)
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert find_study(file.name) == clean
    file.write_text(text, encoding="utf-16")
    assert "Save it as UTF-8" in skcl("sweep", file).err


def test_the_manuals_example_gives_the_runs_that_it_says(project):
    manual = (ROOT / "docs/sweeps.md").read_text()
    Path("example.toml").write_text(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    assert f"This one is {len(jobs('example.toml'))} runs" in manual


@pytest.mark.long
def test_the_script_reaches_the_official_stages_by_name(project, tmp_path):
    (checkout := tmp_path / "mon projét").symlink_to(ROOT)

    def script(*arguments):
        command = ["bash", checkout / "run_official.sh", *arguments, "--dry-run"]
        return subprocess.run(command, env=os.environ | {"VIRTUAL_ENV": sys.prefix}, capture_output=True, text=True)

    assert "16 runs, 3,200 epochs" in script("official-200").stdout
    assert "6 runs, 1,800 epochs" in script("official-300").stdout
    assert "Did you mean 'official-300'?" in script("official300").stderr
