from types import SimpleNamespace

import pytest
from torch import nn

from skcl.model.backbones.resnet32 import RESNET32
from skcl.plan import step_cost


class TokenMlp(nn.Sequential):
    """Each pixel is a token. Linear layers keep their inputs as [images × tokens, width]."""

    def __init__(self):
        super().__init__(nn.Linear(3, 50), nn.GELU(), nn.Linear(50, 700))

    def forward(self, images):
        return super().forward(images.flatten(2).mT).mean(dim=1)


@pytest.mark.parametrize("images", [2, 7])
@pytest.mark.parametrize(("bf16", "each"), [(False, 4), (True, 2)])
def test_an_image_costs_what_is_kept_of_its_tokens_and_nothing_for_the_weights(monkeypatch, images, bf16, each):
    monkeypatch.setattr(step_cost, "family", lambda _: SimpleNamespace(build=lambda _: TokenMlp()))
    cost = step_cost.image_cost(RESNET32, 4, images, bf16, tries=1)
    # The inputs of the first layer, of GELU and of the second layer, for 16 tokens.
    assert cost.step_bytes == pytest.approx(1.3 * each * 16 * (3 + 50 + 50))
