"""One run in memory: its learner and its inputs, an epoch of training, and an evaluation."""

import math
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skcl.errors import UserError
from skcl.inference.networks import new_method, new_network, new_task, seeded
from skcl.methods.base import overrides
from skcl.methods.mistakes import blaming, definition, wrong_result
from skcl.model.network import Outputs
from skcl.model.pixels import images_at_once
from skcl.native.batches import epoch_batches
from skcl.native.feature_cache import FeatureCache
from skcl.native.inputs import Features, Images, Inputs
from skcl.native.learner import CannotCompile, Learner
from skcl.native.modes import Mode
from skcl.native.schedule import learning_rate
from skcl.native.team import Team
from skcl.plan.engine import Listener
from skcl.plan.experiment import Experiment
from skcl.runs.folder import SCORES
from skcl.scoring.metrics import balanced_accuracy
from skcl.streams import Stream, derived_seed

_OUR_MEASURES = frozenset(
    {*SCORES, "epoch", "loss", "seconds", "learning_rate", "validation", "device", "threads", "mode"}
)


class Run:
    """`checkpoint` is what it goes on from, if anything."""

    def __init__(
        self,
        experiment: Experiment,
        seed: int,
        device: torch.device,
        mode: Mode,
        team: Team,
        listener: Listener,
        checkpoint: dict[str, Any] | None = None,
        confusions: np.ndarray | None = None,
    ) -> None:
        self.experiment, self.device, self.team, self.listener = experiment, device, team, listener
        config, dataset, settings = experiment.config(seed), experiment.dataset_for(seed), experiment.settings
        cache = FeatureCache(experiment, device, mode.bf16, listener) if experiment.backbone else None
        self.inputs: dict[str, Inputs] = {}
        for role, split in dataset.splits.items():
            if cache and settings.backbone_weights == "frozen":
                views = 1 + settings.cached_views * (role == "train" and not config.stepless)
                self.inputs[role] = Features(cache.features(split, views, role), split.labels, device)
            else:
                self.inputs[role] = Images(split, settings, device, experiment.workers)

        self.network = new_network(config, experiment.backbone.encoder if experiment.backbone else None)
        if cache and self.network.adapter is not None and not checkpoint:
            self.network.start_from(cache.features(dataset.train, 1, "train")[:, 0], torch.tensor(dataset.train.labels))
        self.method = new_method(experiment.method, new_task(config, experiment.graph, experiment.options, confusions))
        with blaming(experiment.method.sources, self.method.parameter_groups):
            self.learner = Learner(self.network, self.method, device, mode, team)
        if checkpoint:
            with blaming(experiment.method.sources, type(self.method).__init__):
                self.learner.restore(checkpoint)

    def train_epoch(self, epoch: int, watch: AbstractContextManager[Any] | None = None) -> dict[str, float]:
        """What is logged of the zero-based `epoch`. On a CPU, a loss that is not finite ends it early."""
        method, sources = self.method, self.experiment.method.sources
        with (
            seeded(derived_seed(method.task.seed, epoch, Stream.METHOD_EPOCH), self.device),
            blaming(sources, method.fit if method.stepless else method.loss, (CannotCompile,)),
            watch or nullcontext(),
        ):
            if method.stepless:
                return self._fit()
            rate = self.learner.begin_epoch(epoch, learning_rate(method.settings, epoch, method.task.epochs))
            measures = {"loss": self._steps(epoch), "learning_rate": rate}
            # Each process has seen other images, and a checkpoint holds one set of running statistics.
            self.team.average(self.network.encoder.buffers() if self.network.encoder is not None else ())
            if not math.isfinite(measures["loss"]):
                return measures
            return measures | _logged(method.end_epoch, method.end_epoch(epoch, self.network))

    def predict(self, role: str) -> np.ndarray:
        """int [N]: the class of each image of the split."""
        with seeded(self.method.task.seed, self.device), blaming(self.experiment.method.sources), torch.no_grad():
            parts = [self._scores(outputs).argmax(dim=1) for outputs in self._outputs(role, self.team)]
        return self.team.gather(torch.cat(parts), len(self.inputs[role].labels)).cpu().numpy()

    def validation_score(self) -> dict[str, float]:
        """Balanced accuracy, if there is a validation split."""
        if "validation" not in self.inputs:
            return {}
        labels, classes = self.inputs["validation"].labels, self.network.classes
        return {"validation": balanced_accuracy(labels, self.predict("validation"), classes)}

    def _steps(self, epoch: int) -> float:
        """The mean loss. A GPU is waited for only once, at the end."""
        total, images = torch.zeros((), dtype=torch.float64, device=self.device), 0
        for batch in epoch_batches(self.method, self.inputs["train"], epoch, self.device, self.team):
            loss = self.learner.step(batch)
            total.add_(loss, alpha=len(batch.labels))
            images += len(batch.labels)
            value = loss.item() if loss.is_cpu else None
            if value is not None and not math.isfinite(value):
                return value
            self.listener.step(batch.step + 1, value)
        return total.item() / images

    @torch.no_grad()
    def _fit(self) -> dict[str, float]:
        """Its loss is the cross-entropy of its scores on the training images."""
        outputs = list(self._outputs("train", Team()))
        labels = torch.tensor(self.inputs["train"].labels, device=self.device)
        measures = _logged(self.method.fit, self.method.fit(torch.cat([part.features for part in outputs]), labels))
        scores = torch.cat([self._scores(part) for part in outputs])
        return {"loss": torch.nn.functional.cross_entropy(scores, labels).item()} | measures

    def _outputs(self, role: str, team: Team) -> Iterator[Outputs]:
        """For this process's share of the split, in evaluation mode and in fp32."""
        self.learner.objective.eval()
        inputs, side = self.inputs[role], self.method.settings.input_size or self.method.task.image_size
        at_once = inputs.chunk if self.network.encoder is None else images_at_once(side, self.device)
        share, project = team.share(len(inputs.labels)), overrides(type(self.method), "scores")
        for originals in inputs.fetch(share[start : start + at_once] for start in range(0, len(share), at_once)):
            yield self.network(self.network.encode(inputs.plain(originals)), project=project)

    def _scores(self, outputs: Outputs) -> Tensor:
        scores = self.method.scores(outputs)
        if not isinstance(scores, Tensor) or scores.shape != outputs.logits.shape:
            raise wrong_result(self.method.scores, f"scores of shape {list(outputs.logits.shape)}", scores)
        if self.experiment.method.sources and scores.isnan().any() and not outputs.logits.isnan().any():
            raise UserError(f"{definition(self.method.scores)}: it returned NaN.")
        return scores


def _logged(hook: Any, measures: Mapping[str, float] | None) -> dict[str, float]:
    if measures is None:
        return {}
    if not isinstance(measures, Mapping) or measures.keys() & _OUR_MEASURES:
        raise wrong_result(
            hook, f"None, or numbers under names other than {', '.join(sorted(_OUR_MEASURES))}", measures
        )
    return {str(key): float(value) for key, value in measures.items()}
