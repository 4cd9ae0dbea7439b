"""A pretrained backbone's features, computed once for all seeds, variants and cuts.

The cache is keyed by the weights and the view, and within those by each image's pixels. It is a folder of small
files that are each written whole, so a kill loses one file's work, and a damaged file is computed again.
"""

import copy
import hashlib
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import torch
from filelock import AcquireReturnProxy, FileLock, Timeout
from torch import Tensor

from skcl.augment.program import Step, run_program
from skcl.augment.views import draw_view
from skcl.data.dataset import Dataset, Split
from skcl.errors import UserError
from skcl.files import cache_dir, write_atomically
from skcl.model.backbones.families import Backbone
from skcl.model.pixels import Normalisation, encode, images_at_once
from skcl.native.inputs import FeatureInputs, ImageInputs, Inputs
from skcl.native.whole_images import WholeImageInputs
from skcl.plan.listener import Listener
from skcl.settings import Settings

# Part of the key. Raise it when a view or the normalisation changes.
CACHE_FORMAT = 1
_IMAGES_A_FILE = 512


class FeatureCache:
    """View 0 is the plain one, always in fp32 as evaluation is. The augmented ones are in bf16 if `bf16`."""

    def __init__(
        self,
        backbone: Backbone,
        settings: Settings,
        dataset: Dataset,
        device: torch.device,
        bf16: bool,
        workers: int,
        listener: Listener,
    ) -> None:
        self.backbone, self.settings, self.workers = backbone, settings, workers
        self.device, self.bf16, self.listener = device, bf16, listener
        self.data_key = hashlib.sha256((dataset.test or dataset.train).digests.tobytes()).hexdigest()[:16]

    def features(self, split: Split, views: int, label: str) -> Tensor:
        """[N, views, F], on the CPU."""
        return torch.stack([torch.from_numpy(self._view(split, view, label)) for view in range(views)], dim=1)

    def missing(self, split: Split) -> int:
        """The number of images whose plain view has still to be computed."""
        return len(_read_into(self._room_for(split), split.digests, self._folder(0)))

    def _room_for(self, split: Split) -> np.ndarray:
        return np.empty((len(split), self.backbone.record.feature_dim), np.float32)

    def _view(self, split: Split, view: int, label: str) -> np.ndarray:
        folder = self._folder(view)
        folder.mkdir(parents=True, exist_ok=True)
        features = self._room_for(split)
        if len(_read_into(features, split.digests, folder)):
            with self._turn(folder):
                if len(missing := _read_into(features, split.digests, folder)):
                    features[missing] = self._compute(split, missing, view, folder, label)
        return features

    def _turn(self, folder: Path) -> AcquireReturnProxy:
        """Runs that start together on the same data wait for the first, and do not repeat its work."""
        lock = FileLock(folder / f".{self.data_key}.lock")
        try:
            return lock.acquire(blocking=False)
        except Timeout:
            self.listener.note("Waiting for another process, which is computing these features.")
            return lock.acquire()

    def _compute(self, split: Split, indices: np.ndarray, view: int, folder: Path, label: str) -> np.ndarray:
        record, settings, device = self.backbone.record, self.settings, self.device
        encoder = copy.deepcopy(self.backbone.encoder).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        normalisation = Normalisation(record, settings.input_size).to(device)
        label = f"features of the {label} images" + (f", augmented view {view}" if view else "")
        at_once, done = images_at_once(record.input_size, device), []
        files = [indices[start : start + _IMAGES_A_FILE] for start in range(0, len(indices), _IMAGES_A_FILE)]
        chunks = [[rows[start : start + at_once] for start in range(0, len(rows), at_once)] for rows in files]
        originals = ImageInputs(split, settings, device, self.workers).fetch(rows for file in chunks for rows in file)
        count = 0
        for file_rows, file_chunks in zip(files, chunks, strict=True):
            parts = []
            for rows in file_chunks:
                images = next(originals)
                if view:
                    program = _own_program(split.digests[rows], view, settings, split.size)
                    images = run_program(program, images, np.arange(len(rows)))
                with torch.inference_mode():
                    parts.append(encode(encoder, normalisation(images), self.bf16 and view > 0).cpu().numpy())
                count += len(rows)
                self.listener.working(label, count, len(indices))
            done.append(np.concatenate(parts))
            if not np.isfinite(done[-1]).all():
                raise UserError(f"The backbone {record.source} gives NaN or infinite features. Check its weights.")
            _write(folder, split.digests[file_rows], done[-1])
        return np.concatenate(done)

    def _folder(self, view: int) -> Path:
        record, settings = self.backbone.record, self.settings
        augmentation = [settings.views, settings.cutout, self.bf16] if view else []
        key = [
            CACHE_FORMAT,
            record.fingerprint,
            record.mean,
            record.deviation,
            settings.input_size,
            view,
            *augmentation,
        ]
        return cache_dir() / "features" / f"{record.name}-{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]}"


def split_inputs(
    dataset: Dataset,
    role: str,
    settings: Settings,
    device: torch.device,
    workers: int,
    cache: FeatureCache | None,
    augmented: bool = False,
) -> Inputs:
    """A frozen backbone's cached features, with their `augmented` views if those are wanted. Otherwise the images."""
    split, spec = dataset.splits[role], dataset.spec
    # The device scales crops bilinearly, which need not be a framing's filter.
    if settings.whole_images and augmented and (split.paths is not None or spec.rules.framing):
        return WholeImageInputs(split, spec.rules.decoding(split.size, spec.pixel_max), settings, device, workers)
    if cache and settings.backbone_weights == "frozen":
        return FeatureInputs(cache.features(split, 1 + settings.cached_views * augmented, role), split.labels, device)
    return ImageInputs(split, settings, device, workers)


def _own_program(digests: np.ndarray, view: int, settings: Settings, size: int) -> list[Step]:
    """Each image's view is drawn from its own digest, so it is the same in whatever company the image comes."""
    programs = [draw_view("classifier", settings, np.random.default_rng([digest, view]), 1, size) for digest in digests]
    alone = np.eye(len(digests), dtype=bool)
    return [
        Step(step.operation, step.parameters.repeat(len(digests), axis=0), alone[number])
        for number, program in enumerate(programs)
        for step in program
        if step.chosen is None or step.chosen[0]
    ]


def _read_into(features: np.ndarray, digests: np.ndarray, folder: Path) -> np.ndarray:
    """The indices of the images that no whole file holds."""
    missing = np.ones(len(digests), bool)
    order = np.argsort(digests)
    ordered = digests[order]
    for path in sorted(folder.glob("*.npz")):
        try:
            # The archive's checksums catch damage as each array is read.
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                held = stored["digests"]
                starts, ends = ordered.searchsorted(held, "left"), ordered.searchsorted(held, "right")
                if (copies := ends - starts).any():
                    if stored["key"] != folder.name:
                        raise ValueError("another cache's file")
                    rows = np.concatenate([order[start:end] for start, end in zip(starts, ends, strict=True)])
                    features[rows], missing[rows] = stored["features"].repeat(copies, axis=0), False
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            path.unlink(missing_ok=True)
    return np.flatnonzero(missing)


def _write(folder: Path, digests: np.ndarray, features: np.ndarray) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, key=folder.name, digests=digests, features=features)
    write_atomically(folder / f"{hashlib.sha256(digests.tobytes()).hexdigest()[:24]}.npz", buffer.getbuffer())
