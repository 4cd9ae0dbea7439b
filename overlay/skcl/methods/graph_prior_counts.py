"""`graph_prior` with the correction of `lda_counts`, so that the graph is all that tells it from `lda_counts`."""

from skcl.methods.graph_prior import GraphPrior
from skcl.methods.lda_counts import LDACounts


class GraphPriorCounts(LDACounts, GraphPrior):
    """The scores that are corrected come from the posterior means. Each fold fits its own prior."""
