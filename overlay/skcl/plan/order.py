"""A checked run as plain data, for another process to train or for a finished run to be opened again."""

from dataclasses import dataclass, replace
from pathlib import Path

from skcl.data.dataset import Dataset
from skcl.data.loading import load_dataset
from skcl.errors import UserError
from skcl.graph.language import Graph
from skcl.graph.storage import find_graph, shipped_graph
from skcl.inference.backbones import recorded_backbone
from skcl.methods.lookup import MethodCode, built_in, users_method
from skcl.plan.experiment import Experiment, drawn_for
from skcl.plan.preparation import Load
from skcl.runs.config import RunConfig
from skcl.runs.migration.data import stored_spec


@dataclass(frozen=True)
class Order:
    """One run of an `Experiment`, without the images, weights and code that its config names."""

    config: RunConfig
    out: Path
    workers: int
    baseline: "Order | None" = None

    @classmethod
    def of(cls, experiment: Experiment, seed: int) -> "Order":
        baseline = cls.of(experiment.baseline, seed) if experiment.baseline else None
        return cls(experiment.config(seed), experiment.out, experiment.workers, baseline)

    def experiment(self, load: Load = load_dataset) -> Experiment:
        """Load what the config names. Nothing is checked again, except that it has not changed."""
        config = self.config
        dataset = _shared_dataset(config, load)
        method = _recorded_method(config)
        return Experiment(
            engine=config.engine,
            recipe=config.recipe,
            variant=config.variant,
            name=config.name,
            epochs=config.epochs,
            method=method,
            settings=config.settings,
            options=method.kind.Options.among(config.options),
            changes=tuple(config.changes),
            dataset=dataset,
            backbone=recorded_backbone(config),
            graph=_recorded_graph(config),
            graph_source=config.graph.source if config.graph else "shipped",
            code=config.code,
            out=self.out,
            workers=self.workers,
            trials=config.trials,
            tuned=tuple(config.tuned),
            edition=config.edition,
            baseline=self.baseline.experiment(load) if self.baseline else None,
        )


def recorded_dataset(config: RunConfig) -> Dataset:
    """The images that the run was given."""
    return drawn_for(config.seed, _shared_dataset(config, load_dataset), config.settings)


def _shared_dataset(config: RunConfig, load: Load) -> Dataset:
    """As all seeds load it, before each may draw its own cut."""
    data = config.data
    dataset = load(replace(stored_spec(data), subset_seed=config.settings.subset_seed))
    own = drawn_for(config.seed, dataset, config.settings)
    if (own.fingerprint, own.validation_fingerprint) != (data.fingerprint, data.validation_fingerprint):
        raise UserError(f"The images in {data.source} have changed since {config.name} was given them. Put them back.")
    return dataset


def _recorded_method(config: RunConfig) -> MethodCode:
    if config.is_users_method:
        return users_method(config.method, config.code["method_source"])
    return built_in(config.method)


def _recorded_graph(config: RunConfig) -> Graph | None:
    if not (record := config.graph):
        return None
    found = shipped_graph(str(config.data.family)) if record.source == "shipped" else find_graph(record.source)
    if (graph := found.aligned(config.data.class_names)).fingerprint != record.fingerprint:
        raise UserError(f"The graph {record.source} has changed since {config.name} was given it. Put it back.")
    return graph
