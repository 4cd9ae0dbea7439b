import os
from dataclasses import replace
from functools import cache

import pytest
import torch

from skcl.data.spec import DataSpec
from skcl.engines import ready, train
from skcl.plan.request import Request
from tests.support import ROOT
from tests.support.images import write_folder, write_graph


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """20 images at batch 8, for 4 epochs: enough for plain, mixed and corrected steps."""
    root = tmp_path_factory.mktemp("tiny") / "mes données"
    data, graph = write_folder(root / "data"), write_graph(root / "graph.json")
    changes = {"batch_size": 8, "workers": 0, "correction_share": 0.25}
    return Request(
        "official", "concutmix", 4, data=DataSpec(str(data)), graph=str(graph), changes=changes, out=root / "runs"
    )


@pytest.fixture(scope="session")
def probe(tmp_path_factory):
    """Call `launch`, and give the steps that upstream's loop took in the process that it started."""

    def run(launch):
        file = tmp_path_factory.mktemp("probe") / "steps.pt"
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", str(ROOT / "tests/support/probe"), prepend=os.pathsep)
            patch.setenv("PROBE_FILE", str(file))
            launch()
        return torch.load(file)

    return run


@pytest.fixture(scope="session")
def trained(tiny, probe):
    """A variant's run folder and steps, trained once."""

    @cache
    def once(variant):
        early = {"adaptive_start": 1, "adaptive_mix": 1} if variant == "skcl_adapt" else {}
        experiment = ready(replace(tiny, variant=variant, changes=tiny.changes | early))
        return experiment.folder(0), probe(lambda: train(experiment, 0, torch.device("cpu")))

    return once
