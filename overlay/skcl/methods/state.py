"""What a network and its method have become since they were built, and how that is put back.

A module's state is its `state_dict`, less what is stored elsewhere, plus the attributes that have changed.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from skcl.methods.base import Method
from skcl.methods.live_code import is_users_code
from skcl.methods.mistakes import mention
from skcl.methods.plain_values import Packed, pack, unpack
from skcl.model.network import Network

State = dict[str, Tensor]
# The entries of a state that are no part of a `state_dict`: JSON as bytes, and the tensors that it refers to.
ATTRIBUTES = "_attributes"
# The names of the backbone's parameters that are as they were pretrained, and so are left out.
PRETRAINED = "_pretrained"
# The attribute that stands for a module's hooks.
HOOKS = "_hooks"

_TORCHS_OWN = frozenset(vars(nn.Module()))
_KINDS_OF_HOOK = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
_CPU = torch.device("cpu")


class StateKeeper:
    """Make it as soon as the two are built. `pretrained` gives parameters of the backbone their first values.

    Attributes are `watched` in a user's method only. The built-in ones keep their state in buffers.
    """

    def __init__(self, network: Network, method: Method, pretrained: Mapping[Tensor, Tensor], watched: bool) -> None:
        self.network, self.method, self.pretrained = network, method, pretrained
        self.modules = dict(_named_modules(network, method)) if watched else {}
        self.optimizer: torch.optim.Optimizer | None = None
        self.built = dict(self._attributes(_CPU))

    def states(self, device: torch.device, unchanged_too: bool = False) -> tuple[State, State]:
        """The network's and the method's."""
        attributes = {
            path: packed
            for path, packed in self._attributes(device)
            if path not in self.built or not packed.holds_the_same(self.built[path]) or unchanged_too
        }
        network, method = (module.state_dict(keep_vars=True) for module in (self.network, self.method))
        shared = set(map(id, network.values()))
        method = {key: tensor for key, tensor in method.items() if id(tensor) not in shared}
        untouched = [key for key, tensor in network.items() if self._is_as_pretrained(tensor)]
        for key in untouched:
            del network[key]
        if untouched:
            network[PRETRAINED] = _as_bytes(untouched)
        return _with_attributes(network, "network", attributes), _with_attributes(method, "method", attributes)

    def unstorable(self, device: torch.device) -> list[str]:
        """The attributes that have got a hook, a module or another object since then, which no state can make again."""
        built = {id(one) for packed in self.built.values() for one in packed.objects}
        return [path for path, packed in self._attributes(device) if not built.issuperset(map(id, packed.objects))]

    def _is_as_pretrained(self, tensor: Tensor) -> bool:
        first = self.pretrained.get(tensor)
        return first is not None and not tensor.requires_grad and torch.equal(tensor.cpu(), first)

    def _attributes(self, device: torch.device) -> Iterator[tuple[str, Packed]]:
        parts = {id(part): name for name, part in _parts(self.modules).items()}
        for prefix, module in self.modules.items():
            # A library's layer may hold caches, which are its own affair.
            is_ours = isinstance(module, Method | Network) or is_users_code(type(module))
            for name, value in (vars(module) | module._modules).items():
                if name in _TORCHS_OWN or (value is not None and value is self.optimizer):
                    continue
                if is_ours or not isinstance(value, list | dict | tuple | set):
                    yield f"{prefix}.{name}", pack(value, parts, device)
            for name, buffer in module._buffers.items():
                path = f"{prefix}.{name}"
                if buffer is None or name in module._non_persistent_buffers_set:
                    yield path, pack(buffer, {}, device)
                else:
                    yield path, Packed(["buffer", list(buffer.shape), str(buffer.dtype)])
            for name, parameter in module._parameters.items():
                if parameter is not None:
                    own = [parameter, *(parameter._backward_hooks or {}).values()]
                    yield f"{prefix}.{name}", Packed(["parameter", parameter.requires_grad], [], own)
            if hooks := [hook for kind in _KINDS_OF_HOOK for hook in getattr(module, kind).values()]:
                yield f"{prefix}.{HOOKS}", Packed(["other"], [], hooks)


def load_states(
    network: Network, method: Method | None, states: tuple[State | None, State], device: torch.device | None = None
) -> None:
    """Put stored `states` into a network and a method that were just built. Raises `RuntimeError` unless they fit.

    `device` is the one that they go on training on. Without it they are on the CPU, and may be moved as a whole.
    """
    parts = _parts(dict(_named_modules(network, method)))
    for root, state in zip((network, method), states, strict=True):
        if root is None or state is None:
            continue
        explained = [*left_out(state), *_restore_attributes(root, state, parts, device)]
        own = root.state_dict(keep_vars=True)
        shared = set() if root is network else set(map(id, network.state_dict(keep_vars=True).values()))
        weights = {key: tensor for key, tensor in state.items() if not key.startswith((ATTRIBUTES, PRETRAINED))}
        missing, unexpected = root.load_state_dict(weights, strict=False)
        missing = [key for key in missing if id(own[key]) not in shared and not _is_below(key, explained)]
        unexpected = [key for key in unexpected if key not in explained]
        if missing or unexpected:
            raise RuntimeError(f"{type(root).__name__} {'lacks' if unexpected else 'has'} {(unexpected or missing)[0]}")


def left_out(state: State) -> list[str]:
    """The parameters that a network's state leaves to the pretrained backbone."""
    return _from_bytes(state[PRETRAINED]) if PRETRAINED in state else []


def attributes_of(state: State) -> State:
    return {key: tensor for key, tensor in state.items() if key.startswith(ATTRIBUTES)}


def where_set(method: Method, path: str) -> str:
    """The user's line that gave the attribute at `path` what it has now."""
    name = path.rpartition(".")[2]
    attaching = [f"register{kind[:-1]}" for kind in _KINDS_OF_HOOK] + ["register_full_backward_hook"]
    return mention(type(method), attaching if name == HOOKS else [name]) or f"class {type(method).__name__}"


def _with_attributes(weights: State, root: str, attributes: Mapping[str, Packed]) -> State:
    own = {path.removeprefix(f"{root}."): packed for path, packed in attributes.items() if path.startswith(f"{root}.")}
    # A module that was attached later is stored as an attribute, since the one that loads it may not have it.
    late = [path for path, packed in own.items() if isinstance(packed.tree, list) and packed.tree[0] == "state"]
    state = {key: tensor.detach() for key, tensor in weights.items() if not _is_below(key, late)}
    if own:
        state[ATTRIBUTES] = _as_bytes({path: [packed.tree, len(packed.tensors)] for path, packed in own.items()})
    for path, packed in own.items():
        state |= {f"{ATTRIBUTES}.{path}.{place}": tensor for place, tensor in enumerate(packed.tensors)}
    return state


def _restore_attributes(
    root: nn.Module, state: State, parts: Mapping[str, Any], device: torch.device | None
) -> list[str]:
    """The paths of those whose weights need not be in both the state and the module."""
    modules, whole = dict(root.named_modules(remove_duplicate=False)), []
    for path, (tree, count) in (_from_bytes(state[ATTRIBUTES]) if ATTRIBUTES in state else {}).items():
        prefix, _, name = path.rpartition(".")
        if (module := modules.get(prefix)) is None or name == HOOKS:
            continue
        now = getattr(module, name, None)
        match tree:
            case ["parameter", trains]:
                if isinstance(now, nn.Parameter):
                    now.requires_grad_(trains)
                    continue
            case ["buffer", *_]:
                stored, held = state.get(path), module._buffers.get(name)
                if stored is not None and (held is None or (held.shape, held.dtype) != (stored.shape, stored.dtype)):
                    vars(module).pop(name, None)
                    module.register_buffer(name, torch.empty_like(stored, device=device))
                continue
            case ["tensor", _, True] if device is None:
                vars(module).pop(name, None)
                module.register_buffer(name, state[f"{ATTRIBUTES}.{path}.0"].clone(), persistent=False)
            case _:
                tensors = [state[f"{ATTRIBUTES}.{path}.{place}"] for place in range(count)]
                value = unpack(tree, tensors, now, parts, device or _CPU)
                if value is not now or (tree is None and not hasattr(module, name)):
                    setattr(module, name, value)
        whole.append(path)
    return whole


def _named_modules(network: Network, method: Method | None) -> Iterator[tuple[str, nn.Module]]:
    """Each once. One that both hold is the network's."""
    seen: set[nn.Module] = set()
    yield from network.named_modules(seen, "network")
    yield from method.named_modules(seen, "method") if method is not None else ()


def _parts(modules: Mapping[str, nn.Module]) -> dict[str, Any]:
    tensors = {
        f"{prefix}.{name}": tensor
        for prefix, module in modules.items()
        for name, tensor in (module._parameters | module._buffers).items()
        if tensor is not None
    }
    return {**modules, **tensors}


def _is_below(key: str, paths: list[str]) -> bool:
    return any(key == path or key.startswith(f"{path}.") for path in paths)


def _as_bytes(content: Any) -> Tensor:
    return torch.frombuffer(bytearray(json.dumps(content).encode()), dtype=torch.uint8).clone()


def _from_bytes(tensor: Tensor) -> Any:
    return json.loads(tensor.numpy().tobytes())
