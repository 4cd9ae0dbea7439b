"""What the patched `main.py` reaches as `args.skcl`: one run's settings, data, graph and folder."""

import math
import time
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from skcl.data.dataset import Split
from skcl.data.loading import load_dataset
from skcl.errors import UserError
from skcl.graph.storage import load_graph
from skcl.model.heads import CoarseHead
from skcl.official import channel
from skcl.official.arguments import verify
from skcl.runs.folder import RunFolder
from skcl.runs.writer import RunWriter
from skcl.training.devices import execution_record
from skcl.training.extra_loss import load_extra_loss
from skcl.training.guide import GraphGuide
from skcl.training.networks import new_coarse_head


@dataclass(frozen=True, eq=False)
class Supply:
    """What upstream's data set class is given in place of the CIFAR archive."""

    images: np.ndarray
    labels: list[int]
    keep_per_class: list[int]
    subset_seed: int


class Session:
    """Opens the run folder `args.skcl_run`, which the launcher has prepared and locked."""

    def __init__(self, args: Namespace) -> None:
        self.folder = RunFolder(Path(args.skcl_run))
        self.config = self.folder.config()
        self.settings = self.config.settings
        verify(args, self.config)
        self.dataset = load_dataset(self.config.data.spec)
        if self.dataset.fingerprint != self.config.data.fingerprint:
            raise UserError(f"The images in {self.dataset.spec.source} have changed since {self.folder.path} began.")
        self.writer = RunWriter(self.folder, self.dataset)
        self.resume_file = str(self.folder.checkpoint_file) if self.writer.resumed else ""
        if self.settings.extra_loss:
            self.extra_loss = load_extra_loss(self.settings.extra_loss)
        if self.settings.needs_graph:
            self.graph = load_graph(self.folder.graph_file)
            self.guide = GraphGuide(self.graph, self.dataset.class_counts, self.settings).cuda()
            if self.writer.resumed:
                self.guide.load_state_dict(self.writer.resumed["graph"])
        channel.send("started", epochs_done=len(self.writer.history))

    def supply(self, train: bool) -> Supply:
        """The training set comes uncut, so that upstream's own procedure draws the tail from it."""
        split = self.dataset.uncut if train else self.dataset.test
        return Supply(split.images, split.labels.tolist(), self.config.data.class_counts, self.settings.subset_seed)

    def confirm_cut(self, images: np.ndarray, labels: list[int]) -> None:
        """Refuse to train unless upstream kept exactly the run's images, each with its label."""

        def pairs(split: Split) -> list[tuple[int, int]]:
            return sorted(zip(split.labels.tolist(), split.digests.tolist(), strict=True))

        if len(images) != len(labels) or pairs(Split(images, np.array(labels))) != pairs(self.dataset.train):
            raise UserError(
                "Upstream's cut gave other images or labels than the run's. Undo your edits to dataset/cifar.py."
            )

    def new_coarse_head(self) -> CoarseHead:
        return new_coarse_head(self.settings, self.graph, self.config.seed)

    def begin_epoch(self) -> None:
        self._began, self._loss_sum, self._steps = time.monotonic(), 0.0, 0
        # What the patches add here is logged with the epoch.
        self.measures: dict[str, float] = {}

    def record_step(self, loss: Tensor, batch_size: int) -> None:
        if not math.isfinite(value := loss.item()):
            raise self.writer.diverged()
        self._loss_sum += value * batch_size
        self._steps += 1
        channel.send("step", steps_done=self._steps, loss=value)

    def record_predictions(self, logits: Tensor) -> None:
        """`logits` [N, C] are in the order of the data set's test images."""
        self._predictions = logits.argmax(dim=1).cpu().numpy()

    def commit_epoch(self, state: dict[str, Any]) -> None:
        """Store upstream's checkpoint `state`, with the graph's and with the epoch's metrics."""
        if self.settings.needs_graph:
            state = state | {"graph": self.guide.state_dict()}
        training = {"loss": self._loss_sum / len(self.dataset.train), "seconds": time.monotonic() - self._began}
        training |= execution_record(next(iter(state["state_dict"].values())).device, "fp32, uncompiled")
        channel.send("epoch", metrics=self.writer.commit_epoch(training | self.measures, self._predictions, state))
