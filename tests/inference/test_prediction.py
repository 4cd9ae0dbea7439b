import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from skcl import UserError, load
from skcl.runs.folder import find_runs
from tests.support.images import picture

NAMES = ("<script>", "=1+1", "a_$b$")


@pytest.fixture
def data(tmp_path):
    """JPEG files of several sizes, in classes with awkward names."""
    generator = np.random.default_rng(0)
    for split, count in (("train", 8), ("val", 5)):
        for label, name in enumerate(NAMES):
            (folder := tmp_path / "data" / split / name).mkdir(parents=True)
            for index in range(count):
                Image.fromarray(picture(label, generator)).resize((60 + 50 * index, 90)).save(folder / f"{index}.jpg")
    return tmp_path / "data"


@pytest.mark.parametrize(
    "command",
    [
        "train bcl --epochs 5 --image-size 12",
        pytest.param("official concutmix 5 --set workers=0", marks=pytest.mark.upstream),
    ],
)
def test_predictions_on_the_test_images_are_the_logged_ones(command, data, tmp_path, skcl):
    options = [
        "--data",
        data,
        "--out",
        tmp_path / "runs",
        "--seeds",
        0,
        "--batch-size",
        6,
        "--set",
        "learning_rate=0.002",
    ]
    trained = skcl(*command.split(), *options)
    assert "Classes: <script> 8, =1+1 8, a_$b$ 8" in trained.out
    (run,) = find_runs(tmp_path / "runs")
    (data / "val/notes.txt").write_text("stray")
    outcome = skcl("predict", tmp_path / "runs", data / "val")
    rows = list(csv.DictReader(outcome.out.splitlines()))
    assert [row["prediction"] for row in rows] == [("<script>", "'=1+1", "a_$b$")[n] for n in run.scores().predictions]
    hits = [Path(row["path"]).parent.name == row["prediction"].lstrip("'") for row in rows]
    assert 100 * np.mean(hits) == pytest.approx(run.metrics()[-1]["top1"])
    assert len({row["prediction"] for row in rows}) > 1
    assert all(1 / 3 <= float(row["confidence"]) <= 1 for row in rows)
    assert "1 .txt" in outcome.err

    refused = skcl("predict", run.path, data / "val", data / "absent")
    assert (refused.status, refused.out) == (2, "") and "No such image" in refused.err
    (data / "val/=1+1/2_cut.jpg").write_bytes((data / "val/=1+1/2.jpg").read_bytes()[:900])
    partial = skcl("predict", run.path, data / "val")
    assert (partial.status, partial.out) == (1, outcome.out) and "2_cut.jpg" in partial.err


def test_twelve_bit_images_are_refused_until_their_range_is_given(data, tmp_path, skcl, shallow):
    options = ["--epochs", 1, "--image-size", 8, "--seeds", 0, "--batch-size", 6]
    skcl("train", "ce", "--data", data, "--out", tmp_path / "runs", *options)
    values = np.random.default_rng(0).integers(4096, size=(8, 8), dtype=np.uint16)
    Image.fromarray(values).save(deep := tmp_path / "deep.png")
    Image.fromarray((values // 16).astype(np.uint8)).save(plain := tmp_path / "plain.png")
    refused = skcl("predict", tmp_path / "runs", deep)
    assert (refused.status, refused.out) == (2, "") and "--pixel-max 4095" in refused.err
    _, first, second = csv.reader(skcl("predict", tmp_path / "runs", deep, plain, "--pixel-max", 4095).out.splitlines())
    assert first[1:] == second[1:]

    with pytest.raises(UserError, match=r"pixel_max=4095 to skcl\.load"):
        load(tmp_path / "runs").preprocess(Image.open(deep))
    model = load(tmp_path / "runs", pixel_max=4095)
    assert model.preprocess(Image.open(deep)).equal(model.preprocess(Image.open(plain)))
    with pytest.raises(UserError, match="pixel_max must"):
        load(tmp_path / "runs", pixel_max=0)
