"""The options that say how data are read. Each command adds the source itself, as --data or as FOLDER."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from tyro.conf import UseAppendAction, arg

from skcl.data.spec import DataSpec


@dataclass(frozen=True)
class ClassOptions:
    """Where the classes come from."""

    train_list: Annotated[str | None, arg(metavar="FILE")] = None
    """The training images: lines of `path label`, or a table with the columns path and label."""
    test_list: Annotated[str | None, arg(metavar="FILE")] = None
    """The test images, in the same form."""
    val_list: Annotated[str | None, arg(metavar="FILE")] = None
    """The validation images, in the same form."""
    class_names: Annotated[str | None, arg(metavar="FILE")] = None
    """Names for labels or folders: one a line, lines of `label name`, or a table with label and name."""
    column: Annotated[list[list[str]], UseAppendAction, arg(metavar="OURS=THEIRS")] = field(default_factory=list)
    """Which column of a list is the path, label, split, superclass or group, as in label=diagnosis."""
    classes: Literal["top", "inner", "leaf"] = "top"
    """With nested folders, the classes are those at the top, those inside each fold or site, or the leaves."""
    subfolder: Annotated[str | None, arg(metavar="NAME")] = None
    """Read only this folder of each class, such as images where there are masks too."""
    layout: Literal["auto", "splits", "classes"] = "auto"
    """What the folders right inside the data's folder are, where their names leave a doubt."""

    def spec(self, source: str | Path, subset_seed: int = DataSpec.subset_seed) -> DataSpec:
        """Every option here is the field of `DataSpec` that has its name."""
        given = {one.name: getattr(self, one.name) for one in fields(self) if one.name in _OPTIONS}
        return DataSpec(str(source), subset_seed=subset_seed, **given)

    def given(self, names: Iterable[str]) -> dict[str, Any]:
        """Those of `names` that are not at their defaults."""
        spec = self.spec("")
        return {name: getattr(spec, name) for name in names if getattr(spec, name) != getattr(DataSpec, name)}


@dataclass(frozen=True)
class DataOptions(ClassOptions):
    """How the data are read and cut."""

    imbalance: Annotated[float | None, arg(metavar="RATIO")] = None
    """Cut the training set to this ratio of largest to smallest class. CIFAR is cut to 100; a folder is not cut."""
    max_per_class: Annotated[int | None, arg(metavar="IMAGES")] = None
    """Cut the largest class to this many training images. --imbalance then starts from there."""
    val_share: Annotated[float | None, arg(metavar="SHARE")] = None
    """Hold out this share of each class for validation, such as 0.1. With 0, a val/ folder is not used for it."""
    image_size: Annotated[int | None, arg(metavar="PIXELS")] = None
    """The side to which a folder's images are resized; the backbone's if not given, which is 32 for ResNet-32."""
    pixel_max: Annotated[int | None, arg(metavar="VALUE")] = None
    """The value that is white in 16-bit images, such as 4095 for 12 bits."""


_OPTIONS = {option.name for option in fields(DataOptions)}
