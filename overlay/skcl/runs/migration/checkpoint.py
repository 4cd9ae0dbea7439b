"""`checkpoint.pt` of formats 1 and 2."""

import json
from collections.abc import Mapping, Sequence
from typing import Any


def upgraded_checkpoint(state: dict[str, Any]) -> dict[str, Any]:
    """It held the latest epoch's test predictions, and no other scores."""
    state = state | {"scores": {"test": {"predictions": state["predictions"]}}}
    return (
        state | {"method": _without_the_network(state["method"], state["state_dict"])} if "method" in state else state
    )


def _without_the_network(method: Mapping[str, Any], network: Mapping[str, Any]) -> dict[str, Any]:
    """A method that held on to the network stored its tensors a second time, under names that nothing could load."""
    places = {tensor.data_ptr() for tensor in network.values() if tensor.numel()}
    return {key: tensor for key, tensor in method.items() if tensor.data_ptr() not in places}


def optimizer_by_name(
    checkpoint: Mapping[str, Any], names: Sequence[str], renamed: Mapping[str, str]
) -> dict[str, Any]:
    """The native engine's optimiser was stored by position. `names` are its parameters, group after group.

    `renamed` has today's name of each of the backbone's stored tensors, in their order, if its library changed them.
    """
    stored = checkpoint["optimizer"]
    if checkpoint["format"] >= 3:
        return {renamed.get(name, name): slot for name, slot in stored.items()}
    moved = set(renamed.values()) & set(names)
    as_stored = (name for name in renamed.values() if name in moved)
    names = [next(as_stored) if name in moved else name for name in names]
    return {names[place]: slot for place, slot in stored["state"].items()}


def foreign_history(state: Mapping[str, Any], metrics: Sequence[Mapping[str, Any]]) -> list[str]:
    """Format 1 does not say whose it is, but its history must be the one in the folder. This names what is not."""
    for row, line in zip(metrics, state["history"].splitlines(), strict=False):
        if row["loss"] != json.loads(line)["loss"]:
            return [f"the loss of epoch {row['epoch']}"]
    return []
