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

from skcl.native.batches import Batches
from skcl.official.arguments import overrides, script_name
from skcl.official.cpu import redirect_cuda_to_cpu
from skcl.official.launcher import project_dir
from skcl.training.experiment import Request, prepare
from skcl.training.opening import opened


def cpu_seconds(batches):
    began = time.process_time()
    for _ in batches:
        pass
    return time.process_time() - began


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
        experiment = prepare(Request("official", "concutmix", 200, data=data, changes={"workers": 0}, out=Path(out)))
        native = cpu_seconds(
            Batches(experiment.dataset.train, experiment.settings, 0, 200, torch.device("cpu")).epoch(0)
        )
        official = cpu_seconds(upstream_loader(experiment))
    print(f"official: {official:.1f} CPU-seconds an epoch; native: {native:.1f}; {official / native:.1f}× as fast")


if __name__ == "__main__":
    tyro.cli(main)
