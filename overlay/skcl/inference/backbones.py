"""What `--backbone` names: a model of some family, or the backbone of one of our runs."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import torch

from skcl.errors import UserError
from skcl.inference.networks import fitting
from skcl.inference.weights import below, stored_weights
from skcl.methods.state import left_out
from skcl.model.backbones.families import Backbone, Found, described, family, find_backbone
from skcl.model.backbones.record import BackboneRecord
from skcl.model.backbones.resnet32 import RESNET32
from skcl.runs.config import RunConfig
from skcl.runs.folder import RunFolder, find_one_run, find_runs
from skcl.runs.migration.backbone import upgraded_backbone


def choose_backbone(
    source: str | None, pretrained: bool, input_size: int | None, family_name: str | None = None
) -> Backbone | None:
    """None is ResNet-32 from random weights. `family_name` decides where two libraries can load the source."""
    if source is None and pretrained:
        raise UserError("backbone_weights needs a pretrained model. Add --backbone NAME, or use --recipe frozen.")
    if source is None or (source == RESNET32.name and not pretrained):
        return None
    folder = Path(source).expanduser()
    if not folder.exists():
        return _named_backbone(source, pretrained, input_size, family_name)
    # A model's folder has a config.json too, but nothing of a run beside it.
    if not any(run.metrics_file.exists() or run.export_file.exists() for run in find_runs(folder, exports=True)):
        return find_backbone(source, pretrained, input_size, family_name)
    if not pretrained:
        raise UserError(f"This recipe starts from random weights, and {source} is a run. Use --recipe finetune.")
    run = find_one_run(folder)
    stamps = tuple(file.stat().st_mtime_ns for file in (run.checkpoint_file, run.weights_file) if file.exists())
    return _of_run(run.path.resolve(), input_size, stamps)


def recorded_backbone(config: RunConfig) -> Backbone | None:
    """The backbone that the run began with, from where it was found. A frozen run keeps no copy of it."""
    if not (record := config.backbone):
        return None
    pretrained = config.settings.backbone_weights != "random"
    found = choose_backbone(record.source, pretrained, record.input_size, record.family)
    if not (backbone := found and _as_recorded(record, found)):
        raise UserError(f"The weights of {record.source} have changed since this run began. Restore them.")
    return backbone


def continued_backbone(earlier: RunConfig, found: Backbone) -> Backbone:
    """`found` as an `earlier` run uses it, with the preprocessing that it began with, if they have the same weights."""
    if not (record := earlier.backbone):
        return found
    source, pretrained = found.record.source, earlier.settings.backbone_weights != "random"
    is_alike = record.family == found.record.family
    again = found if is_alike else choose_backbone(source, pretrained, record.input_size, record.family)
    return (again and _as_recorded(replace(record, source=source), again)) or found


def _as_recorded(record: BackboneRecord, found: Backbone) -> Backbone | None:
    """None if its weights are others."""
    if record.family != found.record.family:
        return None
    record, encoder, kind = upgraded_backbone(record, found.record), found.encoder, family(record.family)
    if record.weights != found.record.weights:
        return None
    if kind.behaviour(record.architecture) != kind.behaviour(found.record.architecture):
        with torch.random.fork_rng(devices=[]):
            encoder = kind.build(record.architecture).eval()
        encoder.load_state_dict(found.encoder.state_dict())
    return Backbone(record, encoder)


@lru_cache(maxsize=2)
def _named_backbone(source: str, pretrained: bool, input_size: int | None, family_name: str | None) -> Backbone:
    """A name is loaded once for a whole study."""
    return find_backbone(source, pretrained, input_size, family_name)


@lru_cache(maxsize=2)
def _of_run(path: Path, input_size: int | None, stamps: tuple[int, ...]) -> Backbone:
    """`stamps` keeps a run that has trained on from being served as it was."""
    config = (folder := RunFolder(path)).config()
    record = config.backbone or RESNET32
    if config.own_network and config.settings.backbone_weights != "frozen":
        raise UserError(f"{path} cannot be a backbone, since {config.variant} builds a network of its own.")
    state = stored_weights(folder, config).network
    if weights := below(state, "encoder"):
        if left_out(state) and (pretrained := recorded_backbone(config)):
            weights = pretrained.encoder.state_dict() | weights
        with torch.random.fork_rng(devices=[]):
            encoder = family(record.family).build(record.architecture)
        with fitting(folder, config):
            encoder.load_state_dict(weights)
    else:
        frozen = recorded_backbone(config)
        assert frozen
        record, encoder = frozen.record, frozen.encoder
    size = input_size or config.settings.input_size or config.data.image_size
    found = Found(encoder, record.architecture, size, record.mean, record.deviation, record.framing, record.channels)
    backbone = described(str(path), record.family, found, pretrained=True)
    return replace(backbone, record=replace(backbone.record, name=f"{config.name}-{backbone.record.weights[:6]}"))
