"""Image files to uint8 arrays."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from skcl.data.framing import Framing
from skcl.data.limits import cores, machine_memory
from skcl.data.read_ahead import read_ahead
from skcl.data.rgb import NO_LEVEL, WHITE_OF_16_BITS, ToRgb, as_shown
from skcl.data.sketches import THUMBNAIL_SIDE, sketch_of, thumbnail_of
from skcl.errors import UserError, listing

MAX_FILE_BYTES = 10**9
_FILES_A_TASK = 16
# What a pixel takes while it is decoded: 4 bytes, in the file's own form, in RGB and upright.
_BYTES_A_PIXEL = 12
# 16-bit images that stay within this many bits use a quarter of their range, or less.
_DARK_BITS = 14
# The most pixels that a whole picture keeps, in squares of the size that is trained on. It bounds a batch's memory.
_WHOLE_AREA = 6

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Decoding:
    """`size` is the side of the result. `pixel_max` is the 16-bit value that becomes white, if that is known.

    Without a backbone's `framing`, the shorter side is scaled and the centre is kept.
    """

    size: int
    pixel_max: int | None = None
    to_rgb: ToRgb = as_shown
    framing: Framing | None = None


class Examined(NamedTuple):
    """An image's `pixels` [S, S, 3] and the `level` of its 16-bit values, with its `identity` and its `sketch`."""

    pixels: np.ndarray
    level: int
    identity: np.uint64
    sketch: np.ndarray


def square_pixels(file: Image.Image, decoding: Decoding) -> tuple[np.ndarray, int]:
    """uint8 [S, S, 3]: as a viewer shows it, and made square. With its 16-bit level."""
    pixels, level = square_of_image(file, decoding)
    refuse_dark([level], decoding, [getattr(file, "filename", "") or "the image"])
    return pixels, level


def square_of_image(image: Image.Image, decoding: Decoding) -> tuple[np.ndarray, int]:
    """`square_pixels` of somebody else's image, which stays as it is. Its range is not checked."""
    unread: Any = image
    if getattr(unread, "tile", None) and unread.fp:
        # Decoding shrinks a JPEG and drops the low bytes of 16-bit colour, so the file is opened once more.
        again = Image.open(unread.fp)
        again.seek(image.tell())
        if (again.size, again.mode) == (image.size, image.mode):
            return _square(again, decoding)
    image.load()
    return _square(image, decoding)


def square_of_file(path: Path, decoding: Decoding) -> tuple[np.ndarray, int]:
    """`square_pixels` of a file. Its range is not checked."""
    with _open(path) as file:
        return _square(file, decoding)


def read_again(paths: Sequence[str], decoding: Decoding) -> np.ndarray:
    """uint8 [N, S, S, 3], of files whose range was checked when they were first read. The caller does the work."""
    images = [pixels for pixels, _ in _each(paths, partial(square_of_file, decoding=decoding), workers=0)]
    return np.array(images, np.uint8).reshape(-1, decoding.size, decoding.size, 3)


def read_whole(paths: Sequence[str], decoding: Decoding) -> list[tuple[np.ndarray, Image.Image]]:
    """What `read_again` gives for each file, with its picture uncropped."""

    def read(path: Path) -> tuple[np.ndarray, Image.Image]:
        with _open(path) as file:
            picture, _ = _rgb(file, decoding)
            scale = min(1, decoding.size * (_WHOLE_AREA / (picture.width * picture.height)) ** 0.5)
            width, height = (max(1, round(scale * side)) for side in picture.size)
            return _framed(picture, decoding), picture.resize((width, height))

    return list(_each(paths, read, workers=0))


def preview(path: str | os.PathLike[str], side: int, pixel_max: int | None) -> Image.Image:
    """The whole picture as a viewer shows it, with no side longer than `side`."""
    with _open(Path(path)) as file:
        picture, _ = _rgb(file, Decoding(side // 2, pixel_max))
        picture.thumbnail((side, side))
        return picture.copy()


def examine_each(paths: Sequence[str], decoding: Decoding) -> Iterator[Examined]:
    """`examine` of each file, in order. After the last, names every file that cannot be read."""
    return _each(paths, lambda path: examine(partial(_open, path), decoding), None)


def examine(opener: Callable[[], AbstractContextManager[Image.Image]], decoding: Decoding) -> Examined:
    """An image's pixels, and what it is known by. That owes nothing to `decoding`, so that no setting moves a split."""
    with opener() as file:
        shorter_side, is_jpeg = min(file.size), file.format in ("JPEG", "MPO")
        picture, level = _rgb(file, decoding)
        pixels, thumbnail = _framed(picture, decoding), thumbnail_of(picture)
    if level != NO_LEVEL or (is_jpeg and decoding.size != THUMBNAIL_SIDE):
        with opener() as file:
            white = None if level == NO_LEVEL else 2 ** max(level.bit_length(), 8) - 1
            thumbnail = thumbnail_of(_rgb(file, Decoding(THUMBNAIL_SIDE, white, decoding.to_rgb))[0])
    return Examined(pixels, level, digests_of([thumbnail])[0], sketch_of(thumbnail, shorter_side))


def refuse_dark(levels: Sequence[int] | np.ndarray, decoding: Decoding, names: Sequence[object] | np.ndarray) -> None:
    """Refuse 16-bit images of which most use little of their range, unless `decoding` says what is white."""
    levels = np.asarray(levels)
    deep = levels != NO_LEVEL
    dark = np.flatnonzero(deep & (levels < 2**_DARK_BITS))
    if decoding.pixel_max or 2 * len(dark) <= deep.sum():
        return
    level, examples = int(levels[dark].max()), listing((names[index] for index in dark.tolist()), 3)
    bits = max(8, level.bit_length() + level.bit_length() % 2)
    raise UserError(
        f"These images have 16 bits, but nearly all their values are from 0 to {level}, so they would be read as very "
        f"dark: {examples}. If they have {bits} bits, pass --pixel-max "
        f"{2**bits - 1}. If they are that dark, pass --pixel-max {WHITE_OF_16_BITS}."
    )


def digests_of(images: Iterable[np.ndarray]) -> np.ndarray:
    """uint64 [N]."""
    return np.frombuffer(b"".join(hashlib.sha256(image.tobytes()).digest()[:8] for image in images), dtype="<u8")


def attempt_each(items: Sequence[Item], read: Callable[[Item], Result], workers: int | None) -> Iterator[Result | str]:
    """What `read` makes of each image, in order, or the reason why it cannot."""

    def attempt(item: Item) -> Result | str:
        try:
            return read(item)
        except MemoryError:
            return "it has too many pixels for the memory that is free"
        except Exception as error:  # Pillow's decoders report a damaged file in any type of exception.
            return str(error) or "it is damaged or closed"

    parts = (items[start : start + _FILES_A_TASK] for start in range(0, len(items), _FILES_A_TASK))
    for results in read_ahead(lambda part: list(map(attempt, part)), parts, cores() if workers is None else workers):
        yield from results


def _each(paths: Sequence[Path | str], read: Callable[[Path], Result], workers: int | None) -> Iterator[Result]:
    broken = []
    for path, result in zip(paths, attempt_each(paths, lambda path: read(Path(path)), workers), strict=True):
        if isinstance(result, str):
            broken.append(f"{path} ({result})")
        else:
            yield result
    if broken:
        raise UserError(f"Cannot read these images: {listing(broken)}. Replace or remove them.")


def _open(path: Path) -> Image.Image:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"larger than the limit of {MAX_FILE_BYTES / 1e9:g} GB")
    try:
        return Image.open(path)
    except UnidentifiedImageError:
        # By its content, since a phone's photograph is often renamed to .jpg.
        with path.open("rb") as file:
            brand = file.read(12)[4:]
        if not brand.startswith(b"ftyp"):
            raise ValueError("it is empty, damaged or no image") from None
    _add_heic_reader()
    return Image.open(path)


@cache
def _add_heic_reader() -> None:
    try:
        import pillow_heif
    except ImportError as error:
        raise ValueError("HEIC needs `pip install pillow-heif`") from error
    pillow_heif.register_heif_opener(thumbnails=False)


def _square(file: Image.Image, decoding: Decoding) -> tuple[np.ndarray, int]:
    """Fingerprints are digests of these pixels, so none may move."""
    picture, level = _rgb(file, decoding)
    return _framed(picture, decoding), level


def _rgb(file: Image.Image, decoding: Decoding) -> tuple[Image.Image, int]:
    # A JPEG can be decoded at down to an eighth of its size, which is several times faster.
    file.draft(None, (4 * decoding.size, 4 * decoding.size))
    # Under a limit from Slurm or Docker, the process would be killed and name nothing.
    if file.width * file.height * _BYTES_A_PIXEL > machine_memory():
        raise MemoryError
    return decoding.to_rgb(file, decoding.pixel_max)


def _framed(picture: Image.Image, decoding: Decoding) -> np.ndarray:
    if decoding.framing:
        return np.asarray(decoding.framing.square(picture, decoding.size))
    return np.asarray(ImageOps.fit(picture, (decoding.size, decoding.size), Image.Resampling.BICUBIC))
