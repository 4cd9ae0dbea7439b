"""Every setting of a run, declared once. The checks, `--set`, the budget comparison and the manual all come from here.

A setting's kind says what it means for a comparison. `budget` must be equal on both sides, `method` is what is
compared, and `execution` changes only the rounding or the random streams.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from skcl.graph.neighbours import MemberSets
from skcl.options import LARGEST, Options

Kind = Literal["budget", "method", "execution"]
MAX_SEED = LARGEST

Count = Annotated[int, Field(ge=0, le=LARGEST)]
Size = Annotated[int, Field(gt=0, le=LARGEST)]
Weight = Annotated[float, Field(ge=0, le=LARGEST)]
Positive = Annotated[float, Field(gt=0, le=LARGEST)]
Share = Annotated[float, Field(ge=0, le=1)]
Norm = Literal["batch", "layer"]


@dataclass(frozen=True)
class About:
    """`part` names the methods that read the setting; an empty one is the engine's. A † marks a default of ours."""

    kind: Kind
    text: str
    part: str = ""
    native_only: bool = False


def _budget(default: Any, text: str, native_only: bool = False) -> Any:
    return _declare(default, About("budget", text, "", native_only))


def _method(part: str, default: Any, text: str, native_only: bool = False) -> Any:
    return _declare(default, About("method", text, part, native_only))


def _execution(default: Any, text: str, native_only: bool = False) -> Any:
    return _declare(default, About("execution", text, "", native_only))


def _declare(default: Any, about: About) -> Any:
    field = Field(default, description=about.text)
    field.metadata.append(about)
    return field


class Settings(Options):
    """The defaults are ConCutMix on CIFAR-100-LT at imbalance 100.

    A stored run that lacks a setting takes its default, so a new setting must default to the old behaviour.
    """

    batch_size: Size = _budget(256, "Images a step. The last, short batch is kept")
    learning_rate: Positive = _budget(0.15, "After the warm-up")
    momentum: Share = _budget(0.9, "Of SGD")
    weight_decay: Weight = _budget(5e-4, "On every parameter")
    clip_norm: Weight = _budget(0.0, "A longer gradient is shortened to this length; 0 leaves it alone", True)
    schedule: Literal["step", "cosine"] = _budget("step", "How the learning rate falls")
    drop_shares: tuple[Share, ...] = _budget((0.8, 0.9), "The step schedule falls at these shares of the run †")
    drop_divisor: Positive = _budget(10.0, "What each fall divides the rate by", True)
    warmup_epochs: Count = _budget(5, "Linear, by the epoch († in `own`)")
    warmup_share: Share = _budget(0.1, "The warm-up is at most this share of the run †")

    subset_seed: Count = _budget(10, "Which images a cut keeps († in `own`)")
    subset_per_seed: bool = _budget(False, "Each seed draws its own cut, with `subset_seed` + seed", True)
    views: Literal["cifar", "mild", "crop", "photo"] = _budget(
        "cifar",
        "The classifier's view: a padded crop, a flip and AutoAugment; a slight turn and zoom, for all views; "
        "a padded crop and a flip; or a resized crop and a flip",
        True,
    )
    cutout: Count = _budget(0, "Side of one black hole in the classifier's view, at 32 pixels († in `own`)", True)

    backbone_weights: Literal["random", "frozen", "finetune"] = _budget(
        "random", "Trained from nothing; pretrained and left alone; or pretrained and trained", True
    )
    backbone_rate: Positive = _budget(1.0, "The backbone's learning rate, as a share of the others'", True)
    input_size: Annotated[int, Field(ge=0, le=1024)] = _budget(
        0, "The side to which images are resized in front of the backbone; 0 leaves them as they are", True
    )
    cached_views: Annotated[int, Field(ge=0, le=64)] = _budget(
        3, "Augmented views of each image that are cached beside the plain one, with frozen weights", True
    )

    classifier: Literal["cosine", "linear"] = _method("", "cosine", "The last layer", True)
    cosine_scale: Positive = _method("", 30.0, "What a cosine classifier multiplies its cosines by", True)
    logit_tau: Weight = _method("adjustment", 0.9, "τ of logit adjustment, at both levels († in `own`)")
    projection_dim: Size = _method("contrast", 128, "Of embeddings and prototypes")
    temperature: Positive = _method("contrast", 0.1, "τ of the contrastive loss")

    prototype_norm: Norm = _method("bcl", "batch", "In the prototype head", True)
    ce_weight: Weight = _method("bcl", 2.0, "Of the cross-entropy († in `own`)")
    contrastive_weight: Weight = _method("bcl", 0.6, "Of L_BCL, and of Eq. 1 †")
    class_complement: bool = _method("bcl", True, "Prototypes are candidates in L_BCL", True)

    cutmix_probability: Share = _method("cutmix", 0.5, "The share of batches that are mixed")
    correction_share: Share = _method(
        "cutmix", 0.5, "Label correction acts once the zero-based epoch exceeds this share of the run †"
    )
    correction_topk: Size = _method("cutmix", 30, "K of label correction")
    correction_scale: Weight = _method("cutmix", 20 / 255, "ω; 0 turns label correction off. `20/255` is read")

    coarse_head: bool = _method("skcl", False, "A second classifier, over the superclasses")
    coarse_weight: Weight = _method("skcl", 0.5, "Of its cross-entropy")
    coarse_prototype_norm: Norm = _method("skcl", "layer", "In its prototype head")
    graph_weight: Weight = _method("skcl", 0.0, "w, of Eq. 1")
    graph_temperature: Positive = _method("skcl", 0.2, "τ′, of Eq. 1")
    neighbours: Size = _method("skcl", 2, "k, or all other nodes if there are fewer")
    member_sets: MemberSets = _method("skcl", "joint", "Eq. 1's prototypes; `fine` needs no coarse head")
    neighbour_weights: Literal["equal", "frequency"] = _method(
        "skcl", "equal", "`frequency` weighs neighbour j of class i by n_j/(n_i+n_j) †"
    )
    edges: Literal["all", "redundant", "surprising", "random"] = _method(
        "skcl", "all", "Which edges Eq. 1 keeps, by the confusions of a run without the graph", True
    )
    smoothing: Share = _method("skcl", 0.0, "The share of each label that moves to its neighbours")
    adaptive: bool = _method("skcl", False, "Mix the graph with what the network has learned")
    adaptive_start: Size = _method("skcl", 20, "Epochs before the first refresh")
    adaptive_every: Size = _method("skcl", 10, "Epochs between refreshes")
    adaptive_momentum: Share = _method("skcl", 0.9, "Of the running means, for each batch that holds the node †")
    adaptive_mix: Share = _method("skcl", 0.5, "The learned similarities' share")

    shuffle_graph: bool = _method("", False, "A control: the graph's classes are permuted, anew for each seed", True)
    retraining: Count = _method("", 0, "Above 0, a control: the same seed with other weights and batches", True)
    extra_loss: str = _method("", "", "A function of your own, added to the loss")
    extra_weight: Weight = _method("", 1.0, "Of that term")

    workers: Count = _execution(
        12,
        "Loader workers. In the official engine their number changes the random streams. The native engine uses "
        "them for streamed images (up to 8 if not given), where their number changes nothing and is not stored",
    )
    compile: Literal["auto", "true", "false"] = _execution("auto", "`auto` compiles on a GPU only", True)
    precision: Literal["auto", "fp32", "bf16"] = _execution(
        "auto", "Of the backbone in training. `auto` is bf16 where the device has it in hardware", True
    )

    @property
    def needs_graph(self) -> bool:
        """Whether any of SKCL's terms is on."""
        return self.coarse_head or self.graph_weight > 0 or self.smoothing > 0

    def warmup(self, epochs: int) -> int:
        """The number of warm-up epochs in a run of `epochs`."""
        return min(self.warmup_epochs, _floor(self.warmup_share * epochs))

    def drops(self, epochs: int) -> list[int]:
        """The zero-based epochs from which the step schedule is lower."""
        return [round(share * epochs) for share in self.drop_shares]

    def correction_after(self, epochs: int) -> int:
        """Label correction acts in zero-based epochs greater than this."""
        return _floor(self.correction_share * epochs)


ABOUT = {
    key: next(entry for entry in field.metadata if isinstance(entry, About))
    for key, field in Settings.model_fields.items()
}


def settings_of_kind(kind: Kind) -> frozenset[str]:
    return frozenset(key for key, about in ABOUT.items() if about.kind == kind)


def _floor(value: float) -> int:
    # 0.29 * 100 is 28.999999999999996.
    return math.floor(round(value, 9))
