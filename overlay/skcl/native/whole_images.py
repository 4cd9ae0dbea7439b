"""Inputs whose crops come from the whole image, as in ImageNet's recipes, and not from its centre square."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from skcl.augment import geometry
from skcl.augment.crops import Crops
from skcl.augment.program import Step, run_program, to_device
from skcl.augment.views import draw_view
from skcl.data.framing import Framing
from skcl.data.pictures import Decoding
from skcl.data.read_ahead import read_ahead
from skcl.data.split import Split
from skcl.native.inputs import CHUNK_PIXELS
from skcl.settings import Settings

# The crops, if the view begins with a resized one, and the rest of its program.
_Plan = tuple[Crops | None, list[Step]]
# Each image's plain view [S, S, 3], and its uncropped picture.
_Originals = list[tuple[np.ndarray, Image.Image]]


class WholeImageInputs:
    """Pictures differ in shape, so `workers` read them from their files and crop them. The device does the rest."""

    def __init__(
        self, split: Split, decoding: Decoding, settings: Settings, device: torch.device, workers: int
    ) -> None:
        self.split, self.labels, self.decoding = split, split.labels, decoding
        self.settings, self.device, self.workers = settings, device, workers
        self.chunk = max(1, CHUNK_PIXELS["cpu"] // split.size**2)
        # That of the test images: where small pictures are enlarged, a network can tell two filters apart.
        self.filter = (decoding.framing or Framing()).resampling

    def fetch(self, chunks: Iterable[np.ndarray]) -> Iterator[_Originals]:
        return read_ahead(partial(self.split.fetch_whole, decoding=self.decoding), chunks, self.workers)

    def draw(self, view: str, generator: np.random.Generator, count: int) -> _Plan:
        program = draw_view(view, self.settings, generator, count, self.split.size)
        if program and program[0].operation is geometry.resized_crop:
            return Crops.draw(generator, count, self.settings.smallest_crop), program[1:]
        return None, program

    def render(self, plan: _Plan, originals: _Originals, rows: np.ndarray) -> Tensor:
        crops, program = plan
        if crops is None:
            return run_program(program, self.plain(originals), rows)
        pictures = [picture for _, picture in originals]
        shapes = np.array([(picture.height, picture.width) for picture in pictures], np.int64).reshape(-1, 2)
        pairs = zip(pictures, crops.boxes(rows, shapes).tolist(), strict=True)
        squares = list(read_ahead(lambda pair: self._cropped(*pair), pairs, self.workers))
        return run_program(program, self._stacked(squares), rows)

    def plain(self, originals: _Originals) -> Tensor:
        return self._stacked([square for square, _ in originals])

    def _cropped(self, picture: Image.Image, box: list[int]) -> np.ndarray:
        top, left, height, width, mirrored = box
        crop = picture.crop((left, top, left + width, top + height))
        square = crop.resize((self.split.size,) * 2, self.filter)
        return np.asarray(ImageOps.mirror(square) if mirrored else square)

    def _stacked(self, squares: list[np.ndarray]) -> Tensor:
        """uint8 [N, 3, S, S], on the device."""
        stacked = np.array(squares, np.uint8).reshape(-1, self.split.size, self.split.size, 3)
        return to_device(stacked, self.device).permute(0, 3, 1, 2)
