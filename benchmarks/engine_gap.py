"""Do two runs differ by their weights or by their engine's images? python benchmarks/engine_gap.py RUN RUN

Each run's weights, held fixed, get unmixed batches from both engines. Where the engines augment alike, the loss
depends on the run and not on the engine. Top-1 follows, with the batch statistics taken from those batches alone.
"""

import tempfile
from itertools import islice
from pathlib import Path

import torch
import tyro
from augmentation import baseline, native_batches, native_run, upstream_loader

from skcl.losses.labels import one_hot
from skcl.methods.base import Batch
from skcl.model.backbones.resnet32 import RESNET32
from skcl.model.upstream_weights import from_upstream
from skcl.runs.checkpoint import load_checkpoint, weights_of
from skcl.runs.folder import find_one_run
from skcl.runs.migration.data import stored_spec


def official_batches(experiment):
    mean, deviation = (torch.tensor(values).view(3, 1, 1) for values in (RESNET32.mean, RESNET32.deviation))
    for views, _, labels, _ in upstream_loader(experiment):
        images = (255 * (torch.cat(views) * deviation + mean)).round().to(torch.uint8)
        yield Batch(images, labels, one_hot(labels, len(experiment.dataset.class_names), torch.float32), labels)


@torch.no_grad()
def score(folder, batches, experiment):
    """Each batch's loss, and the top-1 afterwards."""
    run, (weights, _) = native_run(experiment), weights_of(load_checkpoint(folder))
    run.network.load_state_dict(from_upstream(weights) if folder.config().engine == "official" else weights)
    losses = []
    for count, batch in enumerate(batches, start=1):
        for module in run.network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                # The plain mean over the batches so far.
                module.momentum = 1 / count
        losses.append(run.learner.objective(batch)[0])
    return torch.stack(losses), 100 * (run.answers()["test"].predictions == experiment.dataset.test.labels).mean()


def main(first: Path, second: Path, /, batches: int = 16):
    runs = [find_one_run(path) for path in (first, second)]
    with tempfile.TemporaryDirectory() as out:
        unmixed = baseline(stored_spec(runs[0].config().data), out, cutmix_probability=0)
        sources = {"official": official_batches(unmixed), "native": native_batches(native_run(unmixed, seed=1))}
        drawn = {engine: list(islice(source, batches)) for engine, source in sources.items()}
    for run in runs:
        for engine, images in drawn.items():
            losses, top1 = score(run, images, unmixed)
            print(
                f"{run.config().engine} run after epoch {len(run.metrics())}, {engine} batches: "
                f"loss {losses.mean():.2f} ± {losses.std() / len(losses) ** 0.5:.2f} (SE), top-1 {top1:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    tyro.cli(main)
