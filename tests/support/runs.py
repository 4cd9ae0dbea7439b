"""Run folders with made-up figures."""

import json
from pathlib import Path

import numpy as np
import torch

from skcl.runs.config import save_config
from skcl.runs.folder import SCORES, RunFolder, find_runs
from tests.support.configs import run_config
from tests.support.processes import without_times


def write_run(root, variant="bcl", seed=0, top1=50.0, done=None, scores=(), predictions=None, logged=(), **config):
    """`top1` and each of `scores` is one figure for every epoch, or a list by epoch. `predictions` is a pair of
    arrays, labels and predictions; the default gets every other image right. `logged` gives more keys for the
    rows of some epochs.
    """
    config = run_config(variant, seed, **config)
    backbone = f"-{config.backbone.name}-{config.backbone.input_size}" if config.backbone else ""
    group = root / config.data.name / f"{config.engine}-{config.recipe}{backbone}"
    folder = RunFolder(group / f"{config.name}@{config.epochs}" / f"seed{seed}")
    folder.path.mkdir(parents=True)
    save_config(config, folder.config_file)
    done = config.rows if done is None else done
    columns = {key: np.broadcast_to(dict(scores).get(key, top1), done).tolist() for key in SCORES}
    rows = [
        {"epoch": epoch + 1, "loss": 1.0, **{key: values[epoch] for key, values in columns.items()}, "seconds": 1.0}
        for epoch in range(done)
    ]
    rows = [row | dict(logged).get(row["epoch"], {}) for row in rows]
    folder.metrics_file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    if predictions is None:
        classes = len(config.data.class_names)
        labels = np.repeat(np.arange(classes), 10)
        predictions = labels, (labels + np.arange(len(labels)) % 2) % classes
    labels, predicted = (np.asarray(array, np.int32) for array in predictions)
    in_half_b = np.arange(len(labels)) % 2 == 1
    np.savez(folder.scores_file("test"), epoch=done, labels=labels, predictions=predicted, in_half_b=in_half_b)
    return folder


def write_seeds(root, variant, figures, **options):
    """One run for each of `figures`, from seed 0."""
    return [write_run(root, variant, seed, top1, **options) for seed, top1 in enumerate(figures)]


def write_lucky_pair(root, gained=6, lost=3, **options):
    """On every seed skcl gains the same images of ant and loses the same of fox, and on two of them one of bee.

    Each of `options` is a function of the seed.
    """
    labels, folders = np.repeat(np.arange(6), 100), []
    for seed in range(8):
        wrong = {"skcl": range(500, 500 + lost), "bcl": [*range(gained), *range(100, 100 + (seed < 2))]}
        for variant, images in wrong.items():
            predictions = labels, np.where(np.isin(np.arange(600), images), (labels + 1) % 6, labels)
            own = {key: value(seed) for key, value in options.items()}
            folders.append(write_run(root, variant, seed, 100 - len(images) / 6, predictions=predictions, **own))
    return folders


def assert_same_runs(first, second):
    """The same run folders, with the same metrics and the same weights to the last bit."""
    ours, theirs = ({run.path.relative_to(out): run for run in find_runs(Path(out))} for out in (first, second))
    assert ours and ours.keys() == theirs.keys()
    for key, run in ours.items():
        assert len(run.metrics()) == run.config().epochs, key
        assert without_times(run.metrics()) == without_times(theirs[key].metrics()), key
        assert run.scores().predictions.tolist() == theirs[key].scores().predictions.tolist(), key
        weights = (torch.load(one.checkpoint_file)["state_dict"] for one in (run, theirs[key]))
        torch.testing.assert_close(*weights, rtol=0, atol=0)
