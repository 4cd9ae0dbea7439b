"""Each family against its own library's pipeline, on photographs that are not square."""

import hashlib
import json
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from sklearn.datasets import load_sample_images
from torch.nn.functional import normalize

from skcl import load, train
from skcl.data.framing import Framing
from skcl.data.pictures import Decoding, square_pixels
from skcl.errors import UserError
from skcl.model.backbones import processors
from skcl.model.backbones.families import family, find_backbone
from skcl.model.backbones.resnet32 import RESNET32
from skcl.model.backbones.text import TextTower
from skcl.model.pixels import Normalisation
from tests.support.backbones import (
    open_clip_folder,
    saved,
    timm_clip_folder,
    timm_folder,
    vision_language_folder,
)

SQUARE = {"height": 16, "width": 16}
SIZES = {"hidden_size": 12, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 16, "patch_size": 4}
TEXTS = ["a photo of a pagoda.", "a flower"]


@pytest.fixture(scope="module")
def photos():
    """Wide and tall. At most sizes, one of them has an odd margin."""
    pagoda, flower = map(Image.fromarray, load_sample_images().images)
    return [pagoda.resize((160, 107)), flower.resize((75, 109)), pagoda.resize((119, 100))]


def inputs(record, photos):
    pixels = [square_pixels(photo, Decoding(record.input_size, framing=record.framing))[0] for photo in photos]
    return Normalisation(record, 0)(torch.tensor(np.stack(pixels)).permute(0, 3, 1, 2))


@torch.no_grad()
def features(backbone, photos):
    """An encoder that is built again from the record, as an export's is, must give the same."""
    record = backbone.record
    again = family(record.family).build(json.loads(json.dumps(record.architecture))).eval()
    again.load_state_dict(backbone.encoder.state_dict())
    found = backbone.encoder(inputs(record, photos))
    torch.testing.assert_close(again(inputs(record, photos)), found)
    return found


def logits(backbone, photos):
    text = TextTower(backbone.record).encode(TEXTS)
    return text.scale * normalize(features(backbone, photos) @ text.projection) @ text.texts.T


def assert_near(ours, theirs, share=1e-4):
    torch.testing.assert_close(ours, theirs.detach(), rtol=0, atol=share * theirs.abs().max().item())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ViT", {"size": SQUARE}),
        ("Bit", {"size": {"shortest_edge": 19}, "crop_size": SQUARE}),
        ("DeiT", {"size": {"height": 19, "width": 19}, "crop_size": SQUARE}),
        ("ConvNext", {"size": {"shortest_edge": 16}, "crop_pct": 0.8}),
        ("ConvNext", {"size": {"shortest_edge": 384}}),
        ("Levit", {"size": {"shortest_edge": 16}, "crop_size": SQUARE}),
        ("PoolFormer", {"size": {"shortest_edge": 16}, "crop_size": SQUARE}),
        ("MobileViT", {"size": {"shortest_edge": 18}, "crop_size": SQUARE}),
        ("EfficientNet", {"size": SQUARE, "resample": 0, "image_std": [0.4785, 0.4732, 0.4743]}),
        ("EfficientNet", {"size": SQUARE, "rescale_offset": True, "rescale_factor": 1 / 127.5, "include_top": False}),
    ],
)
def test_pixels_are_those_of_transformers(name, options, photos):
    processor = getattr(transformers, f"{name}ImageProcessor")(**options)
    mean, deviation, channels = processors.normalisation(processor)
    found = {"framing": processors.framing(processor), "input_size": processors.own_side(processor)}
    record = replace(RESNET32, mean=mean, deviation=deviation, channels=channels, **found)
    theirs = processor(images=photos, return_tensors="pt")["pixel_values"]
    levels = 255 * (inputs(record, photos) - theirs).abs() * torch.tensor(deviation).view(3, 1, 1)
    # It scales with torchvision, which rounds otherwise than Pillow.
    assert levels.max() < 2.5 and levels.mean() < 0.3


def test_a_run_and_its_export_have_the_features_of_transformers(photos, skcl, tmp_path):
    processor = transformers.MobileViTImageProcessor(size={"shortest_edge": 18}, crop_size=SQUARE, resample=3)
    folder = saved(tmp_path / "model", transformers.Dinov2Model, transformers.Dinov2Config(**SIZES), processor)
    for split in ("train", "test"):
        for name, photo in zip("abc", photos, strict=True):
            (tmp_path / "data" / split / name).mkdir(parents=True)
            photo.save(tmp_path / "data" / split / name / "0.png")
    (run,) = train("lda", tmp_path / "data", backbone=folder, seeds=[0], out=tmp_path / "runs")
    assert skcl("export", run.path, "--out", tmp_path / "export").status == 0
    model = load(tmp_path / "export")
    pixels = torch.stack([model.preprocess(photo) for photo in photos])
    theirs = transformers.AutoModel.from_pretrained(folder)(**processor(images=photos, return_tensors="pt"))
    assert_near(model.network.encode(pixels), theirs.pooler_output, 0.01)
    assert_near(model(pixels), torch.tensor(run.scores("test").logits).float(), 2e-3)
    stated = json.loads((tmp_path / "export/export.json").read_text())["preprocessing"]
    assert stated["resize"] == [{"fit": "shorter", "to": 18, "interpolation": "bicubic", "crop": 16}]
    assert (stated["channels"], stated["mean"], stated["deviation"]) == ("BGR", [0, 0, 0], [1, 1, 1])


@pytest.mark.parametrize("kind", ["clip", "siglip"])
def test_logits_are_those_of_transformers(kind, photos, tmp_path):
    folder = vision_language_folder(tmp_path / kind, kind)
    model = transformers.AutoModel.from_pretrained(folder)
    pixels = transformers.AutoImageProcessor.from_pretrained(folder)(images=photos, return_tensors="pt")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    theirs = model(**tokenizer(TEXTS, padding="max_length", max_length=32, return_tensors="pt"), **pixels)
    ours = logits(find_backbone(str(folder), True, None), photos)
    assert_near(ours, theirs.logits_per_image - getattr(model, "logit_bias", 0), 0.01)


def test_a_missing_tokenizer_is_named(tmp_path):
    folder = vision_language_folder(tmp_path / "clip")
    for file in folder.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(UserError, match="tokenizer"):
        TextTower(find_backbone(str(folder), True, None).record).encode(["no other test has this text"])


TIMM_TOWER = {
    "image_size": 16,
    "timm_model_name": "test_vit",
    "timm_pool": "token",
    "timm_model_kwargs": {"img_size": 16, "patch_size": 4, "embed_dim": 12, "depth": 1},
}


@pytest.mark.parametrize(
    ("preprocessing", "changes"),
    [
        ({}, {"quick_gelu": True}),
        ({"resize_mode": "squash", "interpolation": "bilinear", "mean": [0.5] * 3}, {"vision_cfg": TIMM_TOWER}),
        ({"resize_mode": "longest", "fill_color": 90}, {}),
    ],
)
def test_logits_are_those_of_open_clip(preprocessing, changes, photos, tmp_path):
    import open_clip

    name = f"local-dir:{(folder := open_clip_folder(tmp_path / 'clip', preprocessing, **changes))}"
    model, transform = open_clip.create_model_from_pretrained(name)
    images = model.eval().encode_image(torch.stack(list(map(transform, photos))), normalize=True)
    theirs = model.logit_scale.exp() * images @ model.encode_text(open_clip.get_tokenizer(name)(TEXTS), True).T
    backbone = find_backbone(str(folder), True, None)
    assert_near(logits(backbone, photos), theirs)
    assert backbone.record.feature_dim == 12
    assert features(find_backbone(str(folder), True, 24), photos).shape == (3, 12)


def test_open_clips_plain_name_gets_the_activation_of_its_weights(tmp_path, monkeypatch):
    import open_clip

    plain, quick = (open_clip_folder(tmp_path / str(flag), quick_gelu=flag) for flag in (False, True))
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, "ViT-B-16", open_clip.get_model_config(f"local-dir:{plain}"))
    weights = str(plain / "open_clip_model.safetensors")
    monkeypatch.setattr(open_clip.factory, "download_pretrained", lambda *arguments, **options: weights)
    named, with_gelu, right = (find_backbone(str(source), True, None) for source in ("ViT-B-16:openai", plain, quick))
    images = torch.randn(2, 3, 16, 16)
    assert torch.equal(named.encoder(images), right.encoder(images)) and named.record.name == "ViT-B-16-openai"
    assert named.record.weights == with_gelu.record.weights
    assert right.record.fingerprint == named.record.fingerprint != with_gelu.record.fingerprint


def timms_features(name, photos, **options):
    model = timm.create_model(name, pretrained=True, num_classes=0, **options).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return model(torch.stack(list(map(transform, photos))))


def test_features_are_those_of_timm_and_each_preprocessing_has_its_fingerprint(photos, tmp_path):
    folder, fingerprints = timm_folder(tmp_path / "model"), set()
    config = json.loads((folder / "config.json").read_text())
    for mode, share, resample in [("center", 0.8, "bilinear"), ("squash", 0.9, "bicubic"), ("border", 1, "bicubic")]:
        config["pretrained_cfg"] |= {"crop_mode": mode, "crop_pct": share, "interpolation": resample}
        (folder / "config.json").write_text(json.dumps(config))
        backbone = find_backbone(str(folder), True, None)
        assert_near(features(backbone, photos), timms_features(f"local-dir:{folder}", photos))
        fingerprints.add(backbone.record.fingerprint)
    assert len(fingerprints) == 3


@pytest.mark.parametrize(
    ("tag", "classes", "activation"), [("openai", 512, "quick_gelu"), ("openai", 7, "gelu"), ("laion2b", 512, "gelu")]
)
def test_timms_clip_runs_with_the_activation_that_it_was_trained_with(tag, classes, activation, photos, tmp_path):
    folder = timm_clip_folder(tmp_path / "clip", tag, classes)
    theirs = timms_features(f"local-dir:{folder}", photos, act_layer=activation)
    assert_near(features(find_backbone(str(folder), True, None), photos), theirs, 1e-5)


def test_small_images_are_enlarged_and_cropped_as_a_file_would_be(photos):
    for resample in ("bicubic", "bilinear", "nearest"):
        record = replace(RESNET32, mean=[0] * 3, deviation=[1] * 3, framing=Framing("shorter", 0.875, resample))
        small = photos[0].resize((8, 8))
        enlarged = Normalisation(record, 28)(torch.tensor(np.array(small)).permute(2, 0, 1)[None])
        assert 255 * (enlarged - inputs(replace(record, input_size=28), [small])).abs().max() < 1.5


def test_a_thin_strip_is_not_enlarged_whole(monkeypatch):
    sizes, resize = [], Image.Image.resize
    monkeypatch.setattr(
        Image.Image, "resize", lambda self, size, *rest: sizes.append(size) or resize(self, size, *rest)
    )
    assert Framing().square(Image.new("RGB", (1, 60_000), "red"), 224).getcolors() == [(224 * 224, (255, 0, 0))]
    assert sizes == [(224, 32 * 224)]


@pytest.mark.parametrize("kind", ["IJepa", "ViTMAE"])
def test_a_model_with_no_feature_for_the_whole_image_says_so(kind, tmp_path):
    model, config = getattr(transformers, f"{kind}Model"), getattr(transformers, f"{kind}Config")(**SIZES)
    folder = saved(tmp_path / kind, model, config, transformers.ViTImageProcessor(size=SQUARE))
    with pytest.raises(UserError, match="no pooled output"):
        find_backbone(str(folder), True, None)


def test_a_model_with_a_class_token_needs_no_pooled_output(tmp_path):
    config, processor = transformers.ViTMSNConfig(**SIZES), transformers.ViTImageProcessor(size=SQUARE)
    folder, images = saved(tmp_path / "msn", transformers.ViTMSNModel, config, processor), torch.randn(2, 3, 16, 16)
    theirs = transformers.AutoModel.from_pretrained(folder)(images).last_hidden_state[:, 0]
    assert_near(find_backbone(str(folder), True, None).encoder(images), theirs)


def test_preprocessing_that_cannot_be_followed_is_refused(small, tmp_path):
    # It keeps the whole picture, beside a black border.
    processor = transformers.DonutImageProcessor(size=SQUARE)
    folder = saved(tmp_path / "model", transformers.ViTModel, transformers.ViTConfig(**SIZES), processor)
    with pytest.raises(UserError, match="DonutImageProcessor"):
        small("lda", backbone=folder)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A folder whose `OWNER/NAME` are served as the Hub serves them. Those of `gated` are refused."""
    from huggingface_hub import constants, hf_api

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            owner, name, *_, file = self.path.strip("/").split("/")
            path = tmp_path / owner / name / file
            status, fault = (401, "GatedRepo") if owner == "gated" else (404, "EntryNotFound")
            content = path.read_bytes() if path.is_file() else b""
            self.send_response(200 if content else status)
            own = {"ETag": f'"{hashlib.sha256(content).hexdigest()}"'} if content else {"X-Error-Code": fault}
            for key, value in (own | {"X-Repo-Commit": "0" * 40, "Content-Length": len(content)}).items():
                self.send_header(key, value)
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(hf_api.api, "endpoint", address)
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        # Older releases keep a copy of it.
        monkeypatch.setattr("huggingface_hub.file_download.HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        yield tmp_path
        server.shutdown()


@pytest.mark.parametrize("source", ["hf-hub:someone/net", "someone/net"])
def test_a_timm_model_on_the_hub_keeps_its_arguments_whoever_owns_it(source, hub, photos):
    folder = timm_folder(hub / "someone/net")
    backbone = find_backbone(source, True, None)
    assert_near(features(backbone, photos), timms_features(f"local-dir:{folder}", photos))
    assert backbone.record.fingerprint == find_backbone(str(folder), True, None).record.fingerprint


@pytest.mark.parametrize("source", ["hf-hub:someone/clip", "someone/clip"])
def test_an_open_clip_model_on_the_hub_has_its_text_tower(source, hub):
    open_clip_folder(hub / "someone/clip")
    assert find_backbone(source, True, None).record.text.width == 8


@pytest.mark.parametrize("source", ["gated/net", "hf-hub:gated/net"])
def test_a_gated_model_says_how_to_get_it(source, hub):
    with pytest.raises(UserError, match=r"is gated.*hf auth login"):
        find_backbone(source, True, None)


def test_other_backbones_need_no_open_clip(tiny_backbone, tmp_path, monkeypatch):
    folder = open_clip_folder(tmp_path / "clip")
    monkeypatch.setitem(sys.modules, "open_clip", None)
    assert find_backbone(str(tiny_backbone), True, None).record.family == "timm"
    with pytest.raises(UserError, match="pip install open_clip_torch"):
        find_backbone(str(folder), True, None)
