"""The network that a run's settings describe, new or as either engine left it."""

from skcl.graph.language import Graph
from skcl.graph.storage import load_graph
from skcl.model.heads import CoarseHead
from skcl.model.network import Network
from skcl.model.weights import from_upstream
from skcl.runs.checkpoint import load_checkpoint
from skcl.runs.folder import RunFolder
from skcl.settings import Settings


def new_coarse_head(settings: Settings, graph: Graph, seed: int) -> CoarseHead:
    return CoarseHead(len(graph.superclass_names), settings.projection_dim, settings.coarse_prototype_norm, seed)


def new_network(settings: Settings, classes: int, graph: Graph | None, seed: int) -> Network:
    coarse_head = new_coarse_head(settings, graph, seed) if graph and settings.coarse_head else None
    return Network(classes, seed, settings.classifier, settings.projection_dim, settings.prototype_norm, coarse_head)


def load_network(folder: RunFolder) -> Network:
    """The run's network after its latest epoch, on the CPU."""
    config = folder.config()
    graph = load_graph(folder.graph_file) if config.settings.coarse_head else None
    network = new_network(config.settings, len(config.data.class_names), graph, config.seed)
    weights = load_checkpoint(folder.checkpoint_file)["state_dict"]
    network.load_state_dict(from_upstream(weights) if config.engine == "official" else weights)
    return network
