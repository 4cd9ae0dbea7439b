import pytest
import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention
from torch.profiler import profile
from torch.utils.checkpoint import checkpoint

from skcl.model import cpu_kernels
from skcl.model.pixels import encode

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch was built without oneDNN")


@pytest.fixture(autouse=True)
def zen(monkeypatch):
    monkeypatch.setattr(cpu_kernels, "_is_zen", lambda: True)


@pytest.fixture
def encoder():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.Linear(512, 256, bias=False), nn.Linear(256, 4))


def tokens(dtype=torch.float32):
    return torch.randn(3, 256, 50, dtype=dtype).transpose(1, 2)


def with_onednn_calls(encoder, inputs):
    with profile() as record:
        features = encode(encoder, inputs, bf16=False)
    return features, sum(event.name == "aten::mkldnn_linear" for event in record.events())


@pytest.mark.parametrize("without_gradients", [torch.no_grad, torch.inference_mode])
def test_large_layers_go_to_onednn_and_give_the_same_features(encoder, without_gradients):
    inputs = tokens()
    with without_gradients():
        features, calls = with_onednn_calls(encoder, inputs)
        assert calls == 2
        torch.testing.assert_close(features, encoder(inputs))


def test_training_and_other_precisions_are_left_to_torch(encoder):
    features, calls = with_onednn_calls(encoder, tokens())
    assert features.requires_grad and not calls
    with torch.no_grad():
        with torch.autocast("cpu", torch.bfloat16):
            features, calls = with_onednn_calls(encoder, tokens())
        assert (features.dtype, calls) == (torch.bfloat16, 0)
        features, calls = with_onednn_calls(encoder.double(), tokens(torch.float64))
        assert (features.dtype, calls) == (torch.float64, 0)


@torch.no_grad()
def test_an_exported_graph_holds_plain_linear_layers(encoder):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = encoder

        def forward(self, inputs):
            return encode(self.encoder, inputs, bf16=False)

    graph = str(torch.export.export(Model(), (tokens(),)).graph)
    assert graph.count("aten.linear") == 3 and "mkldnn" not in graph


class Attention(nn.Module):
    def __init__(self, *more, **options):
        super().__init__()
        torch.manual_seed(0)
        self.projection, self.more, self.options = nn.Linear(16, 3 * 2 * 8), more, options

    def forward(self, inputs):
        query, key, value = self.projection(inputs).unflatten(-1, (3, 2, 8)).permute(2, 0, 3, 1, 4)
        return scaled_dot_product_attention(query, key, value, *self.more, **self.options)


@pytest.mark.parametrize(
    ("count", "more", "options", "is_fused"),
    [
        (20, (), {}, False),
        (20, (None, 0.0), {"is_causal": False, "scale": 1.5}, False),
        (20, (torch.eye(20, dtype=torch.bool),), {}, True),
        (20, (), {"attn_mask": torch.eye(20, dtype=torch.bool)}, True),
        (20, (), {"is_causal": True, "scale": 1.5}, True),
        (400, (), {}, True),
    ],
)
def test_attention_in_bf16_gives_the_features_and_gradients_of_fp32(count, more, options, is_fused):
    encoder, inputs = Attention(*more, **options), torch.randn(3, count, 16, requires_grad=True)
    weights = torch.randn(3, 2, count, 8)
    with profile() as record:
        found = encode(encoder, inputs, bf16=True)
    assert any("scaled_dot_product" in event.name for event in record.events()) == is_fused
    expected = encoder(inputs)
    gradients = [torch.autograd.grad(features, inputs, weights)[0] for features in (found, expected)]
    for ours, exact in ((found, expected), gradients):
        assert (ours - exact).norm() < 0.02 * exact.norm()


def test_attention_can_be_checkpointed():
    class Checkpointed(Attention):
        def forward(self, inputs):
            return checkpoint(super().forward, inputs, use_reentrant=False)

    inputs = torch.randn(3, 20, 16, requires_grad=True)
    found, expected = (
        torch.autograd.grad(encode(kind(), inputs, bf16=True).square().sum(), inputs)[0]
        for kind in (Checkpointed, Attention)
    )
    assert (found - expected).norm() < 0.02 * expected.norm()
