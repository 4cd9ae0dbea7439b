"""What a run stores about its data."""

from dataclasses import dataclass, field, fields
from typing import Any

from skcl.data.benchmark_cuts import FINGERPRINTS, SUBSET_SEEDS, subset_seed_of
from skcl.data.dataset import Dataset
from skcl.data.framing import Framing
from skcl.data.loading import BENCHMARKS, BUILT_IN
from skcl.data.spec import INTERNAL_FIELDS, DataSpec

_STORED_APART = ("source", "imbalance", "subset_seed", "image_size", *INTERNAL_FIELDS)
_OPTIONS = [option.name for option in fields(DataSpec) if option.name not in _STORED_APART]


def stored_options(spec: DataSpec) -> dict[str, Any]:
    """The options of `spec` that differ from their defaults, and have no field of their own in a record."""
    options = {name: getattr(spec, name) for name in _OPTIONS if getattr(spec, name) != getattr(DataSpec, name)}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in options.items()}


@dataclass(frozen=True)
class DataRecord:
    """`cut` is the imbalance that was asked for; it and `subset_seed` are None for data used as it is.

    `options` holds the other fields of `DataSpec` that differ from their defaults. The defaults here are what
    release 0.1.0, which stored none of them, did. `folder_rules` is the version of the `Rules` that read the data.
    `runs.migration.data` turns a record back into a spec.

    `benchmark_subset_seed` is 10 or 0 if the images are exactly those of a benchmark's cut with that seed. It is None
    for other images, and where that cannot be told.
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
    benchmark_subset_seed: int | None = None
    framing: Framing | None = None

    def __post_init__(self) -> None:
        if unknown := self.options.keys() - _OPTIONS:
            raise ValueError(f"unknown data options {sorted(unknown)}")
        if self.test_fingerprint is None and self.benchmark_subset_seed is None:
            # An older run can be told by its fingerprint if that is a known one, or by its source.
            seed = FINGERPRINTS.get(self.fingerprint, self.subset_seed if self._is_download else None)
            object.__setattr__(self, "benchmark_subset_seed", seed if seed in SUBSET_SEEDS else None)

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
            framing=spec.rules.framing,
            superclasses=None if dataset.superclasses is None else list(dataset.superclasses),
            validation_images=0 if dataset.validation is None else len(dataset.validation),
            validation_fingerprint=dataset.validation_fingerprint,
            warnings=list(dataset.warnings),
            test_fingerprint=dataset.test_fingerprint,
            from_arrays=spec.arrays is not None,
            benchmark_subset_seed=_benchmark_subset_seed(dataset),
        )

    @property
    def benchmark_note(self) -> str:
        """Whether data with a benchmark's classes and counts are its images. Empty for other data."""
        if self.name not in BENCHMARKS:
            return ""
        if self.benchmark_subset_seed is not None:
            return f"These are the benchmark's images, as subset seed {self.benchmark_subset_seed} draws them."
        was_checked = self.family == "cifar100" and self.test_fingerprint is not None
        if was_checked or self._is_download or self.fingerprint in FINGERPRINTS:
            return "The data have the benchmark's class counts, but are not the benchmark's images."
        return "The data have the benchmark's class counts. Whether they are its images is not known."

    @property
    def _is_download(self) -> bool:
        """A download is always cut. A folder that was cut beforehand may have its name, in a run that was shared."""
        return self.name in BENCHMARKS and self.source in BUILT_IN and self.cut is not None and not self.from_arrays


def _benchmark_subset_seed(dataset: Dataset) -> int | None:
    spec = dataset.spec
    if dataset.name not in BENCHMARKS:
        return None
    if spec.source in BUILT_IN and not spec.arrays:
        # The download's checksums were verified, and the cut is the benchmark's own procedure.
        return spec.subset_seed if spec.subset_seed in SUBSET_SEEDS and not spec.val_share else None
    return subset_seed_of(dataset.train, dataset.test)
