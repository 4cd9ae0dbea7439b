"""Every setting of a run, and how `--set KEY=VALUE` changes one."""

import contextlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from typing import Any, Literal, get_args, get_origin

from skcl.errors import UserError, unknown
from skcl.graph.neighbours import MemberSets


@dataclass(frozen=True)
class Settings:
    """The defaults are ConCutMix on CIFAR-100-LT at imbalance 100. `docs/settings.md` explains each.

    A stored run that lacks a setting takes its default, so a new setting must default to the old behaviour.
    """

    # Optimisation. Shares are of the run's epochs.
    batch_size: int = 256
    learning_rate: float = 0.15
    momentum: float = 0.9
    weight_decay: float = 5e-4
    schedule: Literal["step", "cosine"] = "step"
    drop_shares: tuple[float, ...] = (0.8, 0.9)
    warmup_epochs: int = 5
    warmup_share: float = 0.1

    # Data and views.
    subset_seed: int = 10
    views: Literal["cifar", "mild"] = "cifar"
    cutout: int = 0

    # Model.
    classifier: Literal["cosine", "linear"] = "cosine"
    projection_dim: int = 128
    prototype_norm: Literal["batch", "layer"] = "batch"

    # BCL.
    ce_weight: float = 2.0
    logit_tau: float = 0.9
    contrastive_weight: float = 0.6
    temperature: float = 0.1
    class_complement: bool = True

    # CutMix and label correction.
    cutmix_probability: float = 0.5
    correction_share: float = 0.5
    correction_topk: int = 30
    correction_scale: float = 20 / 255

    # SKCL.
    coarse_head: bool = False
    coarse_weight: float = 0.5
    coarse_prototype_norm: Literal["batch", "layer"] = "layer"
    graph_weight: float = 0.0
    graph_temperature: float = 0.2
    neighbours: int = 2
    member_sets: MemberSets = "joint"
    neighbour_weights: Literal["equal", "frequency"] = "equal"
    edges: Literal["all", "redundant", "surprising", "random"] = "all"
    smoothing: float = 0.0
    adaptive: bool = False
    adaptive_start: int = 20
    adaptive_every: int = 10
    adaptive_momentum: float = 0.9
    adaptive_mix: float = 0.5

    # The user's own term.
    extra_loss: str = ""
    extra_weight: float = 1.0

    # Execution. These change the random streams or the rounding, so they are part of a run.
    workers: int = 12
    compile: Literal["auto", "true", "false"] = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"

    @property
    def needs_graph(self) -> bool:
        return self.coarse_head or self.graph_weight > 0 or self.smoothing > 0

    def warmup(self, epochs: int) -> int:
        """The number of warm-up epochs in a run of `epochs`."""
        return min(self.warmup_epochs, _floor(self.warmup_share * epochs))

    def drops(self, epochs: int) -> list[int]:
        """The zero-based epochs from which the step schedule is ten times lower."""
        return [round(share * epochs) for share in self.drop_shares]

    def correction_after(self, epochs: int) -> int:
        """Label correction acts in zero-based epochs greater than this."""
        return _floor(self.correction_share * epochs)

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """A copy with `changes`, whose values may be text. Refuses unknown keys and values out of range."""
        return replace(self, **{key: parse_setting(key, value) for key, value in changes.items()})


_TYPES: dict[str, Any] = {field.name: field.type for field in fields(Settings)}
_ABOVE_ZERO = {
    "batch_size", "learning_rate", "projection_dim", "temperature", "correction_topk", "graph_temperature",
    "neighbours", "adaptive_start", "adaptive_every",
}  # fmt: skip
_UP_TO_ONE = {
    "momentum", "drop_shares", "warmup_share", "cutmix_probability", "correction_share", "smoothing",
    "adaptive_momentum", "adaptive_mix",
}  # fmt: skip
_SWITCHES = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}
# The settings that have no effect on a run without a graph or a coarse head.
GRAPH_SETTINGS = frozenset(
    key
    for key in _TYPES
    if key.startswith(("coarse_", "graph_", "neighbour", "member_", "edges", "smoothing", "adaptive"))
)
MAX_SEED = 2**32 - 1


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts to checked values."""
    changes = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set takes KEY=VALUE, such as graph_weight=0.25; got '{assignment}'.")
        key = key.strip().lower().replace("-", "_")
        changes[key] = parse_setting(key, value.strip())
    return changes


def parse_setting(key: str, value: Any) -> Any:
    """`value`, or its text, as the type of the setting `key`."""
    if key not in _TYPES:
        raise unknown("setting", key, _TYPES)
    kind = _TYPES[key]
    if kind is str:
        return str(value)
    if kind is bool:
        if str(value).lower() not in _SWITCHES:
            raise UserError(f"{key} must be true or false; got '{value}'.")
        return _SWITCHES[str(value).lower()]
    if get_origin(kind) is Literal:
        if str(value).lower() not in get_args(kind):
            raise unknown(key, str(value), get_args(kind))
        return str(value).lower()
    if get_origin(kind) is tuple:
        parts = value if isinstance(value, list | tuple) else str(value).strip("[]()").replace(",", " ").split()
        return tuple(_number(key, part, float) for part in parts)
    return _number(key, value, kind)


def _number(key: str, value: Any, kind: type) -> int | float:
    with contextlib.suppress(ValueError, ZeroDivisionError, OverflowError):
        number = Fraction(str(value))
        highest = 1 if key in _UP_TO_ONE else MAX_SEED
        whole = kind is float or number.denominator == 1
        if whole and 0 <= number <= highest and (number > 0 or key not in _ABOVE_ZERO):
            return kind(number)
    bounds = "above 0" if key in _ABOVE_ZERO else "from 0 to 1" if key in _UP_TO_ONE else "of 0 or more"
    raise UserError(f"{key} must be a {'whole ' if kind is int else ''}number {bounds}; got '{value}'.")


def _floor(value: float) -> int:
    # 0.29 * 100 is 28.999999999999996.
    return math.floor(round(value, 9))
