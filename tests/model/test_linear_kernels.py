import pytest
import torch
from torch import nn
from torch.profiler import profile

from skcl.model import linear_kernels
from skcl.model.pixels import encode

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch was built without oneDNN")


@pytest.fixture(autouse=True)
def slow_mkl(monkeypatch):
    monkeypatch.setattr(linear_kernels, "_mkl_is_slow", lambda: True)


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
