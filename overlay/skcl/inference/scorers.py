"""The methods that turn a network's outputs into a run's scores: its own, and one that was applied afterwards."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor, nn

from skcl.errors import UserError
from skcl.graph.storage import load_graph
from skcl.inference.backbones import recorded_backbone
from skcl.inference.networks import fitting, new_method, new_task, trained_network
from skcl.inference.weights import Weights
from skcl.methods.base import Method
from skcl.methods.lookup import MethodCode, built_in, users_method
from skcl.methods.mistakes import definition, running_user_code, wrong_result
from skcl.methods.state import left_out, load_states
from skcl.model.network import Network, Outputs
from skcl.runs.config import RunConfig
from skcl.runs.folder import RunFolder
from skcl.runs.migration.hooks import attaches_hooks_late


class Scorer(nn.Module):
    """From a network's `Outputs` to scores [B, C]. With neither method, those are the classifier's logits.

    `sources` are the user's files, if either method has any.
    """

    def __init__(self, method: Method | None, posthoc: Method | None = None, sources: Sequence[Path] = ()) -> None:
        super().__init__()
        self.method, self.posthoc, self.sources = method, posthoc, sources

    def forward(self, outputs: Outputs) -> Tensor:
        for method in filter(None, (self.method, self.posthoc)):
            with running_user_code(self.sources):
                scores = method.scores(outputs)
            if not isinstance(scores, Tensor) or scores.shape != outputs.logits.shape:
                raise wrong_result(method.scores, f"scores of shape {list(outputs.logits.shape)}", scores)
            if self.sources and scores.isnan().any() and not outputs.logits.isnan().any():
                raise UserError(f"{definition(method.scores)}: it returned NaN.")
            outputs = outputs._replace(logits=scores)
        return outputs.logits


def stored_scorer(
    folder: RunFolder, config: RunConfig, weights: Weights, named: str | type[Method] | None
) -> tuple[Network, Scorer]:
    """The run's network and its scorer, with their `weights`.

    No code that a folder names is run. So a user's own method must be `named` again, if it is needed for the scores.
    """
    own, posthoc, is_needed = config.code.get("method_source", ""), config.posthoc, config.own_scores
    if named is not None and not (posthoc and posthoc.fingerprint):
        if not own:
            raise UserError(f"{folder.path} was trained by {config.variant}, which is built in. Leave out --method.")
        is_needed |= attaches_hooks_late(users_method(named, own).kind, config.edition) and bool(weights.method)
    graph = load_graph(folder.graph_file) if config.graph and is_needed else None
    sources: list[Path] = []

    def made(reference: str, fingerprint: str, options: dict[str, object]) -> Method:
        code = _code(folder, reference, fingerprint, named)
        sources.extend(code.sources)
        return new_method(code, new_task(config, graph, code.kind.Options.among(options)))

    method = made(config.method, own, config.options) if is_needed else None
    afterwards = made(posthoc.method, posthoc.fingerprint, posthoc.options) if posthoc else None
    backbone = recorded_backbone(config) if left_out(weights.network) else None
    states = weights.network, weights.method
    network = trained_network(folder, config, states, method, sources, backbone.encoder if backbone else None)
    with fitting(folder, config):
        load_states(network, afterwards, (None, weights.posthoc))
    return network, Scorer(method, afterwards, sources)


def _code(folder: RunFolder, reference: str, fingerprint: str, named: str | type[Method] | None) -> MethodCode:
    if not fingerprint:
        return built_in(reference)
    if named is None:
        raise UserError(
            f"The scores of {folder.path} come from a method of your own, {reference}. Name it again: "
            "`--method FILE.py:CLASS`, or skcl.load(..., method=...)."
        )
    return users_method(named, fingerprint)
