"""`skcl tune` and `skcl.tune`."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import skcl as api
from skcl.api.tune import preview_tuning
from skcl.errors import RunFailed
from skcl.runs.folder import find_runs
from skcl.runs.trials import load_trials
from skcl.sweep.attempt import Outcome, attempt
from skcl.sweep.overrides import Overrides
from tests.support import ROOT, executors
from tests.support.images import write_classes, write_folder
from tests.support.processes import wait_until

COUNTS = {"ant": 12, "bee": 9, "cat": 6, "dog": 5}
RATES = {"learning_rate": {"low": 1e-4, "high": 1, "log": True}}


@pytest.fixture
def here(project, monkeypatch, tiny_backbone):
    """Writes a study of two methods on frozen features. It trains in this process, and gives the figures drawn."""
    figures = []
    monkeypatch.setattr("skcl.api.sweep.LocalExecutor", executors.InThisProcess)
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    for name in ("curve_figure", "class_group_figure", "class_size_figure"):
        monkeypatch.setattr(f"skcl.report.group_figures.{name}", lambda *_: None)
    write_folder(Path("birds"), COUNTS, dict.fromkeys(COUNTS, 3))

    def study(**keys):
        frozen = {"recipe": "frozen", "backbone": str(tiny_backbone), "image_size": None, "set": {"cached_views": 0}}
        usual = {"data": "birds", "graph": None, "epochs": 2, "seeds": [0, 1], "variants": ["ce", "la"]}
        return project.study(**frozen | usual | {"trials": 3, "range": RATES} | keys)

    study.figures = figures
    return study


def tried(study):
    """Each variant's trials, as their settings and options."""
    found = {}
    for job in preview_tuning(study, Overrides(), Path("runs"))[0].jobs:
        found.setdefault(job.order.config.variant, []).append(job.order.config.values)
    return found


def test_the_winners_alone_meet_the_test_images_and_scrambled_labels_change_no_choice(here, skcl):
    study = here(runs=[{"variants": "ce"}, {"variants": "la", "grid": {"logit_tau": [0.5, 1, 2]}}], metric="nll")
    tuning = api.tune(study, progress=False)
    for name, trials in tuning.trials.items():
        scores = [trial.score for trial in trials.trials]
        assert len(set(scores)) == 3 and trials.winner.score == min(scores)
        assert load_trials(tuning.runs[name][0].path.parent) == trials
        for run in tuning.runs[name]:
            assert (run.config.trials, run.config.data.class_counts) == (3, [*COUNTS.values()])
            assert run.seed not in trials.seeds and tuning.chosen[name].items() <= run.config.values.items()
        trial = api.Run(Path("runs", trials.winner.folder))
        assert all(image.startswith("train/") for image in trial.scores().names)
        assert sum(trial.config.data.class_counts) + trials.validation_images == sum(COUNTS.values())
    assert api.compare(tuning.runs["la"], tuning.runs["ce"]).to_dict()["equal_budget"] is True
    assert "learning_rate=" in str(tuning)

    rates, taus = next(one for one in here.figures if one.axes[0].get_xlabel() == "learning_rate").axes
    drawn = {tuple(line.get_xydata()[0]) for line in taus.lines}
    assert drawn == {(one.values["logit_tau"], one.score) for one in tuning.trials["la"].trials}
    assert (rates.get_xscale(), len(rates.lines)) == ("log", 8)

    # Neither the study's report nor one on the whole folder lists a trial, and no trial can be compared.
    assert skcl("report", "runs", "--out", "all").status == 0
    for page in (tuning.report, Path("all/report.html")):
        text = page.read_text()
        assert "4 finished runs" in text and "What tuning chose" in text and "birds-val0.2" not in text
    with pytest.raises(api.UserError, match="tuning trials"):
        api.compare(trial, tuning.runs["ce"])

    folders = [Path("birds/test", name) for name in COUNTS]
    files = sorted(Path("birds/test").glob("*/*"))
    for number, index in enumerate(np.random.default_rng(0).permutation(len(files))):
        files[index].rename(folders[number % 4] / f"moved{number}.png")
    scrambled = api.tune(study, out="scrambled", progress=False)
    assert scrambled.trials == tuning.trials
    assert scrambled.runs["ce"][0].history[-1]["nll"] != tuning.runs["ce"][0].history[-1]["nll"]


def test_own_validation_images_choose_the_epoch_of_a_trial_as_they_do_a_winners(here):
    write_classes(Path("birds/val"), dict.fromkeys(COUNTS, 4), seed=2)
    keys = {"variants": "ce", "epochs": 4, "trial_seeds": [7, 8], "range": None, "trials": None}
    tuning = api.tune(here(runs=[{"grid": {"batch_size": [2, 8]}}], **keys), seeds=[0], progress=False)
    [winner], trials = tuning.runs["ce"], tuning.trials["ce"]
    assert winner.config.keeps == "validation" and trials.validation_images == 16
    reference = api.train(
        "ce", "birds", backbone=winner.config.backbone.source, epochs=4, seeds=[7, 8], out="plain", cached_views=0,
        progress=False, **tuning.chosen["ce"],
    )  # fmt: skip
    assert trials.winner.score == pytest.approx(np.mean([run.to_dict()["metrics"]["validation"] for run in reference]))
    compared = api.compare(winner, reference, unpaired=True).to_dict()
    assert compared["equal_budget"] is False and "tuning trials" in json.dumps(compared)


def test_a_trial_that_diverges_loses_and_one_that_fails_holds_up_the_choice(here, skcl, monkeypatch):
    study = here(variants="ce", seeds=[0], range=None, grid={"learning_rate": [0.01, 0.1, 4e9]}, epochs=4)

    def failing(job, *where):
        is_spared = job.order.config.values["learning_rate"] != 0.1
        return attempt(job, *where) if is_spared else Outcome("failed", "No memory")

    with monkeypatch.context() as patch:
        patch.setattr(executors, "attempt", failing)
        with pytest.raises(RunFailed, match=r"1 of 3 runs failed.*No memory"):
            api.tune(study, progress=False)
    assert not Path("runs/birds").exists()

    outcome = skcl("tune", study, "--json")
    assert outcome.err.count("started ") == 2
    trials = json.loads(outcome.out)["methods"]["ce"]["trials"]
    assert [trial["score"] is None for trial in trials] == [False, False, True]
    assert "started" not in skcl("tune", study).out
    assert re.search(r"ce-tuned@4 +1", skcl("tune", study, "--status").out)

    before = find_runs(Path("runs"))
    other = skcl("tune", here(variants="ce", seeds=[0], epochs=4))
    assert other.status == 2 and "winner of other trials" in other.err and find_runs(Path("runs")) == before


def test_every_method_gets_as_many_different_trials_and_the_same_values_of_what_they_share(here, skcl):
    blocks = [
        {"variants": "ce"},
        {"variants": "focal", "grid": {"gamma": [1, 2]}, "range": {"batch_size": {"low": 2, "high": 9}}},
        {"variants": "lda", "range": {"shrinkage": {"low": 0.9, "high": 1}}},
        {"variants": "la", "grid": {"learning_rate": [0.1, 0.2, 0.3], "logit_tau": [1, 1.0, 2, 3]}},
    ]
    found = tried(here(runs=blocks, trials=8))
    assert [len(trials) for trials in found.values()] == [8] * 4

    def column(variant, key):
        return sorted(trial[key] for trial in found[variant])

    assert np.log10(column("ce", "learning_rate")) == pytest.approx(np.arange(-3.75, 0, 0.5), abs=0.02)
    assert column("focal", "learning_rate") == column("ce", "learning_rate")
    assert column("focal", "gamma") == [1] * 4 + [2] * 4 and column("focal", "batch_size") == list(range(2, 10))
    assert column("lda", "shrinkage") == pytest.approx(np.arange(0.90625, 1, 0.0125), abs=0.001)
    assert len({*column("lda", "learning_rate")}) == 1
    settings = [[np.log(trial["learning_rate"]), trial["gamma"], trial["batch_size"]] for trial in found["focal"]]
    assert np.abs(np.corrcoef(settings, rowvar=False) - np.eye(3)).max() < 0.5
    assert re.findall(r"(\w+) is not tuned for (.*?), so", skcl("tune", "study.toml", "--dry-run").out) == [
        ("batch_size", "ce, la")
    ]


def test_a_shared_range_does_not_turn_the_baseline_into_the_method(project):
    weights = {"graph_weight": {"low": 0.1, "high": 2}, "cutmix_probability": {"low": 0.1, "high": 1}}
    found = tried(project.study(variants=["bcl", "concutmix", "skcl"], trials=3, range=RATES | weights))
    assert {(trial["graph_weight"], trial["cutmix_probability"]) for trial in found["bcl"]} == {(0, 0)}
    assert len({trial["graph_weight"] for trial in found["skcl"]}) == 3
    assert len({trial["cutmix_probability"] for trial in found["concutmix"]}) == 3


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"trials": None}, "trials = 8"),
        ({"trials": 1}, "trials must be greater than or equal to 2"),
        ({"range": {"logit_tau": {"low": 0, "high": 2}}}, "ce has nothing to tune"),
        ({"variants": ["ce", "lda"]}, "lda has nothing to tune"),
        ({"range": None, "grid": {"momentum": [0.5, 0.9, "9/10"]}}, "only 2 points"),
        ({"range": None, "trials": None, "grid": {"momentum": [0, 0.9], "logit_tau": [1, 2]}}, "2 for ce, 4 for la"),
        ({"range": {"learning_rate": [0.1, 1]}}, "{ low = 0.01, high = 1, log = true }"),
        ({"range": {"learning_rate": {"low": 0.1}}}, "range.learning_rate.high is missing"),
        ({"range": {"learning_rate": {"low": 1, "high": 0.1}}}, "below its high"),
        ({"range": {"weight_decay": {"low": 0, "high": 0.1, "log": True}}}, "low above 0"),
        ({"range": {"momentum": {"low": 0.5, "high": 2}}}, "from 0 to 1"),
        ({"range": {"schedule": {"low": 0, "high": 1}}}, "no number"),
        ({"range": {"learning_rat": {"low": 0.1, "high": 1}}}, "Did you mean 'learning_rate'?"),
        ({"range": None, "grid": RATES}, "under [range]"),
        ({"grid": {"temperature": [0.1, 0.2]}}, "would change none"),
        ({"grid": {"subset_seed": [0, 1]}}, "not a method's to tune"),
        ({"trial_seeds": [1, 5]}, "fresh seeds"),
        ({"seeds": [-1]}, "A seed must be"),
        ({"metric": "half_a"}, "Unknown metric"),
        ({"runs": [{}, {"variants": "la"}]}, "tunes la twice"),
    ],
)
def test_a_mistake_is_refused_before_any_trial(here, skcl, keys, message):
    outcome = skcl("tune", here(**keys))
    assert outcome.status == 2 and message in outcome.err and not Path("runs").exists()


def test_from_python_a_study_may_be_a_dict_and_messages_name_arguments(project):
    study = {"variants": "ce", "data": Path("data"), "epochs": 1, "seeds": range(2), "trials": 2, "range": RATES}
    assert len(tried(study)["ce"]) == 2
    with pytest.raises(api.UserError, match=": val_share must be from"):
        api.tune(study, val_share=0.9)
    with pytest.raises(api.UserError, match="executor='slurm'"):
        api.tune(study, slurm={"partition": "gpu"})


def test_the_example_study_gives_each_method_eight_trials(project):
    assert {name: len(one) for name, one in tried(ROOT / "studies/equal-tuning.toml").items()} == dict.fromkeys(
        ("ce", "focal", "la"), 8
    )


@pytest.mark.long
def test_a_tuning_that_is_killed_among_its_trials_ends_as_an_unbroken_one(project, one_thread, monkeypatch):
    keys = {"variants": "bcl", "grid": {"learning_rate": [0.01, 0.1]}}
    study = project.study(set={"extra_loss": "trap:term", "compile": "false"}, **keys)
    Path("stall").touch()
    first = project.start(command="tune")
    project.wait_for(first, Path("stalled").exists)
    first.kill()
    wait_until(lambda: not project.processes(), seconds=20)
    Path("stall").unlink()
    assert project.start(command="tune").wait() == 0 and "resuming after epoch" in project.output, project.output

    monkeypatch.setattr("skcl.api.sweep.LocalExecutor", executors.InThisProcess)
    unbroken = api.tune(study, out="reference", progress=False)
    assert load_trials(Path("runs/data/native-own/bcl-tuned@3")) == unbroken.trials["bcl"]
    project.assert_equal("runs", "reference")
