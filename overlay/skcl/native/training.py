"""One run in memory: its learner and its inputs, an epoch of training, and an evaluation."""

import math
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skcl.inference.networks import build_network, new_method, new_network, new_task, seeded
from skcl.inference.scorers import Scorer
from skcl.methods.base import Method
from skcl.methods.extra_loss import with_extra_loss
from skcl.methods.mistakes import running_user_code, wrong_result
from skcl.methods.state import StateKeeper, load_states
from skcl.native.batches import epoch_batches
from skcl.native.evaluation import Evaluation
from skcl.native.feature_cache import FeatureCache, split_inputs
from skcl.native.inputs import Inputs
from skcl.native.learner import CannotCompile, Learner
from skcl.native.modes import Mode
from skcl.native.process_group import ProcessGroup
from skcl.native.progress import Progress
from skcl.native.schedule import learning_rate
from skcl.plan.experiment import Experiment
from skcl.plan.listener import Listener
from skcl.runs.checkpoint import weights_of
from skcl.runs.config import RUN_FORMAT
from skcl.runs.folder import SCORES, Split
from skcl.scoring.answers import Answers
from skcl.streams import Stream, derived_seed

_OUR_MEASURES = frozenset(
    {*SCORES, *(f"validation_{name}" for name in SCORES), "validation", "epoch", "loss", "learning_rate"}
    | {"seconds", "steps", "images", "device", "threads", "mode", "processes"}
)


class Training:
    """It starts from the seed's first weights, or goes on from a `checkpoint`."""

    def __init__(
        self,
        experiment: Experiment,
        seed: int,
        device: torch.device,
        mode: Mode,
        group: ProcessGroup,
        listener: Listener,
        checkpoint: dict[str, Any] | None = None,
        confusions: np.ndarray | None = None,
    ) -> None:
        self.device, self.group, self.listener, self.sources = device, group, listener, experiment.method.sources
        config, dataset, settings = experiment.config(seed), experiment.dataset_for(seed), experiment.settings
        backbone, workers = experiment.backbone, experiment.workers
        cache = FeatureCache(backbone, settings, dataset, device, mode.bf16, workers, listener) if backbone else None
        self.inputs = {
            role: split_inputs(dataset, role, settings, device, workers, cache, role == "train" and not config.stepless)
            for role in dataset.splits
        }
        pretrained = backbone.encoder if backbone and settings.backbone_weights != "random" else None
        self.network = network = new_network(config, pretrained)
        first_values: dict[Tensor, Tensor] = {}
        if pretrained is not None and network.encoder is not None:
            first_values = dict(zip(network.encoder.parameters(), pretrained.parameters(), strict=True))
        code = with_extra_loss(experiment.method) if settings.extra_loss else experiment.method
        task = replace(new_task(config, experiment.graph, experiment.options, confusions), groups=dataset.train.groups)
        self.method = method = new_method(code, task)
        build_network(method, network, self.sources)
        self.keeper = StateKeeper(network, method, first_values, watched=bool(code.fingerprint))
        scorer = Scorer(method if config.own_scores else None, sources=self.sources)
        self.evaluation = Evaluation(network, scorer, settings.input_size or dataset.image_size, device, group)

        def training_features() -> tuple[Tensor, Tensor]:
            assert cache
            labels = torch.tensor(dataset.train.labels)
            if config.own_network and network.encoder is not None:
                # The cache has the features of the backbone as it was before the method changed it.
                self.listener.note("Computing the features of the training images, to start from.")
                return self._encoded(self.inputs["train"]), labels
            return cache.features(dataset.train, 1, "train")[:, 0], labels

        if pretrained is not None and not checkpoint:
            start = derived_seed(method.task.seed, 1, Stream.METHOD_NETWORK)
            with seeded(start, torch.device("cpu")), running_user_code(self.sources), torch.no_grad():
                method.start_network(network, training_features)
        with running_user_code(self.sources, method.parameter_groups):
            self.learner = Learner(network, method, device, mode, group)
        self.keeper.optimizer = self.learner.optimizer
        if checkpoint:
            with running_user_code(self.sources, type(method).__init__):
                self._restore(checkpoint)

    def state(self, unchanged_too: bool = False) -> dict[str, Any]:
        """What a checkpoint holds. Its tensors are not copies."""
        network, method = self.keeper.states(self.device, unchanged_too)
        return {"format": RUN_FORMAT, "state_dict": network, "method": method, **self.learner.optimisation.state()}

    def train_epoch(
        self,
        epoch: int,
        watch: AbstractContextManager[Any] | None = None,
        *,
        progress: Progress | None = None,
        most_steps: int | None = None,
    ) -> dict[str, float]:
        """What is logged of the zero-based `epoch`. On a CPU, a loss that is not finite ends it early.

        It goes on from what `progress` has, and stores more there. With `most_steps` it is only a trial.
        """
        method = self.method
        with (
            seeded(derived_seed(method.task.seed, epoch, Stream.METHOD_EPOCH), self.device),
            running_user_code(self.sources, method.fit if method.stepless else method.loss, (CannotCompile,)),
            watch or nullcontext(),
        ):
            if method.stepless:
                return self._fit()
            rate = self.learner.begin_epoch(epoch, learning_rate(method.settings, epoch, method.task.epochs))
            measures = self._steps(epoch, progress, most_steps) | {"learning_rate": rate}
            # Each process has seen other images, and a checkpoint holds one set of running statistics.
            self.group.average(self._statistics())
            if not math.isfinite(measures["loss"]):
                return measures
            return measures | logged(method.end_epoch, method.end_epoch(epoch, self.network))

    def answers(self) -> dict[Split, Answers]:
        """To the test images, and to the validation images if there are any."""
        found: dict[Split, Answers] = {}
        splits: tuple[Split, ...] = ("test", "validation")
        self.method.eval()
        for split in splits:
            if split in self.inputs:
                with seeded(self.method.task.seed, self.device):
                    found[split] = self.evaluation.answers(self.inputs[split])
        return found

    def _steps(self, epoch: int, progress: Progress | None, most_steps: int | None) -> dict[str, float]:
        """The mean loss, and what was spent. A GPU is waited for only at the end, and to store progress."""
        stored = progress.stored if progress else None
        so_far, steps, images = stored["totals"] if stored else (0.0, 0, 0)
        total = torch.full((), so_far, dtype=torch.float64, device=self.device)
        batches = epoch_batches(self.method, self.inputs["train"], epoch, self.device, self.group, steps)
        if progress and stored:
            # Only now, so that it overrides whatever `begin_epoch` and `sample` have just done again.
            self._restore(stored)
            progress.restore_own(self._statistics())
        for batch in islice(batches, most_steps):
            loss = self.learner.step(batch)
            total.add_(loss, alpha=len(batch.labels))
            steps, images = steps + 1, images + len(batch.labels)
            value = loss.item() if loss.is_cpu else None
            if value is not None and not math.isfinite(value):
                return {"loss": value}
            is_due = progress and progress.is_due(steps) and not self.keeper.unstorable(self.device)
            if progress and is_due and math.isfinite(so_far := total.item()):
                progress.store(self.state(unchanged_too=True) | {"totals": (so_far, steps, images)}, self._statistics())
            if most_steps is None:
                self.listener.step(steps, value)
        return {"loss": total.item() / images, "steps": steps, "images": images}

    def _restore(self, checkpoint: dict[str, Any]) -> None:
        load_states(self.network, self.method, weights_of(checkpoint), self.device)
        self.learner.optimisation.restore(checkpoint)

    def _statistics(self) -> list[Tensor]:
        return list(self.network.encoder.buffers()) if self.network.encoder is not None else []

    def _encoded(self, inputs: Inputs) -> Tensor:
        """[N, F], on the CPU, where the network and the method still are."""
        both = torch.nn.ModuleList([self.network, self.method]).to(self.device)
        features = torch.cat([part.cpu() for part in replace(self.evaluation, group=ProcessGroup()).encoded(inputs)])
        both.cpu()
        return features

    def _fit(self) -> dict[str, float]:
        """Its loss is the cross-entropy of its scores on the training images."""
        alone, inputs = replace(self.evaluation, group=ProcessGroup()), self.inputs["train"]
        measures = fit_to_features(self.method.eval(), alone, inputs)
        log_likelihood = alone.answers(inputs).log_likelihood
        assert log_likelihood is not None
        return {"loss": -float(log_likelihood.mean(dtype=np.float64)), "steps": 0, "images": 0} | measures


@torch.no_grad()
def fit_to_features(method: Method, evaluation: Evaluation, training: Inputs) -> dict[str, float]:
    """Call the method's `fit`, and give what it logs."""
    features = torch.cat([outputs.features for outputs in evaluation.outputs(training)])
    return logged(method.fit, method.fit(features, torch.tensor(training.labels, device=features.device)))


def logged(hook: Any, measures: Mapping[str, float] | None) -> dict[str, float]:
    """What a method's hook returned, checked."""
    if measures is None:
        return {}
    if not isinstance(measures, Mapping):
        raise wrong_result(hook, "None, or numbers by name", measures)
    if taken := sorted(measures.keys() & _OUR_MEASURES):
        raise wrong_result(hook, f"numbers under names other than {', '.join(taken)}, which skcl logs", measures)
    return {str(key): float(value) for key, value in measures.items()}
