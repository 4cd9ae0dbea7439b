"""The value of a plain attribute, as JSON and tensors, so that reading it back runs no code."""

import random
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skcl.methods.live_code import is_users_code

_ROWS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "deque": deque}
# How the state of each kind of generator is read and written.
_GENERATORS: dict[type, tuple[Any, Any]] = {
    np.random.Generator: (lambda it: it.bit_generator.state, lambda it, to: setattr(it.bit_generator, "state", to)),
    np.random.RandomState: (np.random.RandomState.get_state, np.random.RandomState.set_state),
    random.Random: (random.Random.getstate, random.Random.setstate),
    torch.Generator: (torch.Generator.get_state, lambda it, to: it.set_state(to.cpu())),
}


@dataclass
class Packed:
    """`tree` is JSON, and refers to `tensors` by their places.

    `objects` cannot be made from it. Their state, if they show any, can only be put into ones that exist.
    """

    tree: Any = None
    tensors: list[Tensor] = field(default_factory=list)
    objects: list[object] = field(default_factory=list)

    def holds_the_same(self, other: "Packed") -> bool:
        return self.tree == other.tree and all(map(torch.equal, self.tensors, other.tensors))


def pack(value: Any, parts: Mapping[int, str], device: torch.device) -> Packed:
    """`parts` names, by their ids, the modules and tensors that are stored elsewhere. `device` is the run's."""
    packed = Packed()

    def tensor(values: Tensor) -> int:
        packed.tensors.append(values.detach().to("cpu", memory_format=torch.contiguous_format, copy=True))
        return len(packed.tensors) - 1

    def tree(value: Any, within: tuple[int, ...]) -> Any:
        inside = (*within, id(value))
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in parts:
            return ["part", parts[id(value)]]
        if id(value) in within:
            return ["other"]
        if isinstance(value, Tensor):
            return ["tensor", tensor(value), value.device.type == device.type]
        if isinstance(value, torch.device):
            return ["device", value.type == device.type]
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            return ["array" if isinstance(value, np.ndarray) else "number", tensor(torch.from_numpy(np.array(value)))]
        if type(value) not in (list, tuple, set, dict):
            packed.objects.append(value)
        if isinstance(value, dict):
            return ["dict", [[tree(key, inside), tree(item, inside)] for key, item in value.items()]]
        if type(value) in _ROWS.values():
            items = sorted(value, key=repr) if isinstance(value, set) else value
            return [type(value).__name__, [tree(item, inside) for item in items]]
        if type(value) in _GENERATORS:
            return ["state", tree(_GENERATORS[type(value)][0](value), inside)]
        if not isinstance(value, type) and hasattr(type(value), "load_state_dict"):
            return ["state", tree(dict(value.state_dict()), inside)]
        if isinstance(value, SimpleNamespace) or (is_users_code(type(value)) and hasattr(value, "__dict__")):
            return ["object", tree(vars(value), inside)]
        if not isinstance(value, type | ModuleType):
            # So that a change inside a library's object is noticed, as when an estimator is fitted.
            packed.objects.extend(getattr(value, "__dict__", {}).values())
        return ["other"]

    packed.tree = tree(value, ())
    return packed


def unpack(tree: Any, tensors: Sequence[Tensor], now: Any, parts: Mapping[str, Any], device: torch.device) -> Any:
    """The value again. `now` is what stands in its place, which is filled where others may hold it too."""

    def value(tree: Any, now: Any = None) -> Any:
        match tree:
            case ["part", name]:
                return parts.get(name, now)
            case ["tensor", place, on_device]:
                if isinstance(now, Tensor) and now.requires_grad and now.shape == tensors[place].shape:
                    now.detach().copy_(tensors[place])
                    return now
                return tensors[place].to(device if on_device else "cpu", copy=True)
            case ["device", is_the_runs]:
                return device if is_the_runs else torch.device("cpu")
            case ["array", place]:
                return tensors[place].numpy().copy()
            case ["number", place]:
                return tensors[place].numpy()[()]
            case ["dict", pairs]:
                filled = now if isinstance(now, dict) else {}
                items = {(key := value(name)): value(item, filled.get(key)) for name, item in pairs}
                filled.clear()
                filled.update(items)
                return filled
            case [kind, items] if kind in _ROWS:
                before = dict(enumerate(now)) if type(now) is _ROWS[kind] else {}
                row = [value(item, before.get(place)) for place, item in enumerate(items)]
                if kind in ("list", "deque") and type(now) is _ROWS[kind]:
                    now.clear()
                    now.extend(row)
                    return now
                return _ROWS[kind](row)
            case ["state", state] if type(now) in _GENERATORS:
                _GENERATORS[type(now)][1](now, value(state))
            case ["state", state] if hasattr(now, "load_state_dict"):
                now.load_state_dict(value(state))
            case ["object", state] if hasattr(now, "__dict__"):
                value(state, vars(now))
        return now if isinstance(tree, list) else tree

    return value(tree, now)
