"""What an experiment and its folder are called."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from skcl.errors import UserError
from skcl.model.backbones.record import BackboneRecord
from skcl.settings import settings_of_kind

_NAME = re.compile(r"\w[\w.,+=-]{0,119}")
# These suit a run to the machine; the variant is still the same method.
_NOT_IN_NAMES = settings_of_kind("execution") | {"batch_size"}


def check_name(name: str | None) -> None:
    if name is not None and not _NAME.fullmatch(name):
        raise UserError(
            f"--name '{name}' cannot name a folder. Use up to 120 letters, digits and _ . , + = -, "
            "starting with a letter or digit."
        )


def experiment_name(variant: str, given: str | None, changes: Mapping[str, Any], varied: Collection[str] = ()) -> str:
    """`skcl_full+graph_weight=0.25`: a changed method never goes by its variant's bare name.

    Each point of a grid needs a folder of its own, so what the grid has `varied` is always in the name.
    """
    name = given or variant.rpartition(":")[2]
    for key, value in changes.items():
        if not given and key not in _NOT_IN_NAMES:
            name += f"+{key}={_in_name(f'{value:g}' if isinstance(value, float) else value)}"
    # 3.0 is written out in full here, because the folders of stored studies are named so.
    name += "".join(
        f"+{key}={_in_name(value)}" for key, value in changes.items() if key in varied and f"+{key}=" not in name
    )
    if not _NAME.fullmatch(name):
        raise UserError("That is too many changes to name the variant after. Name it with --name.")
    return name


def group_name(engine: str, recipe: str, backbone: BackboneRecord | None) -> str:
    """The folder that holds every variant of one recipe and backbone."""
    return f"{engine}-{recipe}" + (f"-{backbone.name}-{backbone.input_size}" if backbone else "")


def _in_name(value: Any) -> str:
    return re.sub(r"[^\w.-]+", "-", str(value).lower()).strip("-")
