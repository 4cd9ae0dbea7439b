"""What a run stores about its data."""

from dataclasses import dataclass

from skcl.data.dataset import Dataset, DataSpec
from skcl.data.loading import BENCHMARKS, BUILT_IN


@dataclass(frozen=True)
class DataRecord:
    """`cut` is the imbalance that was asked for; it and `subset_seed` are None for data used as it is."""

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

    @classmethod
    def of(cls, dataset: Dataset) -> "DataRecord":
        spec = dataset.spec
        return cls(
            name=dataset.name,
            family=dataset.family,
            source=spec.source,
            cut=spec.imbalance,
            subset_seed=None if spec.imbalance is None else spec.subset_seed,
            image_size=dataset.image_size,
            fingerprint=dataset.fingerprint,
            test_images=len(dataset.test),
            class_names=list(dataset.class_names),
            class_counts=dataset.class_counts.tolist(),
        )

    @property
    def is_benchmark_lookalike(self) -> bool:
        """A folder with a benchmark's classes and counts, whose images may be others."""
        return self.name in BENCHMARKS and self.source not in BUILT_IN

    @property
    def spec(self) -> DataSpec:
        return DataSpec(self.source, self.cut, self.subset_seed or 0, self.image_size)
