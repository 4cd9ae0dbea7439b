"""Every setting of a run, declared once. The checks, `--set`, the budget comparison and the manual all come from here.

A setting's kind says what it means for a comparison. `budget` must be equal on both sides, `method` is what is
compared, and `execution` changes only the rounding or the random streams.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from skcl.options import LARGEST, Count, Options, Positive, Share, Size, Weight, joined

Kind = Literal["budget", "method", "execution"]
MAX_SEED = LARGEST

Norm = Literal["batch", "layer"]


@dataclass(frozen=True)
class About:
    """What is known of a setting beside its type. A † in `text` marks a default that is ours.

    Only some methods read an `optional` setting, and say so in `Method.reads`. The engine reads the others.
    """

    kind: Kind
    text: str
    native_only: bool = False
    optional: bool = False


def _budget(default: Any, text: str, native_only: bool = False) -> Any:
    return _declare(default, About("budget", text, native_only))


def _method(default: Any, text: str, native_only: bool = False, optional: bool = False) -> Any:
    return _declare(default, About("method", text, native_only, optional))


def _execution(default: Any, text: str, native_only: bool = False) -> Any:
    return _declare(default, About("execution", text, native_only))


def _declare(default: Any, about: About) -> Any:
    field = Field(default, description=about.text)
    field.metadata.append(about)
    return field


class Settings(Options):
    """What holds for any method. The defaults are ConCutMix's on CIFAR-100-LT at imbalance 100.

    A setting that is added needs its earlier behaviour in `skcl.runs.migration`, for the runs that lack it.
    """

    batch_size: Size = _budget(256, "Images a step")
    drop_last: bool = _budget(False, "Leave out an epoch's last, short batch, unless it is the only one", True)
    learning_rate: Positive = _budget(0.15, "After the warm-up")
    optimizer: Literal["sgd", "adamw"] = _budget(
        "sgd", "`adamw` brings a rate of 0.001 and a decay of 0.01, unless those are set too", True
    )
    momentum: Share = _budget(0.9, "Of SGD, or AdamW's β₁")
    nesterov: bool = _budget(False, "Nesterov's form of SGD's momentum", True)
    weight_decay: Weight = _budget(5e-4, "On every parameter")
    clip_norm: Weight = _budget(0.0, "A longer gradient is shortened to this length; 0 leaves it alone", True)
    schedule: Literal["step", "cosine"] = _budget("step", "How the learning rate falls")
    drop_shares: tuple[Share, ...] = _budget((0.8, 0.9), "The step schedule falls at these shares of the run †")
    drop_divisor: Positive = _budget(10.0, "What each fall divides the rate by", True)
    warmup_epochs: Count = _budget(5, "Linear, by the epoch († in `own`)")
    warmup_share: Share = _budget(0.1, "The warm-up is at most this share of the run †")

    subset_seed: Count = _budget(10, "Which images a cut keeps († in `own`)")
    subset_per_seed: bool = _budget(False, "Each seed draws its own cut, with `subset_seed` + seed", True)
    views: Literal["cifar", "mild", "crop", "photo", "imagenet"] = _budget(
        "cifar",
        "The classifier's view: a padded crop, a flip and AutoAugment; a slight turn and zoom, for all views; "
        "a padded crop and a flip; a resized crop and a flip; or those, colour jitter and RandAugment",
        True,
    )
    cutout: Count = _budget(0, "Side of one black hole in the classifier's view, at 32 pixels († in `own`)", True)
    smallest_crop: Annotated[float, Field(gt=0, le=1)] = _budget(
        0.2, "The least share of an image's area that a resized crop keeps", True
    )
    whole_images: bool = _budget(
        False,
        "Resized crops come from the whole of an image file, not its centre square; tests see the central 224 of 256",
        True,
    )
    blur_probability: Share = _budget(0.5, "Of a blur in a contrastive view", True)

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

    classifier: Literal["cosine", "linear"] = _method("cosine", "The last layer", True)
    cosine_scale: Positive = _method(30.0, "What a cosine classifier multiplies its cosines by", True)
    logit_tau: Weight = _method(0.9, "τ of logit adjustment, at both levels († in `own`)", optional=True)
    projection_dim: Size = _method(128, "Of embeddings and prototypes", optional=True)
    projection_hidden: Size = _method(512, "The hidden units of the heads that make them", True, optional=True)
    temperature: Positive = _method(0.1, "τ of the contrastive loss", optional=True)
    prototype_norm: Norm = _method("batch", "In the prototype head", True, optional=True)

    shuffle_graph: bool = _method(False, "A control: the graph's classes are permuted, anew for each seed", True)
    retraining: Count = _method(0, "Above 0, a control: the same seed with other weights and batches", True)
    extra_loss: str = _method("", "A function of your own, added to the loss")
    extra_weight: Weight = _method(1.0, "Of that term")

    workers: Count = _execution(
        12,
        "Loader workers. In the official engine their number changes the random streams. The native engine uses "
        "them for streamed images (up to 8 if not given), where their number changes nothing and is not stored",
    )
    compile: Literal["auto", "true", "false"] = _execution("auto", "`auto` compiles on a GPU only", True)
    precision: Literal["auto", "fp32", "bf16"] = _execution(
        "auto", "Of the backbone in training. `auto` is bf16 where the device has it in hardware", True
    )

    def with_options(self, options: Options) -> Any:
        """Everything that `--set` reaches in a run, as one object."""
        return joined(Settings, type(options)).model_construct(**vars(self), **vars(options))

    def images_used(self, drawn: int) -> int:
        """How many of the images that are `drawn` for an epoch it trains on."""
        return drawn - drawn % self.batch_size if self.drop_last and drawn > self.batch_size else drawn

    def steps(self, drawn: int) -> int:
        """The optimiser's steps in an epoch of that many images."""
        return math.ceil(self.images_used(drawn) / self.batch_size)

    def warmup(self, epochs: int) -> int:
        """The number of warm-up epochs in a run of `epochs`."""
        return min(self.warmup_epochs, share_of(epochs, self.warmup_share))

    def drops(self, epochs: int) -> list[int]:
        """The zero-based epochs from which the step schedule is lower."""
        return [round(share * epochs) for share in self.drop_shares]


ABOUT = {
    key: next(entry for entry in field.metadata if isinstance(entry, About))
    for key, field in Settings.model_fields.items()
}


def settings_of_kind(kind: Kind) -> frozenset[str]:
    return frozenset(key for key, about in ABOUT.items() if about.kind == kind)


def share_of(epochs: int, share: float) -> int:
    """The whole epochs in that share of a run."""
    # 0.29 * 100 is 28.999999999999996.
    return math.floor(round(share * epochs, 9))
