import json
import os
import shutil
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from PIL import Image

import skcl as library
from skcl.fitting import downloads
from skcl.fitting.model_folder import save_model
from skcl.runs.folder import find_runs
from tests.fitting.conftest import COUNTS
from tests.support.backbones import vision_language_folder
from tests.support.images import picture, write_classes, write_folder


def logits(model, photos):
    files = sorted(Path(photos).glob("*/*.png"))
    with torch.no_grad():
        return model(torch.stack([model.preprocess(Image.open(file)) for file in files])).numpy()


def test_it_trains_on_every_image_and_names_the_class_that_it_cannot_score(fitted):
    photos, out, model = fitted
    loaded, result = library.load(out), model.result
    assert loaded.config.data.class_counts == list(COUNTS.values())
    assert result.unscored == ["fox"] and "fox" in str(result)
    assert (result.images, result.estimate.images) == (64, 63)
    np.testing.assert_array_equal(logits(loaded, photos), logits(model, photos))
    # The one fox has been learnt too.
    assert logits(loaded, photos)[-1].argmax() == 5


def test_the_model_holds_no_path_or_file_name(fitted, tiny_backbone):
    photos, out, _ = fitted
    assert sorted(file.name for file in out.iterdir()) == ["config.json", "export.json", "model.safetensors"]
    for file in out.iterdir():
        for word in ("secret-place", photos.name, ".png", str(tiny_backbone.parent)):
            assert word.encode() not in file.read_bytes()
    assert find_runs(out.parent) == []


def test_a_new_class_costs_only_its_own_features(skcl, own_copy, tiny_backbone):
    photos, out = own_copy
    (photos / "gnu").mkdir()
    for index in range(3):
        Image.fromarray(picture(9, np.random.default_rng(index))).save(photos / "gnu" / f"{index}.png")
    (out / "notes.txt").write_text("mine")
    shutil.copy(photos / "gnu/0.png", photos / "ant/new.png")
    assert library.evaluate(out, photos).trained_on == 64
    (photos / "ant/new.png").unlink()
    done = skcl("fit", photos, "--out", out, "--backbone", tiny_backbone, "--json")
    assert done.status == 0 and "3 to compute" in done.err and "train images: 3" in done.err
    found = json.loads(done.out)
    low, high = found["balanced"]["ci95"]
    assert found["images"] == 67 and low < found["balanced"]["value"] <= high and found["unscored_classes"] == ["fox"]
    assert library.load(out).class_names == [*COUNTS, "gnu"] and (out / "notes.txt").read_text() == "mine"
    page = (out.parent / "model-report" / "report.html").read_text(encoding="utf-8")
    assert "data:image/jpeg" in page and "gnu" in page and not list(out.rglob("*.html"))


def test_the_datas_own_test_images_are_scored_and_not_trained_on(tmp_path, tiny_backbone):
    photos = write_folder(tmp_path / "photos")
    model = library.fit(photos, out=photos / "train" / "model", backbone=tiny_backbone, progress=False)
    assert sum(model.config.data.class_counts) == 20
    expected = library.evaluate(library.Scores(logits(model, photos / "test"), np.repeat(range(6), 2))).metrics
    for name in ("balanced", "nll"):
        assert model.result.to_dict()["test"][name]["value"] == pytest.approx(expected[name].value, abs=1e-3)
    # The model's folder is not taken for a class.
    assert library.fit(photos, backbone=tiny_backbone, progress=False).class_names == model.class_names


@pytest.mark.long
def test_several_backbones_compete_and_the_winner_is_what_is_saved(fitted, tmp_path, tiny_backbone):
    clip = vision_language_folder(tmp_path / "clip")
    model = library.fit(fitted[0], out=tmp_path / "model", backbone=[tiny_backbone, clip], progress=False)
    tried = model.result.tried
    assert {one.backbone for one in tried} == {"tiny", "clip"}
    assert [one.backbone for one in tried if one.method == "text_prior"] == ["clip"]
    assert model.result.chosen == min(tried, key=lambda one: one.loss)
    assert (model.config.backbone.name, model.config.name) == (model.result.chosen.backbone, model.result.chosen.method)
    shutil.rmtree(clip)
    np.testing.assert_array_equal(logits(library.load(tmp_path / "model"), fitted[0]), logits(model, fitted[0]))


def test_copies_and_groups_cannot_vouch_for_each_other(tiny_backbone, tmp_path):
    generator = np.random.default_rng(0)
    images = np.stack([picture(number, generator) for number in range(40)])
    labels = np.tile(generator.permutation(40) % 4, 3)
    alike = np.stack([picture(number % 40, generator) for number in range(120)])
    found = {
        name: library.fit(data, page=tmp_path, backbone=tiny_backbone, progress=False).result
        for name, data in {
            "copies": library.Data((np.tile(images, (3, 1, 1, 1)), labels)),
            "groups": library.Data((alike, labels), groups=np.arange(120) % 40),
        }.items()
    }
    for result in found.values():
        assert result.estimate.groups <= 40
        assert result.estimate.metrics["balanced"].ci95[0] < 25


class Killed(BaseException):
    pass


def test_a_kill_at_any_step_leaves_one_whole_model(fitted, tmp_path, tiny_backbone, monkeypatch):
    photos = write_classes(tmp_path / "two", {"yak": 4, "zebu": 4})
    new, seen = library.fit(photos, backbone=tiny_backbone, progress=False), []
    for step in range(100):
        out, left = shutil.copytree(fitted[1], tmp_path / f"model{step}"), iter(range(step))

        def dying(real, left=left):
            def call(*arguments, **options):
                # Once it is dead, it cleans nothing up either.
                if next(left, None) is None:
                    raise Killed
                return real(*arguments, **options)

            return call

        with monkeypatch.context() as patched:
            for name in ("replace", "rename", "unlink", "rmdir", "fsync"):
                patched.setattr(os, name, dying(getattr(os, name)))
            try:
                save_model(new, out)
                break
            except Killed:
                pass
        seen.append(library.load(out).class_names)
        save_model(new, out)
        assert sorted(file.name for file in out.iterdir()) == ["config.json", "export.json", "model.safetensors"]
        assert library.load(out).class_names == new.class_names
    earlier = seen.count(list(COUNTS))
    assert 0 < earlier < len(seen) and seen[earlier:] == [new.class_names] * (len(seen) - earlier)


def test_mistakes_are_refused_before_anything_is_lost(skcl, own_copy, tmp_path, tiny_backbone):
    photos, out = own_copy
    before = (out / "model.safetensors").read_bytes()
    singles = write_classes(tmp_path / "singles", {"ant": 3, "bee": 1})
    for data, target, word in (
        (photos, photos, "in use"),
        (photos, out / "config.json" / "below", "not a folder"),
        (tmp_path / "absent", out, "no such folder"),
        (singles, out, "two images"),
    ):
        done = skcl("fit", data, "--out", target, "--backbone", tiny_backbone)
        assert done.status == 2 and word in done.err
    (tmp_path / "report.html").write_text("mine")
    for page, word in ((out / "page", "photographs"), (tmp_path, "--page")):
        done = skcl("fit", photos, "--out", out, "--page", page, "--backbone", tiny_backbone)
        assert done.status == 2 and word in done.err and not done.out
    assert (out / "model.safetensors").read_bytes() == before
    with pytest.raises(library.UserError, match="imbalance"):
        library.fit(photos, imbalanse=10)


def test_the_size_of_a_download_is_said(monkeypatch, tmp_path):
    def metadata(url):
        if not url.endswith("/resolve/main/model.safetensors"):
            raise downloads.HfHubHTTPError(url, response=MagicMock(headers={}))
        return type("Metadata", (), {"size": 88_249_960})

    monkeypatch.setattr(downloads.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(downloads, "get_hf_file_metadata", metadata)
    assert "88 MB" in downloads.download_notice("owner/model")
    assert "not known" in downloads.download_notice("owner/model@other")
    assert downloads.download_notice(str(tmp_path)) == ""
    monkeypatch.setattr(downloads, "try_to_load_from_cache", lambda *_, **__: "a file")
    assert downloads.download_notice("owner/model") == ""


def test_a_misfiled_photograph_is_the_first_suspect_on_the_page(tmp_path, tiny_backbone):
    # The first class cannot be scored, so positions in the scores are not those in the data.
    photos = write_classes(tmp_path / "photos", {"ant": 1, "bee": 20, "cat": 20, "dog": 10})
    (photos / "bee" / "0003.png").rename(photos / "dog" / "misfiled.png")
    library.fit(photos, page=tmp_path / "page", backbone=tiny_backbone, progress=False)
    suspects = (tmp_path / "page" / "report.html").read_text(encoding="utf-8").split('id="suspects"')[1]
    assert "misfiled.png" in suspects.split("</figure>")[0]
