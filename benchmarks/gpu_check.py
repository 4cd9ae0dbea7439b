"""What gpu_check.sh runs. Any failed check ends it with status 1."""

import json
import sys
import tempfile
import traceback
from dataclasses import replace
from pathlib import Path

import torch
import tyro
from timing import ENGINES, in_new_process, print_comparison, time_run

from skcl.cli.results import print_results
from skcl.errors import UserError
from skcl.native.modes import choose_mode
from skcl.native.runtime import compiled_forward
from skcl.official.launcher import with_upstream
from skcl.training.devices import choose_device
from skcl.training.experiment import Request, prepare
from tests.support.parity import CASES, FIXTURES, digest, native_step, upstream_steps
from tests.support.processes import without_times

VARIANT = "skcl_full05"
SHORT_RUN = 3
# Upstream builds its class priors in fp32 on a GPU whatever the default type, and bf16 has eight bits.
TOLERANCE = {"float64": 1e-5, "as trained": 5e-2}


def step_error(step, case):
    """The largest relative difference from the numbers that upstream gave on a CPU."""
    found, expected = digest(step), json.loads(FIXTURES.read_text())[" ".join(case)]
    parts = (
        abs(a - b) / expected[part][0]
        for part in expected.keys() - {"loss"}
        for a, b in zip(found[part], expected[part], strict=True)
    )
    return max(abs(found["loss"] / expected["loss"] - 1), *parts)


def parity(device, settings):
    theirs = upstream_steps(device.type)
    errors = {
        "official": max(step_error(theirs[*case, "torch.float64"], case) for case in CASES),
        "native": max(step_error(native_step(*case, torch.float64, device), case) for case in CASES),
    }
    assert max(errors.values()) <= TOLERANCE["float64"], errors
    mode, case = choose_mode(settings, device), (VARIANT, "corrected")
    forward = {"forward": compiled_forward(device.type)} if mode.compiled else {}
    loss = native_step(*case, torch.float32, device, bf16=mode.bf16, **forward)["loss"]
    errors["native's loss as trained"] = abs(loss / theirs[*case, "torch.float64"]["loss"] - 1)
    assert max(errors.values()) <= TOLERANCE["as trained"], errors
    return ", ".join(f"{name} {error:.1e}" for name, error in errors.items())


def repeats_and_resumes(request, device, unbroken):
    with tempfile.TemporaryDirectory() as out:
        for stop_after in (1, SHORT_RUN):
            metrics = in_new_process(time_run, replace(request, out=Path(out)), device, stop_after).metrics
            assert without_times(metrics) == without_times(unbroken.metrics[:stop_after]), (
                f"differs by epoch {stop_after}"
            )
    return f"the same bits in a new process, and after a pause, over {SHORT_RUN} epochs"


def main(
    data: str = "cifar100-lt",
    out: Path = Path("runs/gpu_check"),
    device: str = "cuda",
    epochs: int = 300,
    graph: str | None = None,
):
    """Check both engines on a GPU, time them, and train one full native run into --out, which must be new."""
    chosen = choose_device(device)
    if out.exists():
        raise UserError(f"{out} exists, and finished runs cannot be timed again. Choose another --out.")
    requests = {engine: Request(engine, VARIANT, epochs, data=data, graph=graph, out=out) for engine in ENGINES}
    with_upstream(prepare(requests["official"]))
    native = prepare(requests["native"])
    timings, failed = {}, []

    def launches(engine, stop_after):
        timings[engine] = timing = in_new_process(time_run, requests[engine], chosen, stop_after)
        return f"{len(timing.epochs)} epochs in {timing.total:.0f} s, last loss {timing.metrics[-1]['loss']:.3f}"

    checks = {
        "official launches": lambda: launches("official", SHORT_RUN),
        "native trains a full run": lambda: launches("native", None),
        "both engines give upstream's CPU step": lambda: in_new_process(parity, chosen, native.settings),
        "official repeats and resumes": lambda: repeats_and_resumes(requests["official"], chosen, timings["official"]),
        "native repeats and resumes": lambda: repeats_and_resumes(requests["native"], chosen, timings["native"]),
    }
    for name, check in checks.items():
        try:
            print(f"ok    {name}: {check()}", flush=True)
        except Exception:
            failed.append(name)
            print(f"FAIL  {name}\n{traceback.format_exc()}", flush=True)
    print_comparison(timings, native.dataset, chosen)
    if "native" in timings:
        print_results(native, [0])
    print(f"{len(checks) - len(failed)} passed, {len(failed)} failed")
    sys.exit(bool(failed))


if __name__ == "__main__":
    try:
        tyro.cli(main)
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
