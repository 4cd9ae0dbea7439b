"""Scoring images again with a finished run's weights: to have its logits, or through a post-hoc method."""

import time
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from skcl.data.dataset import Dataset
from skcl.errors import UserError
from skcl.inference.networks import new_method, new_task, seeded
from skcl.inference.scorers import Scorer, stored_scorer
from skcl.inference.weights import stored_weights
from skcl.methods.base import Method
from skcl.methods.lookup import MethodCode
from skcl.methods.mistakes import running_user_code
from skcl.methods.state import StateKeeper, where_set
from skcl.model.backbones.families import Backbone
from skcl.native.evaluation import Evaluation
from skcl.native.feature_cache import FeatureCache, split_inputs
from skcl.native.inputs import Inputs
from skcl.native.training import fit_to_features
from skcl.options import Options
from skcl.plan.listener import Listener
from skcl.plan.preparation import default_workers
from skcl.runs.folder import Metrics, RunFolder, Split
from skcl.runs.spending import spent
from skcl.runs.stored_scores import scores_of
from skcl.runs.writer import RunWriter
from skcl.scoring.answers import Answers
from skcl.scoring.scores import Scores


class Rescored(NamedTuple):
    """The arguments of `RunWriter.commit_epoch`."""

    row: Metrics
    answers: dict[Split, Answers]
    state: dict[str, Any]


class StoredRun:
    """A run's kept weights, ready to score the images of `dataset`. A frozen one reads its features from the cache.

    `backbone` is the frozen one, if the run has one. `named` is the user's method, if that gives the scores.
    """

    def __init__(
        self,
        folder: RunFolder,
        dataset: Dataset,
        backbone: Backbone | None,
        device: torch.device,
        named: str | type[Method] | None,
        listener: Listener,
    ) -> None:
        self.folder, self.config, self.dataset, self.device = folder, folder.config(), dataset, device
        config, settings = self.config, self.config.settings
        self.weights = stored_weights(folder, config)
        state = {
            key: value for key, value in self.weights.network.items() if not (backbone and key.startswith("encoder."))
        }
        network, scorer = stored_scorer(folder, config, replace(self.weights, network=state), named)
        side = settings.input_size or dataset.image_size
        self.evaluation = Evaluation(network.to(device), scorer.to(device), side, device)
        self.workers = workers = default_workers()
        self.cache = FeatureCache(backbone, settings, dataset, device, False, workers, listener) if backbone else None

    def scores(self, split: Split) -> Scores:
        """With their logits, however many those are."""
        with seeded(self.config.seed, self.device):
            return scores_of(self.dataset, split, self.evaluation.answers(self._inputs(split), keep_logits=True))

    def rescored(self, code: MethodCode, options: Options) -> Rescored:
        """Apply a post-hoc method."""
        began, own = time.monotonic(), self.evaluation.scorer
        method = new_method(code, new_task(self.config, None, options)).to(self.device).eval()
        keeper = StateKeeper(self.evaluation.network, method, {}, watched=bool(code.fingerprint))
        scorer = Scorer(own.method, method, (*own.sources, *code.sources))
        splits: list[Split] = ["test"] if self.dataset.validation is None else ["test", "validation"]
        with seeded(self.config.seed, self.device), running_user_code(code.sources), torch.no_grad():
            method.start_from(self.evaluation.network)
            measures = fit_to_features(method, self.evaluation, self._inputs("train")) if method.stepless else {}
            answers = {split: replace(self.evaluation, scorer=scorer).answers(self._inputs(split)) for split in splits}
        if lost := keeper.unstorable(self.device):
            raise UserError(f"{where_set(method, lost[0])}: this cannot be stored. Keep tensors and plain values.")
        history = self.folder.metrics()
        # It has spent what its run did.
        row: dict[str, Any] = {"loss": history[-1]["loss"], "seconds": time.monotonic() - began, **measures}
        row |= {"rescored_epoch": self.weights.epoch}
        row |= vars(total) if (total := spent(history)) else {}
        row |= {key: history[-1][key] for key in ("device", "threads", "mode", "processes") if key in history[-1]}
        state = {"state_dict": self.weights.network, "method": self.weights.method}
        return Rescored(row, answers, state | {"posthoc": keeper.states(self.device)[1]})

    def write(self, rescored: Rescored, target: RunFolder) -> None:
        """Store it as the one epoch of `target`, whose config is in place."""
        with closing(RunWriter(target, self.dataset)) as writer:
            if not writer.history:
                writer.commit_epoch(*rescored)

    def _inputs(self, role: str) -> Inputs:
        return split_inputs(self.dataset, role, self.config.settings, self.device, self.workers, self.cache)
