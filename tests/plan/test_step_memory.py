from types import SimpleNamespace

import pytest
import torch
from torch import nn

from skcl.model.backbones.resnet32 import RESNET32
from skcl.plan import step_memory


class TokenMlp(nn.Sequential):
    """Each pixel is a token. Linear layers keep their inputs as [images × tokens, width]."""

    def __init__(self):
        super().__init__(nn.Linear(3, 50), nn.GELU(), nn.Linear(50, 700))

    def forward(self, images):
        return super().forward(images.flatten(2).mT).mean(dim=1)


@pytest.mark.parametrize("gradients", [True, False])
@pytest.mark.parametrize(("bf16", "each"), [(False, 4), (True, 2)])
def test_an_image_costs_what_is_kept_of_its_tokens_and_nothing_for_the_weights(monkeypatch, gradients, bf16, each):
    monkeypatch.setattr(step_memory, "family", lambda _: SimpleNamespace(build=lambda _: TokenMlp()))
    with torch.set_grad_enabled(gradients):
        step = step_memory.step_memory(RESNET32, 4, bf16)
    # The inputs of the first layer, of GELU and of the second layer, for 16 tokens.
    assert step.per_view == pytest.approx(1.3 * each * 16 * (3 + 50 + 50))
