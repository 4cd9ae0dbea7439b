"""A GPU that torch cannot use, as torch would describe it."""

import pytest
import torch

from skcl.errors import UserError
from skcl.plan.devices import choose_device, unused_gpu

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12020). Please update your GPU driver."


@pytest.fixture
def machine(monkeypatch):
    def set_up(capability=None, built=CUDA_13, cuda="13.0", error="No CUDA GPUs are available", driver=True):
        def init():
            raise RuntimeError(error)

        answers = {
            "is_available": lambda: capability is not None,
            "device_count": lambda: 1,
            "get_device_capability": lambda index: capability,
            "get_device_name": lambda index: "The card",
            "get_arch_list": lambda: built,
            "init": init,
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, answer)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr("shutil.which", lambda name: driver)

    for variable in ("CUDA_VISIBLE_DEVICES", "LOCAL_RANK"):
        monkeypatch.delenv(variable, raising=False)
    return set_up


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"error": OLD_DRIVER}, "driver is too old for this PyTorch, which was built for CUDA 13.0. Update"),
        ({"cuda": None}, "built without CUDA. Install"),
        ({}, "cannot start CUDA: No CUDA GPUs are available. Check"),
    ],
)
def test_a_driver_without_a_gpu_is_explained(machine, state, message):
    machine(**state)
    assert choose_device(None).type == "cpu" and message in unused_gpu()
    with pytest.raises(UserError, match=message):
        choose_device("cuda")


def test_hidden_gpus_and_a_machine_without_any(machine, monkeypatch):
    machine()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "hides every GPU" in unused_gpu()
    machine(driver=False)
    assert unused_gpu() is None


@pytest.mark.parametrize(
    ("capability", "built", "message"),
    [((7, 0), CUDA_13, "is sm_70.*an older CUDA"), ((12, 0), ["sm_50", "sm_90a"], "is sm_120.*a newer CUDA")],
)
def test_a_build_without_code_for_the_gpu_is_refused(machine, capability, built, message):
    machine(capability, built)
    with pytest.raises(UserError, match=message):
        choose_device(None)
    assert choose_device("cpu").type == "cpu"


@pytest.mark.parametrize(
    ("capability", "built"), [((9, 0), CUDA_13), ((8, 9), CUDA_13), ((13, 0), CUDA_13), ((9, 4), ["gfx942"])]
)
def test_code_for_an_earlier_member_of_its_generation_or_ptx_serves(machine, capability, built):
    machine(capability, built)
    assert choose_device(None) == torch.device("cuda", 0) and unused_gpu() is None


def test_a_training_command_says_why_it_uses_the_cpu(machine, skcl, small_data, tmp_path, shallow):
    machine(error=OLD_DRIVER)
    outcome = skcl(
        "train", "ce", "--epochs", 1, "--data", small_data[0], "--image-size", 8, "--seeds", 0, "--out", tmp_path
    )
    assert outcome.status == 0 and "No GPU is used. The NVIDIA driver is too old" in outcome.out
