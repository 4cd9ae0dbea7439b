"""An open image file as a viewer shows it: upright, in sRGB with 8 bits, and on white."""

import contextlib
import io
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import ExifTags, Image

WHITE_OF_16_BITS = 65535
# The level of an image that has no 16-bit values.
NO_LEVEL = -1
# An image's level is the value that this share of its values stay within, so that a few hot pixels have no say.
_BULK = 0.98
_TURNS = {
    "2": Image.Transpose.FLIP_LEFT_RIGHT,
    "3": Image.Transpose.ROTATE_180,
    "4": Image.Transpose.FLIP_TOP_BOTTOM,
    "5": Image.Transpose.TRANSPOSE,
    "6": Image.Transpose.ROTATE_270,
    "7": Image.Transpose.TRANSVERSE,
    "8": Image.Transpose.ROTATE_90,
}

# From an open file and the 16-bit value that is white, to an RGB image and its level.
ToRgb = Callable[[Image.Image, int | None], tuple[Image.Image, int]]


def as_shown(file: Image.Image, pixel_max: int | None) -> tuple[Image.Image, int]:
    """The image in RGB, which may be `file` itself, and the level of its 16-bit values."""
    values = _deep_values(file)
    # Loading turns a TIFF upright and drops its tag, so it comes before the tag is read.
    file.load()
    picture, level = file, NO_LEVEL
    if values is not None:
        level = int(np.quantile(values, _BULK, method="lower"))
        # Pillow's own conversion clips at 255, which would turn most 16-bit scans white.
        table = (np.arange(WHITE_OF_16_BITS + 1) * 256 // ((pixel_max or WHITE_OF_16_BITS) + 1)).clip(max=255)
        zero_is_white = getattr(file, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0
        picture = Image.fromarray((255 - table if zero_is_white else table).astype(np.uint8)[values])
        if "A" in file.getbands():
            picture.putalpha(file.getchannel("A"))
    elif file.mode in ("I", "F"):
        raise ValueError("signed and 32-bit pixels have no fixed range; save it with 8 or 16 bits, unsigned")
    opacity = picture.convert("RGBA").getchannel("A") if picture.has_transparency_data else None
    picture = _in_srgb(picture, file.info.get("icc_profile"))
    if opacity:
        picture = Image.alpha_composite(
            Image.new("RGBA", picture.size, "white"), Image.merge("RGBA", (*picture.split(), opacity))
        ).convert("RGB")
    turn = _TURNS.get(_orientation(file))
    return picture if turn is None else picture.transpose(turn), level


def _orientation(file: Image.Image) -> str:
    """`ImageOps.exif_transpose` would also write the other tags again, and fails on any of a wrong type."""
    with contextlib.suppress(Exception):  # A viewer shows an image whose tags are damaged, in whatever way.
        return str(int(file.getexif().get(ExifTags.Base.Orientation, 1)))
    return "1"


def _deep_values(file: Image.Image) -> np.ndarray | None:
    """uint16 [H, W] or [H, W, 3], if the file has 16 bits a channel."""
    # Pillow opens a 16-bit PGM as 32 bits, scaled to 65535.
    if file.mode.startswith("I;16") or (file.mode, file.format) == ("I", "PPM"):
        return np.asarray(file).astype(np.uint16)
    layouts = {_layout(tile) for tile in getattr(file, "tile", None) or ()}
    layout = layouts.pop() if len(layouts) == 1 else ""
    # Of other 16-bit images Pillow keeps only the high bytes. Read in the other byte order, it keeps the low ones.
    if match := re.fullmatch(r"(RGB[AX]?;16)([BLN])", layout):
        high, low = (_read_as(file, order) for order in (layout, match[1] + ("L" if match[2] == "B" else "B")))
        return high[..., :3] << 8 | low[..., :3]
    if layout == "LA;16B":
        parts = _read_as(file, "RGBA")
        return parts[..., 0] << 8 | parts[..., 1]
    return None


def _layout(tile: Any) -> str:
    """Pillow's name for the order of the bytes in a part of a file."""
    decoder, _, _, arguments = tile
    if decoder == "ppm":
        return "RGB;16B" if arguments == ("RGB", WHITE_OF_16_BITS) else ""
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def _read_as(file: Any, layout: str) -> np.ndarray:
    file.fp.seek(0)
    again: Any = Image.open(io.BytesIO(file.fp.read()))
    again.tile = [
        tile._replace(codec_name="raw", args=layout)
        if tile.codec_name == "ppm"
        else tile._replace(args=(layout, *tile.args[1:]) if isinstance(tile.args, tuple) else layout)
        for tile in again.tile
    ]
    return np.asarray(again).astype(np.uint16)


def _in_srgb(picture: Image.Image, profile: object) -> Image.Image:
    """In RGB. Phones save in Display P3 and printers in CMYK, whose numbers are other colours in sRGB."""
    mode = {"L": "L", "LA": "L", "CMYK": "CMYK"}.get(picture.mode, "RGB")
    if isinstance(profile, bytes) and (transform := _transform(profile, mode)):
        return transform.apply(picture.convert(mode))
    if picture.mode == "P" and picture.has_transparency_data:
        picture = picture.convert("RGBA")
    return picture if picture.mode == "RGB" else picture.convert("RGB")


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> Any:
    """None for sRGB itself, and for a profile that is damaged or of another mode, which viewers ignore too."""
    from PIL import ImageCms

    with contextlib.suppress(OSError, ImageCms.PyCMSError):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "sRGB" not in ImageCms.getProfileDescription(source):
            # Without its cache of the last pixel, a transform can serve several threads.
            return ImageCms.buildTransform(
                source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
            )
    return None
