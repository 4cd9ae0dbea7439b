import re
from dataclasses import replace

import pytest

from skcl.cli.results import print_results
from skcl.data.record import DataRecord
from skcl.methods.paper import PaperVariant
from skcl.official.arguments import overrides, script_name
from skcl.plan.preparation import prepare
from skcl.recipes import UPSTREAM_TAU
from skcl.runs.config import GraphRecord
from skcl.runs.folder import RunFolder
from skcl.settings import Settings
from tests.support import ROOT, UPSTREAM

OTHER_GRAPH = GraphRecord("mine.json", "tfidf", "0")


@pytest.fixture
def cifar(tiny):
    """A config for CIFAR-100-LT."""
    config = prepare(tiny).config(2)
    data = DataRecord("cifar100-lt", "cifar100", "cifar100-lt", 100, 10, 32, "", 10000, ["x"] * 100, [500] + [5] * 99)
    return replace(config, data=data, settings=Settings(), options=PaperVariant.Options().model_dump(), changes=[])


def test_only_the_seed_and_the_schedule_override_upstreams_script(cifar):
    assert script_name(cifar.data) == "cifar100_imb100.sh"
    assert overrides(replace(cifar, epochs=200)) == ["--seed", "2"]
    assert " ".join(overrides(replace(cifar, epochs=300))) == "--seed 2 --epochs 300 --schedule 240 270 --l_d_warm 150"


@pytest.mark.upstream
def test_our_table_of_tau_is_upstreams():
    for family, by_imbalance in UPSTREAM_TAU.items():
        for imbalance, tau in by_imbalance.items():
            script = (UPSTREAM / "run_files" / f"{family}_imb{imbalance}.sh").read_text()
            assert float(re.search(r"--tau ([\d.]+)", script)[1]) == tau


@pytest.mark.parametrize(
    ("changes", "paper"),
    [({}, True), ({"epochs": 301}, False), ({"changes": ["batch_size"]}, False), ({"graph": OTHER_GRAPH}, False)],
)
def test_the_table_shows_the_papers_figure_only_for_the_papers_run(tiny, tmp_path, capsys, monkeypatch, changes, paper):
    config = prepare(replace(tiny, variant="skcl_full05", epochs=300, changes={})).config(0)
    config = replace(config, data=replace(config.data, name="cifar100-lt"), **{"graph": None} | changes)
    keys = ("top1", "balanced", "half_a", "half_b", "many", "medium")
    monkeypatch.setattr(RunFolder, "config", lambda folder: replace(config, seed=int(folder.path.name)))
    monkeypatch.setattr(
        RunFolder,
        "metrics",
        lambda folder: [{"epoch": 1, "few": None} | dict.fromkeys(keys, 10 + 2 * int(folder.path.name))],
    )
    print_results([RunFolder(tmp_path / seed) for seed in "012"])
    table = " ".join(capsys.readouterr().out.split())
    assert "mean 1 12.00" in table and "± SD 2.00" in table
    assert ("53.44 53.69" in table) == paper


def test_every_setting_that_a_patch_reads_exists():
    added = [
        line for patch in ROOT.glob("patches/*.patch") for line in patch.read_text().splitlines() if line[:1] == "+"
    ]
    read = set(re.findall(r"\bsettings\.(\w+)", "\n".join(added)))
    settings = Settings().with_options(PaperVariant.Options())
    assert read and [name for name in read if not hasattr(settings, name)] == []
