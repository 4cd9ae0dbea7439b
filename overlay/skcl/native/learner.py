"""One run's model and optimiser, and the training step."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from skcl.native.batches import Batch
from skcl.native.modes import Mode
from skcl.native.objective import Objective
from skcl.native.runtime import compiled_forward
from skcl.training.experiment import Experiment
from skcl.training.extra_loss import load_extra_loss
from skcl.training.guide import GraphGuide
from skcl.training.networks import new_network


class Learner:
    def __init__(
        self, experiment: Experiment, seed: int, device: torch.device, mode: Mode, kept_edges: np.ndarray | None = None
    ) -> None:
        settings, graph, counts = experiment.settings, experiment.graph, experiment.dataset.class_counts
        self.settings, self.device, self.mode = settings, device, mode
        self.full_batch = min(settings.batch_size, len(experiment.dataset.train))
        self.network = new_network(settings, len(counts), graph, seed)
        self.guide = GraphGuide(graph, counts, settings, kept_edges) if graph else None
        self.objective = Objective(self.network, self.guide, counts, settings, mode.bf16).to(device)
        self.extra_loss = load_extra_loss(settings.extra_loss) if settings.extra_loss else None
        self.optimizer = torch.optim.SGD(
            self.network.parameters(),
            settings.learning_rate,
            momentum=settings.momentum,
            weight_decay=settings.weight_decay,
            fused=device.type in ("cpu", "cuda"),
        )

    def begin_epoch(self, learning_rate: float) -> None:
        self.network.train()
        self.optimizer.param_groups[0]["lr"] = learning_rate

    def step(self, batch: Batch) -> Tensor:
        """Learn from one batch, and give its loss without reading it."""
        self.optimizer.zero_grad()
        # On a CPU, compiling for the one short batch would cost more than it saves.
        if self.mode.compiled and (self.device.type == "cuda" or len(batch.labels) == self.full_batch):
            torch.compiler.cudagraph_mark_step_begin()
            loss, views, prototypes, logits = compiled_forward(self.device.type)(self.objective, batch)
        else:
            loss, views, prototypes, logits = self.objective(batch)
        if self.extra_loss:
            # Outside the compiled graph, so that it may be any Python.
            loss = loss + self.settings.extra_weight * self.extra_loss(views, prototypes, logits, batch.labels)
        # A copy, because the next replay of a CUDA graph overwrites its outputs.
        value = loss.detach().clone()
        loss.backward()
        self.optimizer.step()
        return value

    def state(self) -> dict[str, Any]:
        graph = {"graph": self.guide.state_dict()} if self.guide else {}
        return {"state_dict": self.network.state_dict(), "optimizer": self.optimizer.state_dict(), **graph}

    def restore(self, checkpoint: dict[str, Any]) -> None:
        self.network.load_state_dict(checkpoint["state_dict"])
        self.optimizer.load_state_dict(checkpoint["optimizer"])
        if self.guide:
            self.guide.load_state_dict(checkpoint["graph"])
