"""A method with state. Train it with `skcl train examples/running_margin.py:RunningMargin --epochs 200`."""

import torch
from pydantic import Field
from torch.nn.functional import cross_entropy

import skcl


class RunningMargin(skcl.Method):
    """A class that the model keeps getting wrong must win by a larger margin."""

    class Options(skcl.Options):
        margin: float = Field(2.0, ge=0, description="Of a class that is always wrong")
        memory: float = Field(0.9, ge=0, lt=1, description="How much of its running error a class keeps each step")

    def __init__(self, task: skcl.Task) -> None:
        super().__init__(task)
        self.register_buffer("errors", torch.ones(len(task.class_counts)))

    def loss(self, outputs: skcl.Outputs, batch: skcl.Batch) -> torch.Tensor:
        wrong = (outputs.logits.argmax(dim=1) != batch.labels).float()
        seen = batch.target.sum(dim=0)
        latest = torch.where(seen > 0, wrong @ batch.target / seen.clamp(min=1), self.errors)
        self.errors.lerp_(latest, 1 - self.options.memory)
        return cross_entropy(outputs.logits - self.options.margin * self.errors * batch.target, batch.labels)

    def end_epoch(self, epoch: int, network: torch.nn.Module) -> dict[str, float]:
        return {"running_error": self.errors.mean().item()}
