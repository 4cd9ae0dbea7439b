"""Holding a model that is about to be exported to the scores that its run stored."""

import numpy as np
import torch

from skcl.data.cifar import needs_download
from skcl.data.dataset import Dataset
from skcl.data.loading import BUILT_IN, load_dataset
from skcl.errors import UserError
from skcl.inference.model import Model
from skcl.runs.config import RunConfig
from skcl.runs.folder import RunFolder
from skcl.runs.migration.data import stored_spec
from skcl.scoring.answers import Answers

# Any lost weight moves the probabilities of every image, but the predictions of only a few.
_IMAGES, _IMAGES_FOR_PREDICTIONS, _AT_ONCE = 32, 256, 16
# Of the range of the logits. The run may have been scored on a GPU, which rounds to about a thousandth.
_ROUNDING = 0.005


def check_against_run(
    model: Model, run: RunFolder, config: RunConfig, dataset: Dataset | None, may_lack_state: bool
) -> tuple[int, str]:
    """The number of test images on which the `model` gave the run's scores, and a sentence that says so.

    Other scores are refused. Only a run of an earlier release passes with them, unless it `may_lack_state`, since its
    weights are all that there is of it.
    """
    try:
        stored, images = run.scores("test"), (dataset or dataset_at_hand(config)).test
        if run.scored_epoch("test") != model.epoch:
            raise UserError("Its scores are of another epoch than its weights.")
    except UserError as error:
        return 0, f"The export is not checked against the run's scores. {error}"
    most = _IMAGES_FOR_PREDICTIONS if stored.answers.confidence is None else _IMAGES
    rows = np.linspace(0, len(images) - 1, min(most, len(images))).astype(np.int64)

    @torch.no_grad()
    def scored(rows: np.ndarray) -> np.ndarray:
        parts = (torch.from_numpy(images.fetch(rows[at : at + _AT_ONCE])) for at in range(0, len(rows), _AT_ONCE))
        return torch.cat([model(part.permute(0, 3, 1, 2)) for part in parts]).float().numpy()

    logits = scored(rows)
    slack = _ROUNDING * np.ptp(logits[np.isfinite(logits)]) + 1e-5 if np.isfinite(logits).any() else 0.0
    if not (differing := int(_differs(logits, stored.answers, stored.labels, rows, slack).sum())):
        return len(rows), f"The export gives the run's stored scores on {len(rows)} of its test images."
    if not np.allclose(scored(rows[:2]), logits[:2], rtol=0, atol=slack, equal_nan=True):
        return 0, "The export cannot be checked, since its scores are random or depend on the other images in a batch."
    fault = f"{run.path} stored other scores than its weights now give, for {differing} of {len(rows)} test images"
    if stored.answers.confidence is None and not may_lack_state:
        return 0, f"{fault}. The export has those weights."
    cause = (
        "Its method has state that was not stored, such as a hook or a global variable. skcl.check_method finds it."
        if config.is_users_method
        else f"It was made with: {', '.join(f'{name} {version}' for name, version in config.environment.items())}."
    )
    raise UserError(f"{fault}, so nothing was exported. {cause}")


def dataset_at_hand(config: RunConfig) -> Dataset:
    data = config.data
    if data.source in BUILT_IN and needs_download(BUILT_IN[data.source]):
        raise UserError(f"The images of {data.source} are not on this machine.")
    try:
        dataset = load_dataset(stored_spec(data))
    except UserError as error:
        raise UserError(f"Its images cannot be read from {data.source}.") from error
    if dataset.fingerprint != data.fingerprint:
        raise UserError(f"The images in {data.source} have changed since it was trained.")
    return dataset


def _differs(logits: np.ndarray, stored: Answers, labels: np.ndarray, rows: np.ndarray, slack: float) -> np.ndarray:
    """bool [N], by whatever was stored. A prediction may change between two classes that are all but tied."""
    of_prediction = np.take_along_axis(logits, stored.predictions[rows, None].astype(np.int64), axis=1)[:, 0]
    is_alike = of_prediction >= logits.max(axis=1) - 2 * slack
    if stored.logits is not None:
        is_alike &= np.isclose(logits, stored.logits[rows], rtol=0, atol=slack).all(axis=1)
    elif stored.log_likelihood is not None:
        found = np.asarray(Answers.from_logits(logits, labels[rows]).log_likelihood)
        is_alike &= np.isclose(found, stored.log_likelihood[rows], rtol=0, atol=2 * slack)
    return ~is_alike
