import numpy as np
import pytest
import torch
from PIL import Image

import skcl
from tests.support.photos import photos


@pytest.fixture
def model(colour_run):
    return skcl.load(colour_run)


@pytest.fixture
def files(small_data):
    return sorted((small_data[0] / "test").glob("*/*.png"))


def test_every_form_of_the_images_gives_the_same_answers(model, files, small_data):
    scores = model(torch.stack([model.preprocess(Image.open(file)) for file in files]))
    confidence, labels = scores.softmax(dim=1).max(dim=1)
    assert len(set(labels.tolist())) > 2
    arrays = np.stack([Image.open(file) for file in files])
    scaled = torch.tensor(arrays).permute(0, 3, 1, 2) / 255
    mixed = [str(files[0]), Image.open(files[1]), *arrays[2:]]
    features = model.embed(files)
    for images in (files, small_data[0] / "test", np.array(files, str), arrays, scaled, mixed):
        found = model.predict(images)
        assert [one.label for one in found] == [model.class_names[label] for label in labels]
        assert [one.confidence for one in found] == pytest.approx(confidence.tolist(), abs=1e-5)
        assert np.allclose(model.embed(images), features, atol=1e-5)
    for image in (files[0], Image.open(files[0]), arrays[0], scaled[0], iter(files[:1])):
        (one,) = model.predict(image, top=99)
        assert one.confidence == pytest.approx(found[0].confidence, abs=1e-5)
        assert sum(one.top.values()) == pytest.approx(1)
    assert torch.allclose(model.network.classifier(torch.tensor(features)), scores, atol=1e-4)
    assert str(files[0]) in str(found) and "image 1" in str(found)


def test_a_model_in_training_mode_predicts_alike_and_stays_in_it(model, files):
    before = model.embed(files)
    assert np.array_equal(model.train().embed(files), before) and model.network.encoder.training


def test_the_callers_image_stays_as_it_is(model, tmp_path):
    photo = Image.fromarray(photos(3, 64)[0]).resize((800, 600))
    photo.save(path := tmp_path / "large.jpg")
    with Image.open(path) as image:
        first = model.preprocess(image)
        assert np.array_equal(model.embed(image), model.embed(path)) and torch.equal(model.preprocess(image), first)
        assert image.size == (800, 600) and np.array_equal(image, Image.open(path))
    photo.save(path := tmp_path / "pages.tif", append_images=[photo.rotate(180)])
    with Image.open(path) as image:
        image.seek(1)
        assert torch.equal(model.preprocess(image), model.preprocess(photo.rotate(180)))
        assert np.array_equal(image, photo.rotate(180))


def test_scaled_or_normalised_tensors_are_not_taken_for_dark_images(model, files):
    pixels = model.preprocess(Image.open(files[0]))[None]
    for wrong in (pixels / 255, (pixels / 255 - 0.45) / 0.22):
        with pytest.raises(skcl.UserError, match="0 to 255"):
            model(wrong)
    with pytest.raises(skcl.UserError, match="not normalised"):
        model.predict(wrong)
    with pytest.warns(UserWarning, match="black"):
        model((pixels > 128).float())
    assert model(torch.zeros_like(pixels)).isfinite().all() and model((pixels / 80).round()).isfinite().all()
    with pytest.raises(skcl.UserError, match=r"\[N, 3, S, S\]"):
        model(pixels[0])


def test_an_unreadable_image_is_refused_or_keeps_its_place(model, files, tmp_path):
    (broken := tmp_path / "broken.jpg").write_text("no image")
    images = [files[0], broken, files[-1]]
    for method in (model.predict, model.embed):
        with pytest.raises(skcl.UserError, match=r"broken\.jpg"):
            method(images)
    first, second, third = model.predict(images, skip_unreadable=True)
    assert [first, third] == list(model.predict(images[::2])) and second.label is None and second.error
    assert model.predict(broken, skip_unreadable=True).rows() == []
