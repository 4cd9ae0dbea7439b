from pathlib import Path

import PIL

ROOT = Path(__file__).parents[2]
UPSTREAM = ROOT / "upstream"
# From 13.1, Pillow rounds a blend that it used to truncate, and computes autocontrast in whole numbers.
PILLOW_ROUNDS = tuple(map(int, PIL.__version__.split(".")[:2])) >= (13, 1)
