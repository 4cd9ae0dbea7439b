"""The backbones of release 0.2.0. Their records lack a framing and a text tower, and the runs go on without them."""

from dataclasses import replace

from skcl.model.backbones.record import BackboneRecord


def upgraded_backbone(stored: BackboneRecord, found: BackboneRecord) -> BackboneRecord:
    """A stored record, with what it lacks taken from the same source as it is `found` today.

    Its fingerprint covered the weights alone. A timm model from the Hub was trained with arguments that were not
    stored. Its name stays, so OpenAI's CLIP keeps the GELU that it was run with.
    """
    if stored.weights:
        return stored
    architecture = stored.architecture
    if stored.family == "timm":
        architecture = architecture | {"arguments": found.architecture["arguments"]}
    return replace(stored, architecture=architecture, weights=stored.fingerprint)
