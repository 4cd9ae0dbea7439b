"""Configs of made-up runs."""

from dataclasses import replace

from skcl.data.record import DataRecord
from skcl.model.backbones.record import BackboneRecord
from skcl.plan.request import Request
from skcl.plan.selection import select
from skcl.recipes import RECIPES
from skcl.runs.config import GraphRecord, RunConfig

COUNTS = {"ant": 300, "bee": 150, "cat": 60, "dog": 25, "elk": 10, "fox": 4}
WITH_GRAPH = {"graph": GraphRecord("graph.json", "made up", "0" * 16)}


def backbone_record(name="resnet18", fingerprint="abcdef0123456789", input_size=224):
    return BackboneRecord(name, name, "timm", {}, fingerprint, 512, input_size, [0.5] * 3, [0.25] * 3)


def run_config(
    variant="bcl",
    seed=0,
    epochs=12,
    recipe="own",
    engine="native",
    name=None,
    changes=(),
    counts=COUNTS,
    fields=(),
    **data,
):
    """As training would write it. `fields` overrides fields of the config, and `data` those of its data record."""
    choice = select(Request("native", variant, epochs, recipe, changes=dict(changes)))
    settings, options = choice.resolve({**RECIPES[choice.recipe].changes, **choice.built_in, **choice.asked})
    record = {
        "name": data.pop("dataset", "toy"),
        "family": None,
        "source": "toy",
        "cut": None,
        "subset_seed": None,
        "image_size": 32,
        "fingerprint": "0123456789abcdef",
        "test_images": 10 * len(counts),
        "class_names": list(counts),
        "class_counts": list(counts.values()),
    }
    method, kind = choice.method, choice.method.kind
    config = RunConfig(
        engine=engine,
        recipe=recipe,
        variant=choice.variant.name,
        name=name or choice.variant.name.rpartition(":")[2],
        epochs=epochs,
        seed=seed,
        settings=settings,
        data=DataRecord(**record | data),
        changes=sorted(dict(changes)),
        code={"method_source": method.fingerprint} if method.sources else {},
        method=method.reference,
        options=options.model_dump(mode="json"),
        views=len(kind.views),
        heads=list(kind.heads),
        extra_epochs=kind.extra_epochs(options),
        stepless=kind.stepless,
    )
    return replace(config, **dict(fields))
