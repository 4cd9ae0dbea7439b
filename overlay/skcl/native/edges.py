"""Section 4.4's interventions: which of the graph's edges the `edges_*` variants keep."""

from dataclasses import replace

import numpy as np

from skcl.graph.confusion import confusion_edges, confusion_matrix
from skcl.graph.neighbours import top_edges
from skcl.native.batches import Stream, stream
from skcl.runs.folder import Predictions
from skcl.settings import GRAPH_SETTINGS
from skcl.training.experiment import Experiment, prepare


def baseline_of(experiment: Experiment) -> Experiment | None:
    """The run without a graph whose confusions this experiment needs, if it needs any.

    It is the recipe's baseline, BCL for `own`, with those of the user's changes that do not concern the graph.
    """
    if experiment.settings.edges == "all":
        return None
    request, recipe = experiment.request, experiment.variant.recipe
    changes = {key: value for key, value in request.changes.items() if key not in GRAPH_SETTINGS}
    variant = "concutmix" if recipe == "official" else "bcl"
    # A name given to the changed variant would have been needed for its baseline too.
    name = f"{request.name}-{variant}" if request.name and changes.keys() & experiment.changes else None
    baseline = replace(request, variant=variant, recipe=recipe, changes=changes, name=name)
    return prepare(baseline, lambda _: experiment.dataset)


def kept_edges(experiment: Experiment, baseline: Predictions, seed: int) -> np.ndarray:
    """bool [C, C]. The confusions come from half B alone, so that half A stays held out."""
    assert experiment.graph
    classes, k = len(experiment.dataset.class_names), experiment.settings.neighbours
    edges = top_edges(experiment.graph.similarity[:classes, :classes], k)
    half_b = baseline.in_half_b
    known = confusion_edges(confusion_matrix(baseline.labels[half_b], baseline.predictions[half_b], classes), k)
    if experiment.settings.edges == "redundant":
        return edges & known
    surprising = edges & ~known
    if experiment.settings.edges == "surprising":
        return surprising
    kept = np.zeros_like(edges)
    kept.flat[stream(seed, 0, Stream.EDGES).choice(np.flatnonzero(edges), surprising.sum(), replace=False)] = True
    return kept
