"""Which data to load: every data option, and the checks that need no file."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from skcl.data.arrays import Data
from skcl.data.columns import column_choices
from skcl.data.rules import TODAY, Rules
from skcl.errors import UserError, listing

IMAGE_SIZES = range(8, 1025)
PATH_OPTIONS = ("train_list", "test_list", "val_list", "class_names")
# The options that say how files are read, which a built-in source has no use for.
FILE_OPTIONS = (*PATH_OPTIONS, "column", "classes", "subfolder", "layout", "pixel_max")
# The fields that no option of a command or key of a study sets.
INTERNAL_FIELDS = ("arrays", "rules")


@dataclass(frozen=True)
class DataSpec:
    """`source` is a built-in name or a folder. `cli/data_options.py` says what each option means.

    `imbalance` is the cut that was asked for; without one, a built-in source takes its default and a folder is
    used as it is.

    With `for_trials`, the test images are dropped, and the validation images take their place.

    With `arrays`, those are the images and `source` is their name. `rules` differs from today's only for a stored run.
    """

    source: str = "cifar100-lt"
    imbalance: float | None = None
    subset_seed: int = 10
    image_size: int | None = None
    train_list: str | None = None
    test_list: str | None = None
    val_list: str | None = None
    class_names: str | None = None
    classes: Literal["top", "inner", "leaf"] = "top"
    layout: Literal["auto", "splits", "classes"] = "auto"
    val_share: float | None = None
    max_per_class: int | None = None
    pixel_max: int | None = None
    column: tuple[str, ...] = ()
    subfolder: str | None = None
    for_trials: bool = False
    arrays: Data | None = None
    rules: Rules = TODAY

    def __post_init__(self) -> None:
        object.__setattr__(self, "column", column_choices(self.column))

    @property
    def is_cut(self) -> bool:
        """Whether training takes a subset, which `subset_seed` draws."""
        return self.imbalance is not None or self.max_per_class is not None

    def file_options(self) -> list[str]:
        """Those of `FILE_OPTIONS` that are set, as they are typed."""
        return [option(name) for name in FILE_OPTIONS if getattr(self, name) != getattr(DataSpec, name)]


def option(field: str) -> str:
    return "--" + field.replace("_", "-")


def check_spec(spec: DataSpec) -> None:
    if spec.imbalance is not None and not 1 <= spec.imbalance < math.inf:
        hint = f" Did you mean --imbalance {1 / spec.imbalance:.4g}?" if 0 < spec.imbalance < 1 else ""
        raise UserError(
            f"--imbalance is the largest class over the smallest, so 1 or more; got {spec.imbalance}.{hint}"
        )
    if spec.image_size is not None and spec.image_size not in IMAGE_SIZES:
        raise UserError(f"--image-size must be from {IMAGE_SIZES[0]} to {IMAGE_SIZES[-1]}; got {spec.image_size}.")
    if spec.val_share is not None and not 0 <= spec.val_share <= 0.5:
        raise UserError(f"--val-share must be from 0 to 0.5, as in 0.1 for a tenth; got {spec.val_share:g}.")
    if spec.val_share is not None and spec.val_list:
        raise UserError("--val-list and --val-share both choose the validation images. Give one of them.")
    if spec.max_per_class is not None and spec.max_per_class < 1:
        raise UserError(f"--max-per-class must be 1 or more; got {spec.max_per_class}.")
    if spec.pixel_max is not None and not 1 <= spec.pixel_max <= 65535:
        raise UserError(f"--pixel-max must be from 1 to 65535, as in 4095 for 12 bits; got {spec.pixel_max}.")
    if spec.column and not (spec.train_list or spec.val_list or spec.test_list):
        raise UserError("--column names the columns of a list, and there is none. Pass your table to --train-list.")
    if spec.subfolder and spec.classes != "top":
        raise UserError(
            f"--subfolder reads one folder of each top folder, so it cannot go with --classes {spec.classes}."
        )
    for name, choices in (
        ("classes", ("top", "inner", "leaf")),
        ("layout", ("auto", "splits", "classes")),
    ):
        if getattr(spec, name) not in choices:
            raise UserError(
                f"{option(name)} takes {listing(choices[:-1])} or {choices[-1]}; got {getattr(spec, name)}."
            )


def with_full_paths(spec: DataSpec) -> DataSpec:
    """For a folder. A list is looked for from the current directory, and then inside the folder."""
    root = Path(spec.source).expanduser()
    if root.is_file():
        refuse_arrays(root)
        raise UserError(
            f"{root} is a file. If it is an archive, unpack it and pass the folder to --data. "
            "If it lists images, pass it to --train-list, and their folder to --data."
        )
    if not root.is_dir():
        raise UserError(f"{root}: no such folder.")
    spec = replace(spec, source=str(root.resolve()))
    for name in PATH_OPTIONS:
        if given := getattr(spec, name):
            path = Path(given).expanduser()
            found = next((place for place in (path, root / path) if place.is_file()), None)
            if not found:
                raise UserError(f"{option(name)} {given}: no such file, here or in {root}.")
            # Only its folder is resolved: the paths in a list that is a link start from where the link is.
            spec = replace(spec, **{name: str(found.parent.resolve() / found.name)})  # type: ignore[arg-type]
    return spec


def refuse_arrays(path: Path) -> None:
    if path.suffix.lower() in (".npz", ".npy", ".pt", ".pth", ".h5", ".hdf5", ".mat", ".pkl"):
        raise UserError(
            f"{path} holds arrays, and the command line reads only image files. Load them in Python, and call "
            "skcl.train(method, skcl.Data(train=(images, labels), test=(images, labels)))."
        )
