import pytest
import torch

from skcl.engines import train
from skcl.errors import UserError
from skcl.native import modes
from skcl.native.modes import choose_mode
from skcl.settings import Settings

CPU, GPU = torch.device("cpu"), torch.device("cuda")


@pytest.fixture
def cpu_has_bf16(monkeypatch):
    return lambda answer: monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: answer)


@pytest.mark.parametrize("hardware", [True, False])
def test_auto_is_bf16_only_where_the_cpu_has_it(cpu_has_bf16, hardware):
    cpu_has_bf16(hardware)
    assert choose_mode(Settings(), CPU).bf16 == hardware
    asked = choose_mode(Settings(precision="bf16"), CPU)
    assert asked.bf16 and bool(asked.notices) != hardware


@pytest.mark.parametrize(
    ("precision", "machines", "expected"),
    [
        ("auto", [False, True], ["fp32", "fp32"]),
        ("auto", [True, False, True], ["bf16", "fp32", "bf16"]),
        ("bf16", [True, False], ["bf16", "fp32"]),
        ("bf16", [False, False], ["bf16", "bf16"]),
    ],
)
def test_a_run_goes_on_in_the_mode_that_it_began_with(small, cpu_has_bf16, precision, machines, expected, shallow):
    experiment = small("bcl", precision=precision)
    for epoch, hardware in enumerate(machines, start=1):
        cpu_has_bf16(hardware)
        rows = train(experiment, 0, CPU, stop_after=epoch).metrics()
    assert [row["mode"] for row in rows] == [f"{name}, uncompiled" for name in expected]
    # So small a step gets one thread, however many there are.
    assert {(row["device"][:3], row["threads"]) for row in rows} == {("CPU", 1)}


def test_what_triton_needs_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    monkeypatch.setattr(modes.importlib.util, "find_spec", lambda name: True)
    monkeypatch.setenv("CC", "no-such-compiler")
    mode = choose_mode(Settings(), GPU)
    assert mode.bf16 and not mode.compiled and "needs a C compiler" in mode.notices[0]
    monkeypatch.setattr(modes.sysconfig, "get_path", lambda name: tmp_path)
    monkeypatch.setattr(modes.sysconfig, "get_config_var", lambda name: None)
    assert "python3-dev" in choose_mode(Settings(), GPU).notices[0]


def test_a_gpu_gets_what_it_can_do(monkeypatch):
    monkeypatch.setattr(modes.shutil, "which", lambda name: name)
    monkeypatch.setattr(modes.Path, "is_file", lambda path: True)
    monkeypatch.setattr(modes.importlib.util, "find_spec", lambda name: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Tesla P100")
    for capability, expected in {
        (9, 0): "bf16, compiled",
        (7, 0): "fp32, compiled",
        (6, 0): "fp32, uncompiled",
    }.items():
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device, found=capability: found)
        assert str(choose_mode(Settings(), GPU)) == expected
    assert "Triton is missing or cannot use this GPU" in choose_mode(Settings(), GPU).notices[0]
    with pytest.raises(UserError, match="Tesla P100 has no bf16"):
        choose_mode(Settings(precision="bf16"), GPU)
