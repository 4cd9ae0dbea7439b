"""A caller's changes to a study."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from skcl.data.dataset import Dataset, DataSpec
from skcl.data.loading import BUILT_IN
from skcl.errors import UserError, listing, unknown
from skcl.recipes import RECIPES, recipe_for
from skcl.sweep.study import RunsBlock, Study


@dataclass(frozen=True)
class Overrides:
    """Each applies to every run. An entry of `data` is `FOLDER` or `NAME=FOLDER`, NAME being the study's.

    `methods` are trained beside the study's variants, and `reading` is as in `RunsBlock`.
    """

    data: Sequence[str] = ()
    seeds: Sequence[int] = ()
    imbalance: float | None = None
    engine: str | None = None
    graph: str | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)
    epochs: int | None = None
    recipe: str | None = None
    backbone: str | None = None
    methods: Sequence[str] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)


def overridden(study: Study, overrides: Overrides, load: Callable[[DataSpec], Dataset]) -> Study:
    sources = list(dict.fromkeys(source for block in study.blocks for source in block.data))
    copies: dict[str, str] = {}
    for entry in overrides.data:
        source, copy = _stand_in(entry, sources, load)
        if copies.setdefault(source, copy) != copy:
            raise UserError(f"--data gives both {copies[source]} and {copy} for {source}. Keep one.")

    def changed(block: RunsBlock) -> RunsBlock:
        # As in `skcl train`, a backbone alone means the frozen recipe, and a recipe brings its usual length.
        recipe = recipe_for(overrides.recipe, None if block.backbone else overrides.backbone) or block.recipe
        usual = RECIPES[recipe].epochs if recipe in RECIPES and recipe != block.recipe else None
        epochs = usual if overrides.epochs is None else overrides.epochs
        return replace(
            block,
            variants=block.variants + (() if block.name else tuple(overrides.methods)),
            epochs=block.epochs if epochs is None else (epochs,),
            recipe=recipe,
            backbone=overrides.backbone or block.backbone,
            reading={**block.reading, **overrides.reading},
            data=tuple(copies.get(source, source) for source in block.data),
            seeds=tuple(overrides.seeds) or block.seeds,
            fixes_seeds=block.fixes_seeds and set(overrides.seeds) in (set(), set(block.seeds)),
            imbalance=block.imbalance if overrides.imbalance is None else (overrides.imbalance,),
            engine=overrides.engine or block.engine,
            graph=overrides.graph or block.graph,
            set={**block.set, **overrides.changes},
            grid={key: values for key, values in block.grid.items() if key not in overrides.changes},
            range={key: bounds for key, bounds in block.range.items() if key not in overrides.changes},
        )

    return replace(study, blocks=tuple(map(changed, study.blocks)))


def _stand_in(entry: str, sources: list[str], load: Callable[[DataSpec], Dataset]) -> tuple[str, str]:
    """Which of the study's data the entry replaces, and with what."""
    name, equals, copy = entry.partition("=")
    if equals and not Path(entry).expanduser().exists():
        if name not in sources:
            raise unknown("data set of this study", name, sources)
        if not copy:
            raise UserError(f"--data {entry} names no folder. Write {name}=FOLDER.")
        return name, copy
    if len(sources) == 1:
        return sources[0], entry
    family = load(DataSpec(entry)).family
    for source in sources:
        if family and BUILT_IN.get(source) == family:
            return source, entry
    raise UserError(
        f"This study uses {listing(sources)}, and {entry} has the classes of none of them. "
        f"Say which it stands for: --data {sources[0]}={entry}"
    )
