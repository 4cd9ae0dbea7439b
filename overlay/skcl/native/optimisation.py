"""The optimiser that a method chooses: its groups, their rates, and its state by the parameters' names."""

import json
from typing import Any

import torch
from torch import Tensor

from skcl.errors import UserError
from skcl.inference.weights import below
from skcl.methods.mistakes import definition, wrong_result
from skcl.methods.plain_values import Packed, pack, unpack
from skcl.native.step import Objective
from skcl.runs.checkpoint import weights_of
from skcl.runs.migration.checkpoint import optimizer_by_name

# What is set anew for each epoch or device.
_NOT_STORED = frozenset({"params", "lr", "weight_decay", "fused", "state", "param_groups", "defaults"})


class Optimisation:
    def __init__(self, objective: Objective) -> None:
        self.objective, self.method, self.settings = objective, objective.method, objective.method.settings
        self.optimizer = self.method.new_optimizer(self._groups())
        if not isinstance(self.optimizer, torch.optim.Optimizer):
            raise wrong_result(self.method.new_optimizer, "a torch.optim.Optimizer", self.optimizer)
        groups = self.optimizer.param_groups
        self.rate_shares = [group["lr"] * group.get("share", 1.0) / self.settings.learning_rate for group in groups]
        self.decays = [group.get("weight_decay") for group in groups]
        self.parameters = self._named_parameters()
        self._at_first = self._own_values()

    def begin_epoch(self, epoch: int, scheduled_rate: float) -> float:
        """The learning rate that the epoch has."""
        rate = float(self.method.learning_rate(epoch, scheduled_rate))
        if len(self.optimizer.param_groups) != len(self.rate_shares):
            raise UserError(f"{definition(self.method.new_optimizer)}: the optimiser must keep its first groups.")
        for group, share, decay in zip(self.optimizer.param_groups, self.rate_shares, self.decays, strict=True):
            group["lr"] = rate * share
            if decay is not None:
                group["weight_decay"] = float(self.method.epoch_weight_decay(epoch, decay))
        return rate

    @property
    def trained_parameters(self) -> int:
        """Those that the latest step moved, or that an earlier one left a state for."""
        moved = (one for one in self.parameters.values() if one.grad is not None or self.optimizer.state.get(one))
        return sum(parameter.numel() for parameter in moved)

    def state(self) -> dict[str, Any]:
        """Its part of a checkpoint."""
        names = dict(enumerate(self.parameters))
        slots = {names.get(place, place): slot for place, slot in self.optimizer.state_dict()["state"].items()}
        if (own := self._own_values()).holds_the_same(self._at_first):
            return {"optimizer": slots}
        return {"optimizer": slots, "optimizer_values": [json.dumps(own.tree), own.tensors]}

    def restore(self, checkpoint: dict[str, Any]) -> None:
        places = {name: place for place, name in enumerate(self.parameters)}
        by_name = optimizer_by_name(checkpoint, list(places), self._renamed(checkpoint))
        slots = {places.get(name, name): slot for name, slot in by_name.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": slots})
        if stored := checkpoint.get("optimizer_values"):
            device = self.method.class_counts.device
            values = unpack(json.loads(stored[0]), stored[1], list(map(_stored_part, self._holders())), {}, device)
            for holder, own in zip(self._holders(), values, strict=True):
                holder.update(own)

    def _renamed(self, checkpoint: dict[str, Any]) -> dict[str, str]:
        """The backbone's tensors, if its library has renamed them since the checkpoint was written."""
        if not (rename := getattr(self.objective.network.encoder, "renamed", None)):
            return {}
        names = rename(below(weights_of(checkpoint)[0], "encoder"))
        return {f"network.encoder.{old}": f"network.encoder.{new}" for old, new in names.items()}

    def _holders(self) -> list[dict[str, Any]]:
        """Some optimisers keep counts and estimates in their groups, or in plain attributes."""
        return [vars(self.optimizer), *self.optimizer.param_groups]

    def _own_values(self) -> Packed:
        return pack(list(map(_stored_part, self._holders())), {}, self.method.class_counts.device)

    def _named_parameters(self) -> dict[str, Tensor]:
        """In the optimiser's order."""
        names = {parameter: name for name, parameter in self.objective.named_parameters()}
        parameters = [parameter for group in self.optimizer.param_groups for parameter in group["params"]]
        if not all(parameter in names for parameter in parameters):
            raise UserError(
                f"{definition(self.method.parameter_groups)}: it returns a tensor that is no parameter of the network "
                "or of the method, and so would not be stored. Make it an nn.Parameter of the method."
            )
        return {names[parameter]: parameter for parameter in parameters}

    def _groups(self) -> list[dict[str, Any]]:
        """The method's. A backbone that the recipe slows gets groups of its own, with a `share` of the rate."""
        settings, network, groups = self.settings, self.objective.network, []
        encoder = network.encoder if settings.backbone_rate != 1 else None
        slowed = set() if encoder is None else set(encoder.parameters())
        for group in self.method.parameter_groups(network):
            if not (isinstance(group, dict) and "params" in group):
                raise wrong_result(self.method.parameter_groups, 'a list of {"params": ...}', group)
            given = [group["params"]] if isinstance(group["params"], Tensor) else group["params"]
            parameters = list(dict.fromkeys(given))
            for is_slowed, share in ((True, settings.backbone_rate), (False, 1.0)):
                if part := [parameter for parameter in parameters if (parameter in slowed) == is_slowed]:
                    groups.append(group | {"params": part, "share": share})
        return groups


def _stored_part(holder: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in holder.items() if key not in _NOT_STORED and not key.startswith("_optimizer")}
