"""What a run stores about its data."""

from dataclasses import dataclass, field, fields
from typing import Any

from skcl.data.dataset import Dataset
from skcl.data.loading import BENCHMARKS, BUILT_IN
from skcl.data.spec import INTERNAL_FIELDS, DataSpec

_STORED_APART = ("source", "imbalance", "subset_seed", "image_size", *INTERNAL_FIELDS)
_OPTIONS = [option.name for option in fields(DataSpec) if option.name not in _STORED_APART]


def stored_options(spec: DataSpec) -> dict[str, Any]:
    """The options of `spec` that differ from their defaults, and have no field of their own in a record."""
    return {name: getattr(spec, name) for name in _OPTIONS if getattr(spec, name) != getattr(DataSpec, name)}


@dataclass(frozen=True)
class DataRecord:
    """`cut` is the imbalance that was asked for; it and `subset_seed` are None for data used as it is.

    `options` holds the other fields of `DataSpec` that differ from their defaults. The defaults here are what
    release 0.1.0, which stored none of them, did. `folder_rules` is the version of the `Rules` that read the data.
    `runs.migration.data` turns a record back into a spec.
    """

    name: str
    family: str | None
    source: str
    cut: float | None
    subset_seed: int | None
    image_size: int
    fingerprint: str
    test_images: int
    class_names: list[str]
    class_counts: list[int]
    options: dict[str, Any] = field(default_factory=dict)
    folder_rules: int = 1
    superclasses: list[str] | None = None
    validation_images: int = 0
    validation_fingerprint: str | None = None
    warnings: list[str] = field(default_factory=list)
    test_fingerprint: str | None = None
    from_arrays: bool = False

    def __post_init__(self) -> None:
        if unknown := self.options.keys() - _OPTIONS:
            raise ValueError(f"unknown data options {sorted(unknown)}")

    @classmethod
    def of(cls, dataset: Dataset) -> "DataRecord":
        spec = dataset.spec
        return cls(
            name=dataset.name,
            family=dataset.family,
            source=spec.source,
            cut=spec.imbalance,
            subset_seed=spec.subset_seed if spec.is_cut else None,
            image_size=dataset.image_size,
            fingerprint=dataset.fingerprint,
            test_images=len(dataset.test),
            class_names=list(dataset.class_names),
            class_counts=dataset.class_counts.tolist(),
            options=stored_options(spec),
            folder_rules=spec.rules.version,
            superclasses=None if dataset.superclasses is None else list(dataset.superclasses),
            validation_images=0 if dataset.validation is None else len(dataset.validation),
            validation_fingerprint=dataset.validation_fingerprint,
            warnings=list(dataset.warnings),
            test_fingerprint=dataset.test_fingerprint,
            from_arrays=spec.arrays is not None,
        )

    @property
    def benchmark_note(self) -> str:
        """What is to be said of a folder with a benchmark's classes and counts. Empty for other data."""
        if self.name in BENCHMARKS and self.source not in BUILT_IN:
            return (
                "The data folder has the benchmark's class counts, but its training images need not be the benchmark's."
            )
        return ""
