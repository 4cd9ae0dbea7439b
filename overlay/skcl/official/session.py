"""What the patched `main.py` reaches as `args.skcl`: one run's settings, data, graph and folder."""

import math
import time
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skcl.data.dataset import Split
from skcl.errors import UserError
from skcl.graph.storage import load_graph
from skcl.inference.networks import new_network, new_task
from skcl.methods.extra_loss import load_extra_loss
from skcl.methods.graph_terms import GraphTerms, new_coarse_head
from skcl.methods.paper import PaperVariant
from skcl.model.heads import CoarseHead
from skcl.model.pixels import images_at_once
from skcl.model.upstream_weights import from_upstream
from skcl.official import events
from skcl.official.arguments import verify
from skcl.plan.devices import execution_record
from skcl.plan.order import recorded_dataset
from skcl.runs import folder
from skcl.runs.checkpoint import weights_of
from skcl.runs.folder import RunFolder
from skcl.runs.stored_scores import keeps_logits
from skcl.runs.writer import RunWriter
from skcl.scoring.answers import Answers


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
        options = PaperVariant.Options.among(self.config.options)
        self.settings = self.config.settings.with_options(options)
        verify(args, self.config)
        self.dataset = recorded_dataset(self.config)
        self.writer = RunWriter(self.folder, self.dataset)
        self.resume_file = str(self.folder.checkpoint_file) if self.writer.resumed else ""
        if self.settings.extra_loss:
            self.extra_loss = load_extra_loss(self.settings.extra_loss)
        if self.config.graph:
            self.task = new_task(self.config, load_graph(self.folder.graph_file), options)
            self.guide = GraphTerms(self.task).cuda()
            if self.writer.resumed:
                self.guide.load_state_dict(self.writer.resumed["graph"])
        events.send("started", epochs_done=len(self.writer.history))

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
        return new_coarse_head(self.task)

    def begin_epoch(self) -> None:
        self._began, self._loss_sum, self._steps, self._images = time.monotonic(), 0.0, 0, 0
        # What the patches add here is logged with the epoch.
        self.measures: dict[str, float] = {}

    def record_step(self, loss: Tensor, batch_size: int) -> None:
        if not math.isfinite(value := loss.item()):
            raise self.writer.diverged()
        self._loss_sum += value * batch_size
        self._steps, self._images = self._steps + 1, self._images + batch_size
        events.send("step", steps_done=self._steps, loss=value)

    def record_predictions(self, logits: Tensor) -> None:
        """`logits` [N, C] are in the order of the data set's test images."""
        self._answers = _answers(logits, self.dataset.test)

    def commit_epoch(self, state: dict[str, Any]) -> None:
        """Store upstream's checkpoint `state`, with the graph's and with the epoch's metrics."""
        if self.config.graph:
            state = state | {"graph": self.guide.state_dict()}
        device = next(iter(state["state_dict"].values())).device
        answers: dict[folder.Split, Answers] = {"test": self._answers}
        if self.dataset.validation is not None:
            answers["validation"] = self._validate(self.dataset.validation, state["state_dict"], device)
        training = {"loss": self._loss_sum / self._images, "steps": self._steps, "images": self._images}
        training |= {"seconds": time.monotonic() - self._began} | execution_record(device, "fp32, uncompiled")
        # Only a parameter that has had a gradient has a momentum.
        momenta = (slot["momentum_buffer"] for slot in state["optimizer"]["state"].values())
        if trained := sum(momentum.numel() for momentum in momenta if momentum is not None):
            self.writer.record_price(trained)
        events.send("epoch", metrics=self.writer.commit_epoch(training | self.measures, answers, state))

    @torch.no_grad()
    def _validate(self, split: Split, weights: dict[str, Tensor], device: torch.device) -> Answers:
        """Upstream has no validation split, so our own network scores it, with upstream's weights."""
        network = new_network(self.config).to(device).eval()
        network.load_state_dict(from_upstream(weights_of({"state_dict": weights})[0]))
        parts = torch.from_numpy(split.images).permute(0, 3, 1, 2).split(images_at_once(split.size, device))
        return _answers(torch.cat([network(network.encode(part.to(device))).logits for part in parts]), split)


def _answers(logits: Tensor, split: Split) -> Answers:
    return Answers.from_logits(logits.detach().float().cpu().numpy(), split.labels, keeps_logits(*logits.shape))
