import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from skcl.data.spec import DataSpec
from skcl.engines import ready, train
from skcl.patchset.git import git
from skcl.patchset.series import read_series
from skcl.plan.request import Request
from tests.support import ROOT, UPSTREAM
from tests.support.cifar import write_as_folder, write_batches

pytestmark = pytest.mark.upstream
SERIES = read_series(ROOT / "patches")
# The paper's three, and the two without which main.py does not start on today's libraries.
LAUNCH_FIXES = 5
SHORT_RUN = "--epochs 4 --batch-size 12 --workers 2 --warmup_epochs 0 --schedule 3 4 --l_d_warm 2 --seed 1 --gpu 0"


def run_script(checkout, data, logs, *arguments):
    """Upstream's CIFAR-10 script at imbalance 10, without a run folder."""
    extra = [*SHORT_RUN.split(), "--data", data, "--root_log", logs, *arguments]
    program = 'extra=("$@"); python() { exec "$0" -B -m skcl.official.entry "$@" "${extra[@]}"; }; set --'
    subprocess.run(
        ["bash", "-c", f"{program}; source ./cifar10_imb10.sh", sys.executable, *extra],
        cwd=checkout / "run_files",
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        check=True,
    )


def final_weights(logs):
    return torch.load(next(logs.glob("*/*ckpt.pth.tar")))["state_dict"]


@pytest.fixture(scope="module")
def reference(tmp_path_factory, probe):
    """The data, steps and final weights of upstream with only the launch fixes, which never sees the overlay's data."""
    root = tmp_path_factory.mktemp("reference")
    commit = f"HEAD~{len(SERIES.patches) - LAUNCH_FIXES}"
    for path in SERIES.pin.blobs:
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(git(UPSTREAM, "show", f"{commit}:{path}") + "\n", encoding="utf-8")
    assert "skcl" not in (root / "main.py").read_text(encoding="utf-8")
    data = write_batches(root / "cache").parent
    steps = probe(lambda: run_script(root, data, root))
    assert {step["path"] for step in steps} == {"plain", "mixed", "corrected"}
    return data, steps, final_weights(root)


def assert_same_training(steps, weights, reference):
    _, expected_steps, expected_weights = reference
    assert [step["loss"] for step in steps] == [step["loss"] for step in expected_steps]
    torch.testing.assert_close(weights, expected_weights, rtol=0, atol=0)


@pytest.mark.long
@pytest.mark.parametrize("source", ["download", "folder"])
def test_with_skcl_off_a_run_is_upstream_bit_for_bit(reference, probe, tmp_path, monkeypatch, source):
    monkeypatch.setenv("SKCL_CACHE", str(shutil.copytree(reference[0], tmp_path / "cache")))
    monkeypatch.setattr("torchvision.datasets.cifar.check_integrity", lambda *arguments: True)
    request = Request("official", "concutmix", 4, data=DataSpec("cifar10-lt", imbalance=10), out=tmp_path)
    if source == "folder":
        request = replace(request, data=DataSpec(str(write_as_folder(tmp_path / "folder")), imbalance=10))
    experiment = ready(replace(request, changes={"batch_size": 12, "workers": 2}))
    steps = probe(lambda: train(experiment, 1, torch.device("cpu")))
    assert_same_training(steps, torch.load(experiment.folder(1).checkpoint_file)["state_dict"], reference)


@pytest.mark.long
def test_without_a_run_folder_the_patched_script_is_upstream_and_resumes_exactly(reference, probe, tmp_path):
    steps = probe(lambda: run_script(UPSTREAM, reference[0], tmp_path, "--epochs", "2"))
    halfway = next(tmp_path.glob("*/*ckpt.pth.tar"))
    (logs := tmp_path / "resumed").mkdir()
    steps += probe(lambda: run_script(UPSTREAM, reference[0], logs, "--resume", halfway))
    assert_same_training(steps, final_weights(logs), reference)


def test_no_patch_repeats_a_line_of_upstream():
    theirs = {
        line.strip()
        for path in SERIES.pin.blobs
        for line in git(UPSTREAM, "show", f"{SERIES.pin.commit}:{path}").splitlines()
    }
    ours = {line[1:].strip() for patch in SERIES.patches for line in patch.diff.splitlines() if line.startswith("+")}
    assert ours & theirs <= {"", "else:", "return", "break"}
