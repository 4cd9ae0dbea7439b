"""Do two runs differ by their weights or by their engine's images? python benchmarks/engine_gap.py RUN RUN

Each run's weights, held fixed, get unmixed batches from both engines. Where the engines augment alike, the loss
depends on the run and not on the engine. Top-1 follows, with the batch statistics taken from those batches alone.
"""

import tempfile
from itertools import islice
from pathlib import Path

import torch
import tyro
from augmentation import upstream_loader

from skcl.model.network import DEVIATION, MEAN
from skcl.native.batches import Batch, Batches
from skcl.native.objective import Objective
from skcl.runs.folder import find_one_run
from skcl.training.experiment import Request, prepare
from skcl.training.networks import load_network


def official_batches(experiment):
    mean, deviation = (torch.tensor(values).view(3, 1, 1) for values in (MEAN, DEVIATION))
    for views, _, labels, _ in upstream_loader(experiment):
        images = (255 * (torch.cat(views) * deviation + mean)).round().to(torch.uint8)
        yield Batch(images, labels, labels, torch.tensor(0.0), torch.tensor(0.0))


@torch.no_grad()
def score(run, batches, dataset, settings):
    """Each batch's loss, and the top-1 afterwards."""
    network = load_network(run)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.reset_running_stats()
            module.momentum = None
    objective = Objective(network, None, dataset.class_counts, settings).train()
    losses = torch.stack([objective(batch).loss for batch in batches])
    predicted = network.predict(torch.from_numpy(dataset.test.images)).argmax(dim=1).numpy()
    return losses, 100 * (predicted == dataset.test.labels).mean()


def main(first: Path, second: Path, /, batches: int = 16):
    runs = [find_one_run(path) for path in (first, second)]
    with tempfile.TemporaryDirectory() as out:
        data = runs[0].config().data.source
        experiment = prepare(Request("official", "concutmix", 200, data=data, changes={"workers": 0}, out=Path(out)))
        dataset, unmixed = experiment.dataset, experiment.settings.changed({"cutmix_probability": 0})
        sources = {
            "official": official_batches(experiment),
            "native": Batches(dataset.train, unmixed, 1, 200, torch.device("cpu")).epoch(0),
        }
        drawn = {engine: list(islice(source, batches)) for engine, source in sources.items()}
    for run in runs:
        for engine, images in drawn.items():
            losses, top1 = score(run, images, dataset, unmixed)
            print(
                f"{run.config().engine} run after epoch {len(run.metrics())}, {engine} batches: "
                f"loss {losses.mean():.2f} ± {losses.std() / len(losses) ** 0.5:.2f} (SE), top-1 {top1:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    tyro.cli(main)
