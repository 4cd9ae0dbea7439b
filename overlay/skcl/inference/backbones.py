"""What `--backbone` names: a model of some family, or the backbone of one of our runs."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from skcl.errors import UserError
from skcl.inference.trained import load, outside_backbone
from skcl.model.backbones.families import Backbone, Found, described
from skcl.model.backbones.resnet32 import RESNET32
from skcl.runs.folder import RunFolder, find_one_run, find_runs


def choose_backbone(source: str | None, pretrained: bool, input_size: int | None) -> Backbone | None:
    """None is ResNet-32 from random weights."""
    if source is None and pretrained:
        raise UserError("backbone_weights needs a pretrained model. Add --backbone NAME, or use --recipe frozen.")
    if source is None or (source == RESNET32.name and not pretrained):
        return None
    folder = Path(source).expanduser()
    # A model's folder has a config.json too, but nothing of a run beside it.
    if folder.is_dir() and any(run.metrics_file.exists() or _is_export(run) for run in find_runs(folder)):
        if not pretrained:
            raise UserError(f"This recipe starts from random weights, and {source} is a run. Use --recipe finetune.")
        run = find_one_run(folder)
        stamps = tuple(file.stat().st_mtime_ns for file in (run.checkpoint_file, run.weights_file) if file.exists())
        return _of_run(run.path.resolve(), input_size, stamps)
    return outside_backbone(source, pretrained, input_size)


def _is_export(folder: RunFolder) -> bool:
    return (folder.path / "export.json").exists()


@lru_cache(maxsize=2)
def _of_run(path: Path, input_size: int | None, stamps: tuple[int, ...]) -> Backbone:
    """`stamps` keeps a run that has trained on from being served as it was."""
    model = load(path, with_scores=False)
    record = model.config.backbone or RESNET32
    assert model.network.encoder
    size = input_size or model.config.settings.input_size or model.image_size
    found = Found(model.network.encoder, record.architecture, size, record.mean, record.deviation)
    backbone = described(str(path), record.family, found, pretrained=True)
    return replace(
        backbone, record=replace(backbone.record, name=f"{model.config.name}-{backbone.record.fingerprint[:6]}")
    )
