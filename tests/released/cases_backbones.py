"""Runs and exports that release 0.2.0 stored under transformers 4.56, with backbones that are now read otherwise.

From the root of this project, in an environment that has `transformers==4.56.2`:

    mkdir ../release && git archive 8ec00d7 | tar -x -C ../release
    PYTHONPATH=../release/overlay:. OMP_NUM_THREADS=1 python tests/released/cases_backbones.py

Never make the archive again with later code: what it holds must be migrated.
"""

import contextlib
import json
import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from tests.released.cases_0_2_0 import FINETUNE, FROZEN, PLACEHOLDER, _without_owner, folder, history, loaded_scores

ARCHIVE = Path(__file__).with_name("0.2.0-backbones.tar.xz")
# Each was paused after two epochs, and then exported.
CASES = {
    "renamed_tensors": f"--backbone models/vit {FINETUNE} learning_rate=0.02",
    "gelu": f"--backbone models/timm_clip {FROZEN}",
    "no_squash": f"--backbone models/siglip {FROZEN}",
}


def command(name):
    return ["train", "la", "--data=data", "--seeds=0", "--device=cpu", f"--out=runs/{name}", *CASES[name].split()]


def _make():
    from tests.released.cases import _skcl
    from tests.support.backbones import timm_clip_folder, transformers_folder, vision_language_folder

    generator = np.random.default_rng(0)
    places = [f"data/{split}/{name}" for split in ("train", "test") for name in ("ant", "bee", "cat")]
    for place in [*places, "new"]:
        Path(place).mkdir(parents=True)
        for number in range(4):
            noise = Image.fromarray(generator.integers(256, size=(2, 3, 3), dtype=np.uint8))
            noise.resize((30, 20), Image.Resampling.NEAREST).save(f"{place}/{number}.png")
    transformers_folder(Path("models/vit"))
    timm_clip_folder(Path("models/timm_clip"))
    vision_language_folder(Path("models/siglip"), "siglip")
    for name in CASES:
        _skcl([*command(name), "--stop-after=2"])
        _skcl(["export", str(folder(name)), f"--out=exports/{name}"])
    shutil.copytree(".", "../stored", ignore=shutil.ignore_patterns("tensorboard", ".lock", "README.md"))
    expected = {name: {"paused": loaded_scores(f"exports/{name}")} for name in CASES}
    for name in CASES:
        _skcl(command(name))
        expected[name] |= {"loss": history(folder(name))["loss"], "finished": loaded_scores(folder(name))}
    Path("../stored/expected.json").write_text(json.dumps(expected))
    for file in Path("../stored").rglob("*.json"):
        file.write_text(file.read_text().replace(str(Path.cwd()), PLACEHOLDER))
    with tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
        for path in sorted(Path("../stored").iterdir()):
            archive.add(path, path.name, filter=_without_owner)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SKCL_CACHE"] = f"{scratch}/cache"
        Path(scratch, "work").mkdir()
        with contextlib.chdir(f"{scratch}/work"):
            _make()
