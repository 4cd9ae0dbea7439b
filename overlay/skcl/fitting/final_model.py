"""The winner of the cross-validation, trained on every image and calibrated."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from skcl.comparison.evaluation import EvaluationResult
from skcl.data.dataset import Dataset
from skcl.fitting.candidates import candidates_for, logits_of
from skcl.fitting.cross_validation import Contender, cross_validate
from skcl.fitting.features import Encoded, data_warnings
from skcl.fitting.result import FitResult, Tried, estimate_of
from skcl.inference.model import Model
from skcl.inference.networks import new_method, new_network, new_task
from skcl.inference.scorers import Scorer
from skcl.inference.weights import Weights
from skcl.methods.base import Method
from skcl.methods.calibrated import CALIBRATED, Calibrated
from skcl.methods.lookup import built_in
from skcl.model.backbones.families import Backbone
from skcl.output.text import counted
from skcl.plan.listener import Listener
from skcl.plan.run_folders import versions_for
from skcl.runs.config import PosthocRecord
from skcl.scoring.calibration import ERROR_RATE, Likeliest, unsure_threshold
from skcl.scoring.scores import Scores
from skcl.scoring.suspects import label_suspects


class FittedModel(Model):
    """What `skcl.load` gives for the model's folder, and the `result` of its fit."""

    result: FitResult


def fit_model(encoded: Sequence[Encoded], listener: Listener) -> FittedModel:
    """`encoded` has the same images for each backbone."""
    origins = {candidate: one for one in encoded for candidate in candidates_for(one.experiment, one.features["train"])}
    listener.note(f"Cross-validating {counted(len(origins), 'candidate')}.")
    found = cross_validate(list(origins))
    winner, origin = found.winner, origins[found.winner.candidate]
    dataset, backbone, method = origin.experiment.dataset, origin.experiment.backbone, winner.candidate.trained()
    assert backbone
    scores = _scores(found.logits, dataset, "train", found.rows)
    held_out = Likeliest.of(winner.logits, scores.labels)
    model = _assembled(winner, backbone, method, held_out, dataset.train.identities)
    model.result = FitResult(
        images=len(dataset.train),
        estimate=estimate_of(found, scores),
        unscored=[dataset.class_names[label] for label in np.setdiff1d(dataset.train.labels, scores.labels)],
        suspects=label_suspects(scores, [contender.logits for contender in found.contenders]).tolist(),
        tried=[Tried.of(contender, scores.labels) for contender in found.contenders],
        chosen=Tried.of(winner, scores.labels),
        unsure=unsure_threshold(held_out, np.ones(scores.classes), ERROR_RATE),
        apart={
            role: EvaluationResult.of(_scores(logits_of(method, features) / winner.temperature, dataset, role))
            for role, features in origin.features.items()
            if role != "train"
        },
        warnings=data_warnings(dataset),
    )
    return model


def _scores(logits: np.ndarray, dataset: Dataset, role: str, rows: np.ndarray | slice = slice(None)) -> Scores:
    split = dataset.splits[role]
    return Scores(
        logits,
        split.labels[rows],
        class_names=dataset.class_names,
        class_counts=dataset.class_counts,
        names=split.names[rows],
        groups=None if split.groups is None else split.groups[rows],
    )


def _assembled(
    winner: Contender, backbone: Backbone, method: Method, held_out: Likeliest, identities: np.ndarray
) -> FittedModel:
    """The network's adapter stays as it starts, which leaves the backbone's features as they are."""
    images, likeliest = held_out.logits.shape
    options = Calibrated.Options(divisor=winner.temperature, images=images, likeliest=likeliest)
    config = winner.candidate.config
    config = replace(
        config, posthoc=PosthocRecord(CALIBRATED, options.model_dump()), keeps="last", environment=versions_for(config)
    )
    calibrated = new_method(built_in(CALIBRATED), new_task(config, None, options))
    state = held_out._asdict() | {"identities": np.sort(identities.view(np.int64))}
    calibrated.load_state_dict({name: torch.tensor(part) for name, part in state.items()})
    network = new_network(config, backbone.encoder, whole=True)
    return FittedModel(config, network, Scorer(method, calibrated), Weights(1, 1, {}, {})).eval()
