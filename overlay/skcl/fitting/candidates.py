"""What `skcl fit` chooses from: methods that learn from a frozen backbone's features in one go."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from skcl.errors import UserError
from skcl.inference.networks import new_method, new_task
from skcl.methods.base import Method, class_count_tensor
from skcl.methods.lookup import built_in
from skcl.methods.variants import find_variant
from skcl.model.network import Outputs
from skcl.plan.experiment import Experiment
from skcl.plan.naming import experiment_name
from skcl.runs.config import RunConfig

# Variants with their options. Of two that are equally good, the earlier wins.
METHODS: tuple[tuple[str, dict[str, Any]], ...] = (
    ("lda_counts", {}),
    ("lda_counts", {"shrinkage": 0.5}),
    ("text_prior", {}),
    ("logistic", {"penalty": 0.1}),
    ("logistic", {"penalty": 0.001}),
)


@dataclass(frozen=True, eq=False)
class Candidate:
    """One method on one backbone, with the `features` [N, F], `labels` [N] and `groups` [N] of the training images."""

    config: RunConfig
    features: Tensor
    labels: np.ndarray
    groups: np.ndarray | None

    @torch.no_grad()
    def trained(self, rows: np.ndarray | slice = slice(None)) -> Method:
        """On these images alone, of which it is also told the counts and groups."""
        code, labels = built_in(self.config.method), self.labels[rows]
        task = replace(
            new_task(self.config, None, code.kind.Options.among(self.config.options)),
            class_counts=class_count_tensor(np.bincount(labels, minlength=len(self.config.data.class_names))),
            groups=None if self.groups is None else self.groups[rows],
        )
        method = new_method(code, task).eval()
        method.fit(self.features[rows], torch.tensor(labels))
        return method


@torch.no_grad()
def logits_of(method: Method, features: Tensor) -> np.ndarray:
    """float [B, C]. A class that the method saw no image of is ruled out."""
    nothing = features[:, :0]
    scores = method.scores(Outputs(nothing, features, features[None], nothing[None], nothing))
    return scores.masked_fill(method.class_counts == 0, -torch.inf).numpy()


def candidates_for(experiment: Experiment, features: Tensor) -> Iterator[Candidate]:
    """Those of `METHODS` that can serve it. One that reads text needs a text tower, and names that are words."""
    train = experiment.dataset.train
    for name, changes in METHODS:
        code = built_in(find_variant(name, "native").method)
        options, called = code.kind.Options.among(changes), experiment_name(name, None, changes)
        changed = replace(experiment, variant=name, name=called, method=code, options=options, changes=tuple(changes))
        config = changed.config(0)
        try:
            code.kind.check(new_task(config, None, options))
        except UserError:
            continue
        yield Candidate(config, features, train.labels, train.groups)
