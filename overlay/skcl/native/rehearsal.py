"""Trying out what a user's method loses when its run is loaded or resumed.

It is needed only where the method has attached something that no checkpoint holds, such as a hook or a new module.
That may do no harm, as when it is made anew in each epoch.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from skcl.errors import UserError
from skcl.inference.networks import new_method, seeded, trained_network
from skcl.inference.scorers import Scorer
from skcl.methods.state import ATTRIBUTES, HOOKS, where_set
from skcl.native.evaluation import Evaluation
from skcl.native.training import Training
from skcl.plan.experiment import Experiment
from skcl.runs.checkpoint import weights_of
from skcl.runs.migration.hooks import attaches_hooks_late

_STEPS = 2


def rehearsed(
    run: Training, resumed: Callable[[dict[str, Any]], Training], experiment: Experiment, seed: int, next_epoch: int
) -> Training:
    """Refuse the `run` unless its checkpoint gives it again. It may train on in the trial, so use the one returned."""
    state, attached = copy.deepcopy(run.state()), run.keeper.unstorable(run.device)
    scores, refusal = _first_scores(run, run.evaluation), _refusal(run, attached, "give other scores once it is loaded")
    try:
        is_alike = _alike(scores, _first_scores(run, _loaded(run, state, experiment, seed)), run.device)
    except UserError as error:
        raise refusal from error
    if not is_alike:
        raise refusal
    if next_epoch == experiment.last_epoch():
        return run

    unbroken, attached = _after_steps(run, next_epoch), run.keeper.unstorable(run.device)
    refusal = _refusal(run, attached, "not resume to the same numbers")
    try:
        again = _after_steps(twin := resumed(copy.deepcopy(state)), next_epoch)
    except UserError as error:
        raise refusal from error
    if missing := [path for path in attached if path not in twin.keeper.unstorable(run.device)]:
        raise _refusal(run, missing, "not resume to the same numbers")
    if unbroken.keys() != again.keys() or not all(_alike(unbroken[key], again[key], run.device) for key in unbroken):
        raise refusal
    return resumed(state)


def _loaded(run: Training, state: dict[str, Any], experiment: Experiment, seed: int) -> Evaluation:
    """As `skcl.load` makes it."""
    config, backbone = experiment.config(seed), experiment.backbone
    is_needed = config.own_scores or attaches_hooks_late(experiment.method.kind, config.edition)
    method = new_method(experiment.method, run.method.task) if is_needed else None
    pretrained = backbone.encoder if backbone else None
    network = trained_network(experiment.folder(seed), config, weights_of(state), method, run.sources, pretrained)
    scorer = Scorer(method, sources=run.sources)
    return replace(run.evaluation, network=network.to(run.device), scorer=scorer.to(run.device))


@torch.no_grad()
def _first_scores(run: Training, evaluation: Evaluation) -> Tensor:
    with seeded(run.method.task.seed, run.device):
        return evaluation.scorer.eval()(next(evaluation.outputs(run.inputs["train"])))


def _after_steps(run: Training, epoch: int) -> dict[str, Tensor]:
    """The loss and the weights, after the first steps of the `epoch`."""
    loss = run.train_epoch(epoch, most_steps=_STEPS)["loss"]
    network, method = weights_of(run.state())
    weights = {key: tensor for key, tensor in (method | network).items() if not key.startswith(ATTRIBUTES)}
    return weights | {"": torch.tensor(loss, dtype=torch.float64)}


def _alike(one: Tensor, other: Tensor, device: torch.device) -> bool:
    # Some of a GPU's kernels add in another order each time.
    slack = 0.0 if device.type == "cpu" else 1e-3
    return one.shape == other.shape and torch.allclose(one, other, slack, slack / 10, equal_nan=True)


def _refusal(run: Training, attached: Sequence[str], effect: str) -> UserError:
    # What acts on the network is the likelier cause, and it is listed first.
    name = attached[0].rpartition(".")[2] if attached else HOOKS
    what = "this hook" if name == HOOKS else f"what `{name}` is given here"
    return UserError(
        f"{where_set(run.method, name)}: {what} cannot be stored, and the run would {effect}. Make modules and "
        "attach hooks in `build_network(self, network)`, and keep other state in tensors or plain values."
    )
