"""`config.json`: everything that defines a run."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from skcl.data.record import DataRecord
from skcl.errors import UserError
from skcl.files import write_atomically
from skcl.model.backbones.record import BackboneRecord
from skcl.settings import ABOUT, Settings

# The version of the whole run folder: this file, the metrics, the predictions and the checkpoint.
RUN_FORMAT = 2


@dataclass(frozen=True)
class GraphRecord:
    """`source` is `shipped`, or the file that the user gave."""

    source: str
    encoder: str
    fingerprint: str


@dataclass(frozen=True)
class RunConfig:
    """`name` is the variant's, unless the user changed it.

    `changes` lists the settings and options that differ from the variant's. `code` holds fingerprints of the user's
    own code: a method, an extra loss, or edits in the upstream checkout. `environment` holds the versions and the
    device that the run started with; it is a record, and no part of the run's identity.

    The fields from `method` on are new in format 2, and their defaults are what every run of format 1 was.
    `method` finds the class again; it is empty for the paper's methods, which the settings name. `backbone` is None
    for ResNet-32 from random weights. `own_scores` says that the method, and not the classifier, gives the scores.
    """

    engine: str
    recipe: str
    variant: str
    name: str
    epochs: int
    seed: int
    settings: Settings
    data: DataRecord
    graph: GraphRecord | None = None
    changes: list[str] = field(default_factory=list)
    code: dict[str, str] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    method: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    backbone: BackboneRecord | None = None
    views: int = 3
    heads: list[str] = field(default_factory=lambda: ["projection", "prototypes"])
    extra_epochs: int = 0
    stepless: bool = False
    own_scores: bool = False
    keeps: Literal["validation", "last"] = "last"
    parameters: int | None = None
    trials: int = 0

    @property
    def values(self) -> dict[str, Any]:
        """Every setting, and every option of the method."""
        return vars(self.settings) | self.options

    @property
    def method_defaults(self) -> set[str]:
        """The settings and options that come with the method's name, and say nothing beside another method's."""
        return {key for key, about in ABOUT.items() if about.part}

    @property
    def used_half_b(self) -> bool:
        """Whether training saw half B of the test set, as the paper's `edges_*` variants do without validation."""
        return (
            not self.code.get("method_source")
            and self.values.get("edges", "all") != "all"
            and not self.data.validation_images
        )

    @property
    def rows(self) -> int:
        """The epochs of metrics that the finished run has."""
        return 1 if self.stepless else self.epochs + self.extra_epochs

    def identity(self) -> dict[str, Any]:
        """What runs must share to be seeds of one experiment. Paths and versions are not part of it."""
        return {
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
            **{
                key: json.dumps(value) if isinstance(value, list | dict) else value
                for key, value in self.options.items()
            },
            **self.code,
        }

    def differences(self, other: "RunConfig") -> dict[str, tuple[Any, Any]]:
        """The parts of the identity that differ, with this run's value and the other's."""
        mine, theirs = self.identity(), other.identity()
        return {key: (mine.get(key), theirs.get(key)) for key in mine | theirs if mine.get(key) != theirs.get(key)}


def save_config(config: RunConfig, path: Path) -> None:
    stored = {"format": RUN_FORMAT} | asdict(config) | {"settings": vars(config.settings)}
    write_atomically(path, (json.dumps(stored, indent=1) + "\n").encode())


def load_config(path: Path) -> RunConfig:
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored.pop("format")) > RUN_FORMAT:
            raise UserError(f"it is in run format {version}, from a newer skcl; upgrade skcl")
        stored["settings"] = Settings().changed(stored["settings"])
        stored["data"] = DataRecord(**stored["data"])
        stored["graph"] = stored["graph"] and GraphRecord(**stored["graph"])
        stored["backbone"] = BackboneRecord(**stored["backbone"]) if stored.get("backbone") else None
        config = RunConfig(**stored)
        if not (isinstance(config.epochs, int) and isinstance(config.seed, int)):
            raise ValueError("epochs and seed must be whole numbers")
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except UserError as error:
        raise UserError(f"Cannot read {path}: {error}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is damaged, or is not a run's ({type(error).__name__}: {error}).") from error
    return config
