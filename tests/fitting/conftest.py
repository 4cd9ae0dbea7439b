import shutil

import pytest

import skcl
from tests.support.images import write_classes

COUNTS = {"ant": 30, "bee": 20, "cat": 8, "dog": 3, "elk": 2, "fox": 1}


@pytest.fixture(scope="package")
def fitted(tmp_path_factory, tiny_backbone):
    """The photographs, the model's folder, and the model. No test changes them."""
    root = tmp_path_factory.mktemp("secret-place")
    photos = write_classes(root / "private-photos", COUNTS)
    return photos, root / "model", skcl.fit(photos, out=root / "model", backbone=tiny_backbone, progress=False)


@pytest.fixture
def own_copy(fitted, tmp_path):
    """Of the photographs and the model's folder."""
    return tuple(shutil.copytree(folder, tmp_path / folder.name) for folder in fitted[:2])
