"""`config.json`: everything that defines a run."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from skcl.data.record import DataRecord
from skcl.errors import UserError
from skcl.files import write_atomically
from skcl.methods.variants import PAPER_METHOD
from skcl.model.backbones.record import BackboneRecord
from skcl.runs.migration.config import upgraded_config
from skcl.settings import ABOUT, Settings

# The version of the whole run folder: this file, the metrics, the scores and the checkpoint.
RUN_FORMAT = 3
# The version of the recipes' and methods' defaults.
EDITION = 3


@dataclass(frozen=True)
class GraphRecord:
    """`source` is `shipped`, or the file that the user gave."""

    source: str
    encoder: str
    fingerprint: str


@dataclass(frozen=True)
class PosthocRecord:
    """The method that `skcl rescore` applied to a finished run. A user's own has a `fingerprint` of its code."""

    method: str
    options: dict[str, Any]
    fingerprint: str = ""


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class RunConfig:
    """What a run is, and what is needed to build its network and its method again."""

    engine: str
    recipe: str
    variant: str
    name: str  # the variant's, unless the user changed it
    epochs: int
    seed: int
    settings: Settings
    data: DataRecord
    method: str  # finds the class again
    options: dict[str, Any]
    views: int
    heads: list[str]
    graph: GraphRecord | None = None
    backbone: BackboneRecord | None = None  # None is ResNet-32 from random weights
    changes: list[str] = field(default_factory=list)  # the settings and options that differ from the variant's
    code: dict[str, str] = field(default_factory=dict)  # fingerprints of the user's method, loss or edits to upstream
    environment: dict[str, str] = field(default_factory=dict)  # the versions and the device that it began with
    extra_epochs: int = 0
    stepless: bool = False
    own_scores: bool = False  # whether it takes the method to give the scores, and not the usual network alone
    own_network: bool = False  # whether the method builds parts of the network
    keeps: Literal["validation", "last"] = "last"  # the epoch whose weights and scores are stored
    parameters: int | None = None  # those that are trained
    passes: int = 1  # forward and back, in a step
    trials: int = 0  # the tuning trials that chose its settings
    tuned: list[str] = field(default_factory=list)  # the settings and options that those trials chose
    posthoc: PosthocRecord | None = None
    edition: int = EDITION  # of the defaults that it began with

    @property
    def values(self) -> dict[str, Any]:
        """Every setting, and every option of the method."""
        return vars(self.settings) | self.options

    @property
    def is_users_method(self) -> bool:
        return "method_source" in self.code

    @property
    def is_trial(self) -> bool:
        """Whether it is a tuning trial, which has validation images in the place of test images."""
        return bool(self.data.options.get("for_trials"))

    @property
    def method_defaults(self) -> set[str]:
        """The settings and options that come with the method's name, and say nothing beside another method's."""
        optional = {key for key, about in ABOUT.items() if about.optional}
        return optional | (self.options.keys() if self.method == PAPER_METHOD else set())

    @property
    def used_half_b(self) -> bool:
        """Whether training saw half B of the test set, as the paper's `edges_*` variants do without validation."""
        filters_edges = self.graph is not None and self.options.get("edges") in ("redundant", "surprising", "random")
        return filters_edges and not self.data.validation_images

    @property
    def rows(self) -> int:
        """The epochs of metrics that the finished run has."""
        return 1 if self.stepless or self.posthoc else self.epochs + self.extra_epochs

    def identity(self) -> dict[str, Any]:
        """What runs must share to be seeds of one experiment. Paths and versions are not part of it."""
        # The fingerprint of a user's code covers its defaults.
        options = {key: value for key, value in self.options.items() if key in self.changes or not self.is_users_method}
        identity = {
            "engine": self.engine,
            "recipe": self.recipe,
            "variant": self.variant,
            "name": self.name,
            "epochs": self.epochs,
            "data": self.data.fingerprint,
            "graph": self.graph.fingerprint if self.graph else None,
            "validation": self.data.validation_fingerprint,
            "backbone": self.backbone.fingerprint if self.backbone else None,
            **vars(self.settings),
            **{key: json.dumps(value) if isinstance(value, list | dict) else value for key, value in options.items()},
            **self.code,
        }
        if self.trials:
            identity["trials"] = self.trials
        if posthoc := self.posthoc:
            identity["posthoc"] = json.dumps([posthoc.fingerprint or posthoc.method, posthoc.options])
        return identity

    def differences(self, other: "RunConfig") -> dict[str, tuple[Any, Any]]:
        """The parts of the identity that differ, with this run's value and the other's."""
        mine, theirs = self.identity(), other.identity()
        keys = [key for key in mine | theirs if mine.get(key) != theirs.get(key)]
        mine, theirs = self.options | mine, other.options | theirs
        return {key: (mine.get(key), theirs.get(key)) for key in keys}


def save_config(config: RunConfig, path: Path) -> None:
    stored = {"format": RUN_FORMAT} | _adapter().dump_python(config)
    write_atomically(path, (json.dumps(stored, indent=1) + "\n").encode())


def load_config(path: Path) -> RunConfig:
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored.pop("format")) > RUN_FORMAT:
            raise UserError(f"{path} is in run format {version}, from a newer skcl. Upgrade skcl.")
        return _adapter().validate_python(stored if version == RUN_FORMAT else upgraded_config(stored))
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
        raise UserError(f"{path} is damaged, or is not a run's ({cause}).") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is damaged, or is not a run's ({type(error).__name__}: {error}).") from error


@cache
def _adapter() -> TypeAdapter[RunConfig]:
    return TypeAdapter(RunConfig)
