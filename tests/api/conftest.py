import numpy as np
import pytest

from skcl import Data
from tests.support.images import picture


def arrays(counts, seed):
    generator, labels = np.random.default_rng(seed), np.repeat(np.arange(len(counts)), counts)
    return np.stack([picture(label, generator, 8) for label in labels]), labels


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch, shallow):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    return Data(arrays([16, 8, 4], 0), arrays([6, 6, 6], 1))


@pytest.fixture(scope="session")
def validated_data():
    return Data(arrays([16, 8, 4], 0), arrays([6, 6, 6], 1), validation=arrays([4, 4, 4], 2))


@pytest.fixture
def quick():
    """Arguments of `skcl.train` for one short run."""
    return {"recipe": "demo", "epochs": 2, "seeds": [0], "batch_size": 8, "progress": False}
