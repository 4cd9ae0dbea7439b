"""What an image processor of transformers does to an image, found by trying it.

Its config does not tell: ConvNeXt's crops without saying so, MobileViT's swaps the channels, and EfficientNet's
divides twice.
"""

from typing import Any, Literal

import numpy as np
from PIL import Image

from skcl.data.framing import Fit, Framing

_FITS: tuple[Fit, ...] = ("shorter", "squash")
# In levels of 255, on average. Two libraries' roundings differ by under one, and a shift of one pixel by several.
_TOLERANCE = 1.5


def own_side(processor: Any) -> int:
    config = processor.to_dict()
    sides = dict((config.get("do_center_crop") and config.get("crop_size")) or config["size"])
    return int(sides.get("height") or sides["shortest_edge"])


def normalisation(processor: Any) -> tuple[list[float], list[float], Literal["RGB", "BGR"]]:
    """The mean, the deviation and the order of the channels that give the processor's values."""
    side = own_side(processor)
    plain = (_processed(processor, Image.new("RGB", (side, side), colour)) for colour in ("black", "white", "red"))
    black, white, red = (values[len(values) // 2, values.shape[1] // 2] for values in plain)
    deviation = 1 / (white - black)
    mean, is_red = -black * deviation, (red - black) * deviation > 0.5
    stated = processor.to_dict()
    return (
        _exactly(mean, stated.get("image_mean")),
        _exactly(deviation, stated.get("image_std")),
        "RGB" if is_red[0] else "BGR",
    )


def framing(processor: Any) -> Framing | None:
    """None if the processor makes a square in a way that no `Framing` has."""
    side, config = own_side(processor), processor.to_dict()
    sizes = {key: length for key, length in dict(config["size"]).items() if length}
    resample = Image.Resampling(int(config.get("resample", Image.Resampling.BICUBIC))).name.lower()
    noise = np.random.default_rng(0).integers(256, size=(side // 6 + 2, side // 4 + 2, 3), dtype=np.uint8)
    picture = Image.fromarray(noise).resize((side * 7 // 4 + 2, side * 5 // 4), Image.Resampling.BILINEAR)
    theirs = _processed(processor, picture)
    if theirs.shape[:2] != (side, side):
        # It takes images of any shape, or of one that is not square, and we give it squares.
        return Framing("squash" if "height" in sizes else "shorter", 1.0, resample, rounds_down=True)
    mean, deviation, channels = normalisation(processor)
    theirs = 255 * (theirs * deviation + mean)[..., :: 1 if channels == "RGB" else -1]
    # The last is ImageNet's usual share, which LeViT's processor applies and does not state.
    shares = [1.0, *(side / length for length in sizes.values()), config.get("crop_pct") or 1.0, 224 / 256]
    for share in shares:
        for fit in _FITS:
            ours = Framing(fit, share, resample, rounds_down=True)
            if np.abs(np.asarray(ours.square(picture, side)) - theirs).mean() < _TOLERANCE:
                return ours
    return None


def _processed(processor: Any, picture: Image.Image) -> np.ndarray:
    """[H, W, 3]."""
    (values,) = processor(images=picture, return_tensors="pt")["pixel_values"]
    return values.permute(1, 2, 0).double().numpy()


def _exactly(measured: np.ndarray, stated: Any) -> list[float]:
    """Without the rounding errors of the measurement, which differ between machines and would change a fingerprint."""
    if stated is not None and np.allclose(measured, stated, rtol=0, atol=1e-5):
        return np.broadcast_to(np.array(stated, float), 3).tolist()
    return [float(f"{round(value, 6):.4g}") + 0.0 for value in measured]
