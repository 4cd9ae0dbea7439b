"""`skcl.check_method`: a method is trained, interrupted and exported on toy data."""

import contextlib
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch._dynamo.exc import TorchDynamoException

from skcl import engines
from skcl.api.messages import naming_arguments
from skcl.api.rescore import rescore
from skcl.api.runs import Run
from skcl.api.train import Location, data_spec
from skcl.comparison.budget import method_cost
from skcl.data.arrays import Data
from skcl.errors import UserError, listing
from skcl.graph.descriptions import Descriptions, Node
from skcl.graph.language import Graph
from skcl.graph.storage import save_graph
from skcl.inference.export import export_run
from skcl.methods.base import Method, overrides
from skcl.methods.lookup import is_users, users_method
from skcl.methods.variants import POSTHOC_METHODS
from skcl.model.backbones import toy
from skcl.native.batches import epoch_batches
from skcl.native.learner import compilation_fault
from skcl.native.modes import Mode
from skcl.native.process_group import ProcessGroup
from skcl.native.runtime import tuned_for
from skcl.native.training import Training
from skcl.output.printed import Printed
from skcl.output.table import Table
from skcl.plan.experiment import Experiment
from skcl.plan.listener import Listener
from skcl.plan.request import Request
from skcl.plan.selection import select
from skcl.recipes import RECIPES
from skcl.runs.checkpoint import load_checkpoint, weights_of
from skcl.runs.folder import Metrics, RunFolder

_CPU = torch.device("cpu")
_CLASSES = {"ant": 7, "bee": 5, "wasp": 3, "dog": 3, "elk": 2, "fox": 2}
_SUPERCLASSES = ("insect", "mammal")
# Of a method's extra epochs, enough to show their start.
_EXTRA_EPOCHS = 2


@dataclass(frozen=True, repr=False)
class Checked(Printed):
    """What a method was found to do, a sentence each."""

    name: str
    findings: tuple[str, ...]

    def blocks(self) -> list[str | Table]:
        return [f"{self.name} passes.", *self.findings]

    def to_dict(self) -> dict[str, Any]:
        return {"format": 1, "method": self.name, "findings": list(self.findings)}


@naming_arguments
def check_method(
    method: str | type[Method],
    *,
    recipe: str | None = None,
    backbone: Location | None = None,
    epochs: int = 3,
    set: Mapping[str, Any] | None = None,
    **options: Any,
) -> Checked:
    """Train a method on toy data, on the CPU, and raise `skcl.UserError` for the first fault.

    A run that is interrupted within and after every epoch must end in the same bits as an unbroken one, and its export
    must give its scores. A post-hoc method is applied to a run of `ce`, and exported.

    Args:
        method: A class that derives from `skcl.Method`, FILE.py:CLASS, or a variant's name.
        backbone: A pretrained model. Where the recipe needs one, the default is a tiny ViT of timm with a text tower.
        epochs: Raise it for a method that does something new in a later epoch.
        set: Changes to settings and to the method's options, which may also be given by name.
    """
    changes, is_posthoc = {**(set or {}), **options}, _is_posthoc(method)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        save_graph(_toy_graph(), root / "graph.json")
        request = Request(
            engine="native",
            variant="ce" if is_posthoc else method,
            epochs=epochs,
            recipe=recipe,
            data=data_spec(_toy_data(), {}),
            backbone=None if backbone is None else str(backbone),
            graph=str(root / "graph.json"),
            changes={"batch_size": 8, "precision": "fp32", "compile": "false"} | ({} if is_posthoc else changes),
            name="checked",
            out=root / "unbroken",
        )
        if backbone is None and RECIPES[recipe := select(request).recipe].backbone:
            request = replace(request, recipe=recipe, backbone=toy.NAME)
        experiment, own = engines.ready(request), method if is_users(method) else None
        last = experiment.last_epoch(epochs + _EXTRA_EPOCHS)
        run, findings = engines.train(experiment, 0, _CPU, last), []
        if is_posthoc:
            trained = Run(run.path, dataset=experiment.dataset)
            run = rescore(trained, method, device=_CPU, set=changes, progress=False)[0].folder
        else:
            findings += [f"It {method_cost(run.config(), with_parameters=not run.config().stepless)}."]
            findings += _check_resuming(experiment, run, last, root)
            # A model that reads a global variable now finds another run's.
            engines.train(experiment, 1, _CPU, 1)
        export_run(run, root / "export", own, experiment.dataset_for(0), findings.append)
        findings += [] if is_posthoc else _compilation(experiment)
    return Checked(method if isinstance(method, str) else method.__name__, tuple(findings))


class _Interrupted(BaseException):
    pass


class _Interrupter(Listener):
    """It interrupts after the first step of each epoch, and after the epoch."""

    def step(self, steps_done: int, loss: float | None) -> None:
        if steps_done == 1 and not self.has_interrupted:
            self.has_interrupted = True
            raise _Interrupted

    def epoch(self, metrics: Metrics) -> None:
        self.has_interrupted = False
        raise _Interrupted

    has_interrupted = False


def _check_resuming(experiment: Experiment, unbroken: RunFolder, last: int, root: Path) -> list[str]:
    broken, listener = replace(experiment, out=root / "broken", checkpoint_seconds=0), _Interrupter()
    while len(broken.folder(0).metrics()) < last:
        with contextlib.suppress(_Interrupted):
            engines.train(broken, 0, _CPU, last, listener)
    if not (differing := _differences(unbroken, broken.folder(0))):
        return ["It gives the same bits again, however it is interrupted."]
    again = engines.train(replace(experiment, out=root / "again"), 0, _CPU, last)
    fault = "Two runs with one seed differ" if _differences(unbroken, again) else "A run that is resumed goes astray"
    raise UserError(
        f"{experiment.method.reference}: {fault}, in {listing(differing, 3)}. Look for state outside the method's "
        "attributes, such as a global variable or an iterator, and for a generator that has no seed."
    )


def _differences(one: RunFolder, other: RunFolder) -> list[str]:
    rows = zip(one.metrics(), other.metrics(), strict=True)
    found = [f"the loss of epoch {row['epoch']}" for row, its in rows if row["loss"] != its["loss"]][:1]
    for mine, theirs in zip(weights_of(load_checkpoint(one)), weights_of(load_checkpoint(other)), strict=True):
        # An attribute may hold what no run repeats, such as a time.
        names = (name for name in mine if not name.startswith("_"))
        found += [name for name in names if name not in theirs or not _same(mine[name], theirs[name])]
    return found + ([] if np.array_equal(one.scores().logits, other.scores().logits) else ["the scores"])  # type: ignore[arg-type]


def _same(one: torch.Tensor, other: torch.Tensor) -> bool:
    return one.shape == other.shape and torch.allclose(one, other, rtol=0, atol=0, equal_nan=True)


@tuned_for(_CPU)
def _compilation(experiment: Experiment) -> list[str]:
    if experiment.method.kind.stepless:
        return []
    group, confusions = ProcessGroup(), np.ones((len(_CLASSES),) * 2) if experiment.baseline else None
    run = Training(experiment, 0, _CPU, Mode(bf16=False, compiled=False), group, Listener(), confusions=confusions)
    method, network = run.method, run.network
    run.learner.begin_epoch(0, experiment.settings.learning_rate)
    batch = method.mix(next(epoch_batches(method, run.inputs["train"], 0, _CPU, group)))
    outputs = network(network.encode(batch.inputs), len(method.views))
    try:
        torch.compile(type(method).loss, fullgraph=True, dynamic=False, backend="eager")(method, outputs, batch)
    except TorchDynamoException as error:
        return [f"Its loss cannot be compiled ({compilation_fault(error)}), so on a GPU it will be slower."]
    return ["Its loss compiles to one graph."]


def _is_posthoc(method: str | type[Method]) -> bool:
    if not is_users(method):
        return str(method).lower() in POSTHOC_METHODS
    kind = users_method(method).kind
    return overrides(kind, "scores") and not overrides(kind, "fit" if kind.stepless else "loss")


def _toy_data() -> Data:
    """Noise around a colour for each class."""
    generator = np.random.default_rng(0)
    colours = generator.integers(60, 196, (len(_CLASSES), 1, 1, 3))

    def split(counts: int | list[int]) -> tuple[np.ndarray, np.ndarray]:
        labels = np.arange(len(_CLASSES)).repeat(counts)
        noise = generator.integers(-60, 60, (len(labels), toy.SIDE, toy.SIDE, 3))
        return (colours[labels] + noise).astype(np.uint8), labels

    return Data(split(list(_CLASSES.values())), split(2), validation=split(2), class_names=list(_CLASSES))


def _toy_graph() -> Graph:
    classes = tuple(Node(name, f"a small {name}", _SUPERCLASSES[place // 3]) for place, name in enumerate(_CLASSES))
    descriptions = Descriptions(classes, tuple(Node(name, f"any {name}") for name in _SUPERCLASSES))
    return Graph(descriptions, tuple(np.random.default_rng(0).random((len(descriptions.nodes), 4)).tolist()), "toy")
