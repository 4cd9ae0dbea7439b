import copy

import pytest
import torch
from torch._dynamo.testing import CompileCounter
from torch.nn.functional import cross_entropy, layer_norm, normalize
from torchvision.transforms.functional import center_crop, five_crop, resize

import skcl
from skcl.engines import train
from skcl.errors import UserError
from skcl.methods.class_texts import class_features
from skcl.model.backbones.toy import NAME as TOY
from skcl.native.step import compiled_forward
from tests.support.backbones import open_clip_folder, transformers_folder, vision_language_folder
from tests.support.training import CPU, started, stored

CROPS = ("centre", "five")


def by_hand(adapter, stream):
    normalised = layer_norm(stream, stream.shape[-1:], adapter.norm.weight, adapter.norm.bias)
    hidden = (normalised @ adapter.down.weight.T + adapter.down.bias).clamp(min=0)
    return adapter.scale * (hidden @ adapter.up.weight.T + adapter.up.bias)


def randomise(method):
    for parameter in method.parameters():
        parameter.data = torch.randn(parameter.shape, generator=torch.Generator().manual_seed(1)) / 2


def test_one_step_on_timms_vit(small):
    experiment = small("lift", backbone=TOY, epochs=4, adapter_width=3)
    (run, batch), vit = started(experiment), copy.deepcopy(experiment.backbone.encoder)
    texts, projection, _ = class_features(run.method.task, run.method.options)
    torch.testing.assert_close(run.network.classifier.weight.T, normalize(texts @ projection.T))
    images = run.network.normalisation(batch.inputs)
    torch.testing.assert_close(run.network.encode(batch.inputs), vit(images))

    randomise(run.method)
    tokens = vit._pos_embed(vit.patch_embed(images))
    for block, adapter in zip(vit.blocks, run.method.adapters, strict=True):
        tokens = tokens + block.attn(block.norm1(tokens))
        tokens = tokens + block.mlp(block.norm2(tokens)) + by_hand(adapter, tokens)
    logits = 25 * normalize(vit.norm(tokens)[:, 0]) @ normalize(run.network.classifier.weight, dim=0)
    loss = cross_entropy(logits + run.method.class_counts.log(), batch.labels)
    trained = [run.network.classifier.weight, *run.method.parameters()]
    gradients = torch.autograd.grad(loss, trained)
    # The first epoch has the full rate.
    expected = [weight - 0.01 * (part + 5e-4 * weight) for weight, part in zip(trained, gradients, strict=True)]
    assert run.learner.step(batch).item() == pytest.approx(loss.item(), rel=1e-5)
    torch.testing.assert_close(trained, expected, rtol=1e-4, atol=1e-6)
    assert run.learner.optimisation.trained_parameters == 16 * 6 + 2 * (2 * 16 + 17 * 3 + 4 * 16 + 1)


@pytest.mark.parametrize(
    ("folder", "block", "norm"),
    [
        (transformers_folder, "ViTLayer", "layernorm_after"),
        (vision_language_folder, "CLIPEncoderLayer", "layer_norm2"),
        (open_clip_folder, "ResidualAttentionBlock", "ln_2"),
    ],
)
def test_other_libraries_blocks_get_it_beside_their_mlp(small, tmp_path, folder, block, norm):
    experiment = small("lift", backbone=folder(tmp_path / "model"), start="means")
    run, batch = started(experiment)
    plain = run.network.encode(batch.inputs)
    features = run.network.encode(torch.from_numpy(experiment.dataset.train.images).permute(0, 3, 1, 2))
    mean = features[experiment.dataset.train.labels == 2].mean(dim=0)
    torch.testing.assert_close(run.network.classifier.weight[:, 2], normalize(mean, dim=0))

    randomise(run.method)
    encoder, streams = copy.deepcopy(experiment.backbone.encoder), []
    blocks = [module for module in encoder.modules() if type(module).__name__ == block]
    for own, adapter in zip(blocks, run.method.adapters, strict=True):
        own.get_submodule(norm).register_forward_hook(lambda _, inputs, output: streams.append(inputs[0]))
        last = [layer for layer in own.modules() if isinstance(layer, torch.nn.Linear)][-1]
        last.register_forward_hook(lambda _, inputs, output, adapter=adapter: output + by_hand(adapter, streams[-1]))
    found = run.network.encode(batch.inputs)
    torch.testing.assert_close(found, encoder(run.network.normalisation(batch.inputs)), rtol=1e-4, atol=1e-5)
    assert not torch.allclose(found, plain, atol=1e-2)


@pytest.mark.parametrize("crops", CROPS)
def test_it_is_tested_on_its_authors_crops(small, crops):
    experiment = small("lift", backbone=TOY, input_size=56, test_crops=crops)
    (run, batch), vit = started(experiment), experiment.backbone.encoder
    images = run.network.normalisation(batch.inputs)
    torch.testing.assert_close(run.network.encode(batch.inputs), vit(images))
    # 56 is a quarter of 224, so 256 and 248 become 64 and 62.
    views = five_crop(resize(images, 62), 56) if crops == "five" else [center_crop(resize(images, 64), 56)]
    expected = torch.stack([run.network.classifier(vit(view)) for view in views]).mean(dim=0)
    found = run.network.eval()(run.network.encode(batch.inputs)).logits
    torch.testing.assert_close(normalize(found), normalize(expected), rtol=1e-4, atol=1e-5)


def test_its_crops_change_no_weight_and_come_back_with_the_model(small):
    asked = {crops: small("lift", backbone=TOY, epochs=1, start="means", test_crops=crops) for crops in CROPS}
    centre, five = (train(experiment, 0, CPU) for experiment in asked.values())
    torch.testing.assert_close(stored(centre), stored(five), rtol=0, atol=0)
    images = torch.from_numpy(asked["five"].dataset.test.images).permute(0, 3, 1, 2)
    scores = [skcl.load(run.path).scores(images) for run in (centre, five)]
    assert not torch.allclose(*scores, atol=1e-3)
    torch.testing.assert_close(scores[1], torch.from_numpy(skcl.Run(five.path).scores().logits), atol=2e-2, rtol=1e-2)


def test_it_trains_on_its_authors_crops(small):
    settings = small("lift", backbone=TOY).settings
    assert (settings.views, settings.smallest_crop, settings.whole_images) == ("photo", 0.08, True)


def test_its_checkpoint_holds_nothing_of_the_backbone(small):
    assert {*stored(train(small("lift", backbone=TOY, epochs=1), 0, CPU))["state_dict"]} == {
        "classifier.weight",
        "_pretrained",
    }


def test_its_step_is_one_graph_for_every_seed(small, monkeypatch):
    torch.compiler.reset()
    counter = CompileCounter()
    monkeypatch.setattr("skcl.native.modes.missing_for_compilation", lambda device: None)
    monkeypatch.setattr("skcl.native.learner.compiled_forward", lambda device: compiled_forward(device, counter))
    runs = [train(small("lift", backbone=TOY, epochs=2, compile=True, precision="fp32"), seed, CPU) for seed in (0, 1)]
    assert counter.frame_count == 1 and runs[1].metrics()[-1]["mode"] == "fp32, compiled"
    plain = train(small("lift", backbone=TOY, epochs=2, out="plain", precision="fp32"), 1, CPU)
    torch.testing.assert_close(stored(runs[1]), stored(plain))


def test_what_it_cannot_work_with(small, tiny_backbone):
    with pytest.raises(UserError, match="needs a vision transformer"):
        train(small("lift", backbone=tiny_backbone), 0, CPU)
    with pytest.raises(UserError, match="prompts would change nothing"):
        small("lift", backbone=TOY, start="means", prompts="a {}")
