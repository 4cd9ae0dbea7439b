"""One epoch of each engine's augmentation alone, on one thread: python benchmarks/augmentation.py --data FOLDER"""

import contextlib
import runpy
import shlex
import sys
import tempfile
import time
from pathlib import Path

import torch
import tyro

from skcl.data.spec import DataSpec
from skcl.native.batches import epoch_batches
from skcl.native.modes import Mode
from skcl.native.process_group import ProcessGroup
from skcl.native.training import Training
from skcl.official.arguments import overrides, script_name
from skcl.official.cpu import redirect_cuda_to_cpu
from skcl.official.launcher import project_dir
from skcl.plan.listener import Listener
from skcl.plan.preparation import prepare
from skcl.plan.request import Request
from skcl.plan.run_folders import opened

CPU = torch.device("cpu")


def cpu_seconds(batches):
    began = time.process_time()
    for _ in batches:
        pass
    return time.process_time() - began


def baseline(data, out, **changes):
    return prepare(Request("official", "concutmix", 200, data=data, changes={"workers": 0} | changes, out=Path(out)))


def native_run(experiment, seed=0):
    return Training(experiment, seed, CPU, Mode(bf16=False, compiled=False), ProcessGroup(), Listener())


def native_batches(run):
    """The first epoch's, mixed."""
    run.learner.begin_epoch(0, 0)
    return map(run.method.mix, epoch_batches(run.method, run.inputs["train"], 0, CPU, run.group))


def upstream_loader(experiment):
    """The very loader that the patched main.py hands to its training function."""

    class Caught(Exception):
        pass

    def catch(loader, *rest):
        raise Caught(loader)

    upstream, config = project_dir() / "upstream", experiment.config(0)
    script = (upstream / "run_files" / script_name(config.data)).read_text().replace("\\\n", " ")
    redirect_cuda_to_cpu()
    sys.path.insert(0, str(upstream))
    sys.dont_write_bytecode = True
    main = runpy.run_path(str(upstream / "main.py"))["main"]
    main.__globals__["train"] = catch
    with opened(experiment, 0, {}) as folder, contextlib.redirect_stdout(None):
        sys.argv = [*shlex.split(script)[1:-1], *overrides(config), "--gpu", "0", "--skcl_run", str(folder.path)]
        try:
            main()
        except Caught as caught:
            return caught.args[0]


def main(data: str = "cifar100-lt"):
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as out:
        experiment = baseline(DataSpec(data), out)
        native = cpu_seconds(native_batches(native_run(experiment)))
        official = cpu_seconds(upstream_loader(experiment))
    print(f"official: {official:.1f} CPU-seconds an epoch; native: {native:.1f}; {official / native:.1f}× as fast")


if __name__ == "__main__":
    tyro.cli(main)
