"""How a model's images are prepared, as an export states it for programs that do not use skcl."""

from typing import Any

from skcl.data.framing import Framing
from skcl.model.backbones.resnet32 import RESNET32
from skcl.runs.config import RunConfig


def stated_preprocessing(config: RunConfig) -> dict[str, Any]:
    """`resize` has one step, or two for a model that was trained on images of another size than its backbone's."""
    backbone, input_size = config.backbone or RESNET32, config.settings.input_size
    steps = [_step(config.data.framing, config.data.image_size)]
    if input_size:
        steps.append(_step(backbone.framing, input_size))
    return {
        "resize": steps,
        "channels": backbone.channels,
        "divide_by": 255,
        "mean": backbone.mean,
        "deviation": backbone.deviation,
        "input_size": input_size or config.data.image_size,
    }


def _step(framing: Framing | None, side: int) -> dict[str, Any]:
    framing = framing or Framing()
    step = {"fit": framing.fit, "to": framing.scaled_side(side), "interpolation": framing.filter, "crop": side}
    return step | ({"fill": list(framing.fill)} if framing.fit == "longer" else {})
