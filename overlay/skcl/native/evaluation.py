"""Running a network over a split, as it is evaluated: in evaluation mode, in fp32, and on plain views."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from skcl.inference.scorers import Scorer
from skcl.model.network import Network, Outputs
from skcl.model.pixels import images_at_once
from skcl.native.inputs import Inputs
from skcl.native.process_group import ProcessGroup
from skcl.runs.stored_scores import keeps_logits
from skcl.scoring.answers import Answers

# Logits on their way to the host at once, which bounds the memory that many classes take.
_LOGITS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Evaluation:
    """`side` is that of the images in front of the backbone. Each process of the `group` takes a share of them."""

    network: Network
    scorer: Scorer
    side: int
    device: torch.device
    group: ProcessGroup = ProcessGroup()  # noqa: RUF009 (it is frozen)

    @torch.no_grad()
    def encoded(self, inputs: Inputs) -> Iterator[Tensor]:
        """The backbone's features, batch after batch, of this process's share."""
        network = self.network.eval()
        at_once = inputs.chunk if network.encoder is None else images_at_once(self.side, self.device)
        at_once = max(1, min(at_once, _LOGITS_AT_ONCE // network.classes))
        share = self.group.share(len(inputs.labels))
        for originals in inputs.fetch(share[start : start + at_once] for start in range(0, len(share), at_once)):
            yield network.encode(inputs.plain(originals))

    @torch.no_grad()
    def outputs(self, inputs: Inputs) -> Iterator[Outputs]:
        for features in self.encoded(inputs):
            yield self.network(features, project=self.scorer.method is not None)

    @torch.no_grad()
    def answers(self, inputs: Inputs, keep_logits: bool = False) -> Answers:
        """To every image of the split. Their logits are kept if they are few, or with `keep_logits`."""
        count, classes = len(inputs.labels), self.network.classes
        labels = inputs.labels[self.group.share(count)]
        keep_logits = keep_logits or keeps_logits(count, classes)
        parts, pending, done = [], [], 0
        self.scorer.eval()
        for outputs in self.outputs(inputs):
            pending.append(self.scorer(outputs))
            # A GPU is waited for only when enough has gathered.
            if (rows := sum(map(len, pending))) * classes >= _LOGITS_AT_ONCE or done + rows == len(labels):
                logits = torch.cat(pending).float().cpu().numpy()
                parts.append(Answers.from_logits(logits, labels[done : done + rows], keep_logits))
                pending, done = [], done + rows
        own = Answers.concatenate(parts)
        return Answers(**{name: self._gathered(values, count) for name, values in own.arrays().items()})

    def _gathered(self, values: np.ndarray, count: int) -> np.ndarray:
        if self.group.size == 1:
            return values
        return self.group.gather(torch.from_numpy(values).to(self.device), count).cpu().numpy()
