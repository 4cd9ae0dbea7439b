from dataclasses import replace

import pytest

from skcl.training.experiment import Request, prepare
from tests.support.images import write_folder, write_graph


@pytest.fixture(scope="session")
def small_data(tmp_path_factory):
    root = tmp_path_factory.mktemp("small")
    return write_folder(root / "data"), write_graph(root / "graph.json")


@pytest.fixture
def small(small_data, tmp_path):
    """Prepare a variant on 20 images of 8×8, at batch 8."""
    data, graph = small_data
    request = Request("native", "", 3, data=str(data), graph=str(graph), image_size=8)

    def experiment(variant, recipe=None, out="runs", epochs=3, **changes):
        changes = {"batch_size": 8} | changes
        return prepare(
            replace(request, variant=variant, recipe=recipe, epochs=epochs, changes=changes, out=tmp_path / out)
        )

    return experiment
