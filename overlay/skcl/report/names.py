"""Methods, data and settings by the names that a paper would print. A name that is not known stays as it is."""

import re
from collections import Counter
from collections.abc import Iterable

from skcl.comparison.results import RESNET32, Arm
from skcl.data.loading import BENCHMARKS
from skcl.methods.variants import VARIANTS

METHODS = {
    "ce": "Cross-entropy",
    "focal": "Focal loss",
    "cb": "Class-balanced loss",
    "mixup": "Mixup",
    "crt": "cRT",
    "ldam_drw": "LDAM-DRW",
    "la": "Logit adjustment",
    "posthoc_la": "post-hoc logit adjustment",
    "tau_norm": "tau-normalisation",
    "lda": "LDA",
    "lda_counts": "LDA, corrected for class sizes",
    "zero_shot": "Zero-shot",
    "text_prior": "LDA + text prior",
    "graph_prior": "LDA + graph prior",
    "graph_prior_counts": "LDA + graph prior, corrected for class sizes",
    "proco": "ProCo",
    "bcl": "BCL",
    "concutmix": "ConCutMix",
    "concutmix_g0": "ConCutMix, no label correction",
    "concutmix_linear": "ConCutMix, linear classifier",
    "skcl": "SKCL",
    "skcl_retrained": "SKCL, trained again",
    "adapt": "SKCL, adaptive graph",
    "cutmixcombo_nowt": "SKCL + CutMix",
    "cutmixcombo": "SKCL + CutMix, weighted edges",
    "edges_all": "SKCL, all edges",
    "edges_redundant": "SKCL, known edges",
    "edges_surprising": "SKCL, unknown edges",
    "edges_random": "SKCL, random edges",
    "pf_joint": "SKCL, joint sets",
    "pf_nocc": "SKCL, no complement",
    "pf_graph": "SKCL, joint sets, no complement",
    "pf_full": "SKCL + CutMix, joint sets, no complement",
    "skcl_full": "ConCutMix + SKCL",
    "skcl_full05": "ConCutMix + SKCL, half weight",
    "skcl_coarse": "ConCutMix + coarse head",
    "skcl_fine": "ConCutMix + SKCL, fine sets",
    "skcl_adapt": "ConCutMix + SKCL, adaptive graph",
    "skcl_ls": "ConCutMix + graph smoothing",
    "skcl_all": "ConCutMix + SKCL + graph smoothing",
}
_DATA = {"cifar100-lt": "CIFAR-100-LT", "cifar10-lt": "CIFAR-10-LT", "digits-lt": "Digits-LT"}
_BACKBONES = {RESNET32: "ResNet-32", "resnet18": "ResNet-18", "resnet50": "ResNet-50"}
_RECIPES = {row.recipe for row in VARIANTS}


def method_name(arm: Arm) -> str:
    """`la+tau=2` is "Logit adjustment (tau=2)". In somebody else's table, `la` may mean anything, and stays."""
    base, *additions = re.split(r"\+(?=[^\W\d])", arm.label)
    is_ours = arm.config or arm.context.recipe in _RECIPES
    variant = base.removesuffix("-tuned")
    if not (is_ours and variant in METHODS and (not arm.config or variant == arm.variant)):
        return arm.label
    steps = [METHODS.get(part, part) for part in (variant, *additions) if "=" not in part]
    changes = ["tuned"] * (variant != base) + [part for part in additions if "=" in part]
    return " + ".join(steps) + f" ({', '.join(changes)})" * bool(changes)


def method_names(arms: Iterable[Arm]) -> dict[Arm, str]:
    """For arms that stand side by side. Two that would get one name keep their own."""
    names = {arm: method_name(arm) for arm in arms}
    uses = Counter(names.values())
    return {arm: name if uses[name] == 1 else arm.label for arm, name in names.items()}


def data_name(arm: Arm) -> tuple[str, str]:
    """The data set, and its imbalance: the largest class over the smallest. The second is empty if it is unknown."""
    name, imbalance = arm.context.dataset or "Unnamed data", arm.context.imbalance
    if name in BENCHMARKS:
        family, usual = BENCHMARKS[name]
        return _DATA[f"{family}-lt"], imbalance or str(usual)
    if arm.config:
        data = arm.config.data
        if data.cut:
            name, imbalance = name.removesuffix(f"-imb{data.cut:g}"), f"{data.cut:g}"
        else:
            ratio = max(data.class_counts) / max(1, min(data.class_counts))
            imbalance = f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.2g}"
    for short, full in _DATA.items():
        if name == short or name.startswith(f"{short}-"):
            rest = name[len(short) + 1 :]
            return full + f" ({rest})" * bool(rest), imbalance
    return name, imbalance


def place_name(arm: Arm) -> str:
    """The data, as it follows "on" in a sentence. Empty if the source says nothing of it."""
    name, imbalance = data_name(arm)
    if not arm.context.dataset:
        return f"the data at imbalance {imbalance}" if imbalance else ""
    return name + f" at imbalance {imbalance}" * bool(imbalance)


def setting_name(arm: Arm, among: Iterable[Arm]) -> str:
    """What it was trained with. The engine and the batch size are named where they tell it from others."""
    context, alike = arm.context, [other.context for other in among if other.context.recipe == arm.context.recipe]
    epochs = f"{arm.epochs:,} epoch{'s' * (arm.epochs != 1)}"
    parts = [
        _BACKBONES.get(context.backbone, context.backbone),
        context.recipe and f"{context.recipe} recipe",
        context.engine and any(other.engine != context.engine for other in alike) and f"{context.engine} engine",
        context.batch_size
        and any(other.batch_size != context.batch_size for other in alike)
        and f"batch {context.batch_size}",
        arm.epochs and epochs,
    ]
    return ", ".join(str(part) for part in parts if part)
