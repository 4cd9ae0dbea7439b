"""Contrastive CutMix (Pan et al., IEEE Transactions on Image Processing, 2024)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from skcl.augment.views import draw_boxes
from skcl.errors import UserError
from skcl.losses.correction import corrected_labels
from skcl.losses.labels import one_hot
from skcl.methods.base import Batch, Task, class_balanced
from skcl.methods.bcl import BCL
from skcl.model.network import Network, Outputs
from skcl.options import Share, Size, Weight
from skcl.settings import share_of


class ConCutMix(BCL):
    """BCL, with a box of a class-balanced foreground pasted into the classifier's view of half of the batches.

    The label mixes by area. In the second half of the run it also moves towards the prototypes near the mixed image.
    """

    class Options(BCL.Options):
        cutmix_probability: Share = Field(0.5, description="The share of batches that are mixed")
        correction_share: Share = Field(
            0.5, description="Label correction acts once the zero-based epoch exceeds this share of the run †"
        )
        correction_topk: Size = Field(30, description="K of label correction")
        correction_scale: Weight = Field(20 / 255, description="ω; 0 turns label correction off. `20/255` is read")

    correction: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        # ω, or 0 for a batch that is not corrected. As a tensor, so that one compiled step serves both.
        self.register_buffer("correction", torch.zeros(()), persistent=False)

    @classmethod
    def defaults_for(cls, classes: int) -> Mapping[str, Any]:
        # Upstream's K and ω are 3 and 2/255 for 10 classes, and 30 and 20/255 for 100. Others follow that line.
        return {"correction_topk": max(1, round(0.3 * classes)), "correction_scale": classes / 5 / 255}

    @classmethod
    def check(cls, task: Task) -> None:
        options, classes = task.options, len(task.class_names)
        if options.correction_topk > classes:
            raise UserError(f"correction_topk is {options.correction_topk}, but the data has only {classes} classes.")
        if options.cutmix_probability > 0 and task.class_counts.max() == 1:
            raise UserError("Label correction is undefined when every class has one training image. Add images.")
        if options.cutmix_probability > 0 and task.settings.backbone_weights == "frozen":
            raise UserError(
                "CutMix pastes pixels, and the frozen recipe has only features. "
                "Use --recipe finetune, or a variant without CutMix: bcl, skcl, or --set cutmix_probability=0."
            )

    def begin_epoch(self, epoch: int, network: Network) -> None:
        self.corrects = epoch > share_of(self.task.epochs, self.options.correction_share)

    def partners(self, labels: np.ndarray, order: np.ndarray, generator: np.random.Generator) -> np.ndarray | None:
        if self.options.cutmix_probability == 0:
            return None
        batches = np.arange(len(order)) // self.settings.batch_size
        mixed = generator.random(batches[-1] + 1) < self.options.cutmix_probability
        # One box serves a batch. With λ uniform, its sides are √(1 - λ) of the image's.
        size = self.task.image_size
        self.boxes = draw_boxes(generator, (size * np.sqrt(1 - generator.random(len(mixed)))).astype(np.int64), size)
        return np.where(mixed[batches], class_balanced(labels, len(order), generator), -1)

    def mix(self, batch: Batch) -> Batch:
        if batch.partner_inputs is None or batch.partner_labels is None:
            self.correction.zero_()
            return batch
        self.correction.fill_(self.options.correction_scale * self.corrects)
        top, left, bottom, right = self.boxes[batch.step].tolist()
        batch.inputs[: len(batch.labels), :, top:bottom, left:right] = batch.partner_inputs[..., top:bottom, left:right]
        area = (bottom - top) * (right - left) / self.task.image_size**2
        pasted = one_hot(batch.partner_labels, len(self.class_counts), batch.target.dtype)
        return batch._replace(target=(1 - area) * batch.target + area * pasted)

    def target(self, outputs: Outputs, batch: Batch) -> Tensor:
        options = self.options
        if options.cutmix_probability == 0 or options.correction_scale == 0:
            return batch.target
        mixed_images, prototypes = outputs.projections[0], outputs.raw_prototypes
        return corrected_labels(
            batch.target, mixed_images, prototypes, self.class_counts, options.correction_topk, self.correction
        )
