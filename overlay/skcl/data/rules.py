"""The points at which a stored run may read its data otherwise than a new one."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from skcl.data.framing import Framing
from skcl.data.list_rows import ImageList
from skcl.data.pictures import Decoding
from skcl.data.rgb import WHITE_OF_16_BITS, ToRgb, as_shown


@dataclass(frozen=True)
class Rules:
    """How data are found, decoded and split. The defaults are today's, and users cannot choose others.

    A stored run must go on with the images that it began with, so it records `version`, and `runs.migration.data`
    has the rules of each earlier one. Raise the version whenever the same files would give other pixels or splits.

    `hold_out` and `half_b` replace today's way of dividing images. Each takes the labels [N] and the digests [N] of
    the pixels that are trained on, and gives a mask [N]. `hold_out` also takes the share. `read_list` replaces
    today's reader of lists.

    `framing` is the run's backbone's, and `allows_empty_classes` its method's. Neither goes by the version.
    """

    version: int = 3
    follows_links_in_classes: bool = True
    passes_over_own_output: bool = True
    finds_splits_in_longer_names: bool = True
    uses_validation_folder: bool = True
    reads_heic: bool = True
    refuses_doubtful_data: bool = True
    to_rgb: ToRgb = as_shown
    hold_out: Callable[[np.ndarray, np.ndarray, float], np.ndarray] | None = None
    half_b: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    framing: Framing | None = None
    allows_empty_classes: bool = False
    read_list: Callable[[Path], ImageList] | None = None

    def decoding(self, size: int, pixel_max: int | None) -> Decoding:
        white = pixel_max or (None if self.refuses_doubtful_data else WHITE_OF_16_BITS)
        return Decoding(size, white, self.to_rgb, self.framing)


TODAY = Rules()
