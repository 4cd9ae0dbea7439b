import hashlib
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from torchvision.datasets import CIFAR10

from skcl.data.dataset import DataSpec
from skcl.data.loading import load_dataset
from skcl.data.longtail import long_tail_counts
from skcl.errors import UserError
from skcl.scoring.shots import class_groups
from tests.support.cifar import write_as_folder, write_batches


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """A small CIFAR-10 on a loopback server, with torchvision pointed at it."""

    def md5(path):
        return hashlib.md5(path.read_bytes()).hexdigest()

    batches = write_batches(tmp_path / "served")
    path = tmp_path / "served" / CIFAR10.filename
    with tarfile.open(path, "w:gz") as tar:
        tar.add(batches, batches.name)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=path.parent))
    threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
    monkeypatch.setenv("SKCL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(CIFAR10, "url", f"http://127.0.0.1:{server.server_port}/{path.name}")
    monkeypatch.setattr(CIFAR10, "tgz_md5", md5(path))
    monkeypatch.setattr(CIFAR10, "meta", CIFAR10.meta | {"md5": md5(batches / "batches.meta")})
    for files in ("train_list", "test_list"):
        monkeypatch.setattr(CIFAR10, files, [[name, md5(batches / name)] for name, _ in getattr(CIFAR10, files)])
    yield path
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    ("classes", "each", "imbalance", "total"),
    [(100, 500, 100, 10847), (100, 500, 50, 12608), (100, 500, 10, 19573), (10, 5000, 100, 12406)],
)
def test_the_benchmarks_sizes(classes, each, imbalance, total):
    assert long_tail_counts(np.full(classes, each), imbalance).sum() == total


def test_groups():
    groups = class_groups(long_tail_counts(np.full(100, 500), 100))
    assert [members.sum() for members in groups.values()] == [35, 35, 30]
    assert class_groups(np.array([101, 100, 20, 19]))["medium"].tolist() == [False, True, True, False]


def test_the_download_and_a_folder_of_it_give_the_same_cut_and_halves(archive, tmp_path):
    download = load_dataset(DataSpec("cifar10-lt", 10))
    folder = load_dataset(DataSpec(str(write_as_folder(tmp_path / "folder")), 10))
    assert download.class_counts.tolist() == [10, 7, 5, 4, 3, 2, 2, 1, 1, 1]
    assert download.family == folder.family == "cifar10"
    assert np.array_equal(download.train.images[:, 0, 0, 0], download.train.labels)
    assert np.array_equal(download.train.images, folder.train.images)
    assert set(download.test.digests[download.in_half_b]) == set(folder.test.digests[folder.in_half_b])
    assert np.bincount(download.test.labels[download.in_half_b]).tolist() == [1] * 10


def test_the_default_imbalance_is_100(archive):
    with pytest.raises(UserError, match="Imbalance 100 leaves no training image for: dog"):
        load_dataset(DataSpec("cifar10-lt"))


@pytest.mark.parametrize("served", ["an error page", "nothing"])
def test_a_failed_download_names_the_address_and_the_way_round(archive, served, tmp_path):
    real = archive.read_bytes()
    archive.unlink()
    if served == "an error page":
        archive.write_text("<html>Service unavailable</html>")
    with pytest.raises(UserError, match=r"127\.0\.0\.1.*local copy.*--data FOLDER") as caught:
        load_dataset(DataSpec("cifar10-lt", 10))
    local = tmp_path / "cache" / archive.name
    assert str(local) in str(caught.value)
    local.write_bytes(real)
    assert len(load_dataset(DataSpec("cifar10-lt", 10)).test) == 20


def test_an_error_page_saved_as_the_archive_is_named_or_replaced(archive, tmp_path):
    (local := tmp_path / "cache" / archive.name).parent.mkdir()
    local.write_text("<html>Service unavailable</html>")
    away = archive.rename(tmp_path / "away")
    with pytest.raises(UserError, match=r"is not the real archive.*local copy") as caught:
        load_dataset(DataSpec("cifar10-lt", 10))
    assert f"{local} is there" in str(caught.value)
    away.rename(archive)
    assert len(load_dataset(DataSpec("cifar10-lt", 10)).test) == 20
