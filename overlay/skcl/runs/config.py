"""`config.json`: everything that defines a run."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from skcl.data.record import DataRecord
from skcl.errors import UserError
from skcl.files import write_atomically
from skcl.settings import Settings

# The version of the whole run folder: this file, the metrics, the predictions and the checkpoint.
RUN_FORMAT = 1


@dataclass(frozen=True)
class GraphRecord:
    """`source` is `shipped`, or the file that the user gave."""

    source: str
    encoder: str
    fingerprint: str


@dataclass(frozen=True)
class RunConfig:
    """`name` is the variant's, unless the user changed it.

    `changes` lists the settings that differ from the variant's. `code` holds fingerprints of the user's own
    code: an extra loss, or edits in the upstream checkout. `environment` holds the versions and the device
    that the run started with; it is a record, and no part of the run's identity.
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
            **vars(self.settings),
            **self.code,
        }

    def differences(self, other: "RunConfig") -> dict[str, tuple[Any, Any]]:
        """The parts of the identity that differ, with this run's value and the other's."""
        mine, theirs = self.identity(), other.identity()
        return {key: (mine.get(key), theirs.get(key)) for key in mine | theirs if mine.get(key) != theirs.get(key)}


def save_config(config: RunConfig, path: Path) -> None:
    write_atomically(path, (json.dumps({"format": RUN_FORMAT} | asdict(config), indent=1) + "\n").encode())


def load_config(path: Path) -> RunConfig:
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored.pop("format")) > RUN_FORMAT:
            raise UserError(f"it is in run format {version}, from a newer skcl; upgrade skcl")
        stored["settings"] = Settings().changed(stored["settings"])
        stored["data"] = DataRecord(**stored["data"])
        stored["graph"] = stored["graph"] and GraphRecord(**stored["graph"])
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
