import json
import sys

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

from skcl import UserError, fit, load
from skcl.inference import onnx
from skcl.inference.model import Model
from tests.support import ROOT
from tests.support.images import write_classes
from tests.support.photos import photos


def as_stated(picture, step):
    """What a program without skcl would do, by the manual."""
    assert step["fit"] == "shorter"
    size = [length * step["to"] // min(picture.size) for length in picture.size]
    left, top = (round((length - step["crop"]) / 2) for length in size)
    scaled = picture.resize(size, Image.Resampling[step["interpolation"].upper()])
    return np.asarray(scaled, np.float32)[top : top + step["crop"], left : left + step["crop"]].transpose(2, 0, 1)


@pytest.mark.long
def test_a_fitted_model_runs_from_what_its_file_states_and_never_outlives_its_weights(tiny_backbone, tmp_path, skcl):
    data, out = write_classes(tmp_path / "photos", {"ant": 6, "bee": 4, "cat": 3}), tmp_path / "model"
    fit(data, out=out, backbone=tiny_backbone, progress=False)
    outcome = skcl("export", out, "--out", out, "--onnx")
    assert (outcome.status, outcome.err) == (0, "") and "not checked" not in outcome.out
    session = onnxruntime.InferenceSession(file := out / "model.onnx")
    about = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    names = about.pop("class_names")
    assert about == json.loads((out / "export.json").read_text())["onnx"]
    pictures = [Image.fromarray(photo).resize((72, 48)) for photo in photos(7, 64)]
    images = np.stack([as_stated(picture, *about["preprocessing"]["resize"]) for picture in pictures])
    shares = torch.tensor(session.run(["scores"], {"images": images})[0]).softmax(dim=1)
    for row, answer in zip(shares.tolist(), load(out).predict(pictures, top=3), strict=True):
        assert dict(zip(names, row, strict=True)) == pytest.approx(answer.top, abs=1e-3)
    assert not any(str(path).encode() in file.read_bytes() for path in (ROOT, tmp_path, sys.prefix))

    assert skcl("export", out, "--out", out).status == 0 and file.exists()
    (data / "ant/0000.png").unlink()
    fit(data, out=out, backbone=tiny_backbone, progress=False)
    assert not file.exists()
    file.write_text("my own")
    fit(data, out=out, backbone=tiny_backbone, progress=False)
    assert skcl("export", out, "--out", out, "--onnx").status == 2 and file.read_text() == "my own"


def test_a_graph_with_other_scores_is_not_written(colour_run, tmp_path, skcl, monkeypatch):
    def scores(self, images):
        return images.mean(dim=(2, 3)).repeat(1, 2) + 9 * torch.compiler.is_compiling()

    monkeypatch.setattr(Model, "scores", scores)
    monkeypatch.setattr("skcl.inference.export.check_against_run", lambda *_: (0, ""))
    outcome = skcl("export", colour_run, "--out", tmp_path / "model", "--onnx")
    assert outcome.status == 2 and "off by up to 9" in outcome.err and not (tmp_path / "model").exists()


def test_a_model_that_has_no_graph_gets_a_message(colour_run, monkeypatch):
    monkeypatch.setattr(Model, "scores", lambda self, images: images if images.sum() > 5 else -images)
    with pytest.raises(UserError, match="cannot turn"):
        onnx.onnx_file(load(colour_run))


def test_without_the_packages_it_says_what_to_install(colour_run, tmp_path, skcl, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    outcome = skcl("export", colour_run, "--out", tmp_path / "model", "--onnx")
    assert outcome.status == 2 and "pip install" in outcome.err and not (tmp_path / "model").exists()
