"""How many runs share a machine, and with how many threads."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from skcl import UserError, train
from skcl.cli.progress import ProgressDisplay
from skcl.engines import train as train_seed
from skcl.output.text import duration
from skcl.plan import sharing
from skcl.plan.listener import Listener
from skcl.plan.sharing import run_bytes, runs_at_once, using_threads
from skcl.runs.folder import find_runs
from tests.support.training import CPU, assert_same_bits

FAILS_ON_SEED_1 = """
import skcl

class Fails(skcl.Method):
    def loss(self, outputs, batch):
        return outputs.logits.sum(dim=5) if self.task.seed == 1 else outputs.logits.mean()
"""


@pytest.fixture
def machine(monkeypatch):
    def with_parts(cores, memory=1e12):
        monkeypatch.setattr(sharing, "available_threads", lambda: cores)
        monkeypatch.setattr(sharing, "machine_memory", lambda: memory)

    return with_parts


@pytest.mark.parametrize(("cores", "runs", "expected"), [(2, 3, 3), (2, 20, 2), (16, 3, 3), (1, 3, 1), (8, 1, 1)])
def test_runs_fill_the_cores(small, shallow, machine, cores, runs, expected):
    machine(cores)
    assert runs_at_once([small("bcl").config(0)] * runs, CPU) == expected


def test_memory_bounds_the_runs_and_the_official_engine_takes_turns(small, shallow, machine):
    config = small("bcl").config(0)
    large = replace(config, data=replace(config.data, image_size=256))
    assert run_bytes(large) > run_bytes(config) + 2e8
    machine(16, 2.5 * run_bytes(large) / 0.7)
    assert runs_at_once([config] * 7 + [large], CPU) == 2
    machine(16, 1e6)
    assert runs_at_once([config] * 8, CPU) == 1
    machine(16)
    assert runs_at_once([replace(config, engine="official")] * 8, CPU) == 1


@pytest.mark.parametrize(("gigabytes", "expected"), [(80, 3), (2, 1)])
def test_a_gpu_takes_a_few_small_runs(small, shallow, machine, monkeypatch, gigabytes, expected):
    machine(16)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=gigabytes * 1e9))
    assert runs_at_once([small("bcl").config(0)] * 8, torch.device("cuda", 0)) == expected


def test_a_run_resumes_with_its_threads_as_far_as_they_are_there(small, shallow, monkeypatch):
    monkeypatch.setattr(sharing, "_SMALL_STEP", 0)
    notes, listener = [], Listener()
    listener.note = notes.append
    with using_threads(3):
        train_seed(replace(small("ce"), threads=2), 0, CPU, stop_after=1)
        train_seed(small("ce"), 0, CPU, 2, listener)
        assert torch.get_num_threads() == 3 and not notes
    with using_threads(1):
        run = train_seed(small("ce"), 0, CPU, None, listener)
    assert [row["threads"] for row in run.metrics()] == [2, 2, 1] and "2 threads" in notes[0]


@pytest.mark.long
def test_with_nothing_set_seeds_train_side_by_side_to_the_same_bits(skcl, small_data, machine, tmp_path, monkeypatch):
    monkeypatch.setattr(sharing, "_SHORT_RUN", 0)
    machine(2)
    options = [
        "ce",
        "--data",
        small_data[0],
        "--image-size",
        8,
        "--recipe",
        "demo",
        "--epochs",
        2,
        "--seeds",
        0,
        1,
        2,
        3,
    ]
    together = skcl("train", *options, "--out", tmp_path / "together")
    in_turn = skcl("train", *options, "--out", tmp_path / "in_turn", "--runs-per-device", 1)
    assert "2 seeds train side by side" in together.out and "side by side" not in in_turn.out
    assert together.out.count("epoch 2/2") == 4
    for pair in zip(find_runs(tmp_path / "together"), find_runs(tmp_path / "in_turn"), strict=True):
        assert_same_bits(*pair)


@pytest.mark.long
def test_a_mistake_in_another_process_names_the_users_line(small_data, tmp_path):
    (tmp_path / "mine.py").write_text(FAILS_ON_SEED_1)
    options = {"image_size": 8, "recipe": "demo", "epochs": 1, "out": tmp_path, "runs_per_device": 2}
    with pytest.raises(UserError, match=r"mine\.py:6"):
        train(f"{tmp_path}/mine.py:Fails", small_data[0], **options)


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("skcl.cli.progress.time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def test_the_time_left_comes_from_the_first_steps_and_then_from_epochs(clock, capsys):
    display = ProgressDisplay()
    display.planned(12, 2, True)
    run = display.of_one_run()
    run.started("seed 0", 0, 6, 10)
    for step, now in enumerate([50, 56, 62, 68], start=1):
        clock.now = now
        run.step(step, 1.0)
    assert f"an epoch takes roughly {duration(60)}" in capsys.readouterr().out
    clock.now = 600
    run.epoch({"epoch": 1, "loss": 1, "top1": 1, "balanced": 1, "seconds": 600})
    assert f"{duration(11 * 600 / 2)} left" in capsys.readouterr().out


def test_an_epoch_that_was_resumed_near_its_end_counts_in_full(clock, capsys):
    display = ProgressDisplay()
    display.planned(4, 1, True)
    run = display.of_one_run()
    run.started("seed 0", 2, 6, 10)
    clock.now = 60
    run.step(10, 1.0)
    run.epoch({"epoch": 3, "loss": 1, "top1": 1, "balanced": 1, "seconds": 600})
    assert f"{duration(3 * 600)} left" in capsys.readouterr().out
