"""Settings as the arguments of upstream's `main.py`."""

from argparse import Namespace
from typing import Any

from skcl.data.cifar import CIFAR
from skcl.data.record import DataRecord
from skcl.errors import UserError, listing
from skcl.methods.concutmix import ConCutMix
from skcl.recipes import nearest_script, recipe_values
from skcl.runs.config import RunConfig
from skcl.settings import Settings, share_of

SCRIPT_EPOCHS = 200


def script_name(data: DataRecord) -> str:
    """The script in upstream's `run_files` whose recipe this data gets."""
    return "{}_imb{}.sh".format(*_script_data(data))


def overrides(config: RunConfig) -> list[str]:
    """What to pass to that script: only what differs from its own values, so the recipe stays upstream's."""
    family, imbalance = _script_data(config.data)
    classes = len(CIFAR[family].class_names)
    recipe = {**ConCutMix.defaults_for(classes), **recipe_values("official", family, imbalance)}
    scripted = _values(Settings.among(recipe), ConCutMix.Options.among(recipe), SCRIPT_EPOCHS, classes)
    arguments = ["--seed", str(config.seed)]
    for key, value in _run_values(config).items():
        if value != scripted[key]:
            if key == "scaling_factor":
                value = list(value.as_integer_ratio())
            if key == "cos":
                arguments.append("--cos")
            else:
                flag = "--batch-size" if key == "batch_size" else "--wd" if key == "weight_decay" else f"--{key}"
                arguments += [flag, *map(str, value if isinstance(value, list) else [value])]
    return arguments


def verify(args: Namespace, config: RunConfig) -> None:
    """Refuse to train unless what upstream parsed is what the run's config says."""
    numerator, denominator = args.scaling_factor
    parsed = vars(args) | {"scaling_factor": numerator / denominator}
    wanted = _run_values(config) | {"seed": config.seed, "use_norm": True, "gpu": 0}
    if wrong := [f"{key} is {parsed[key]}, not {value}" for key, value in wanted.items() if parsed[key] != value]:
        raise UserError(
            f"Upstream's arguments differ from the run's settings: {listing(wrong)}. "
            "Change a setting with --set, and not in upstream's scripts."
        )


def _script_data(data: DataRecord) -> tuple[str, int]:
    return nearest_script(data.family, max(data.class_counts) / min(data.class_counts))


def _run_values(config: RunConfig) -> dict[str, Any]:
    return _values(
        config.settings, ConCutMix.Options.among(config.options), config.epochs, len(config.data.class_names)
    )


def _values(settings: Settings, options: ConCutMix.Options, epochs: int, classes: int) -> dict[str, Any]:
    return {
        "epochs": epochs,
        "num_classes": classes,
        "batch_size": settings.batch_size,
        "workers": settings.workers,
        "lr": settings.learning_rate,
        "momentum": settings.momentum,
        "weight_decay": settings.weight_decay,
        "cos": settings.schedule == "cosine",
        "schedule": settings.drops(epochs),
        "warmup_epochs": settings.warmup(epochs),
        "feat_dim": settings.projection_dim,
        "alpha": options.ce_weight,
        "beta": options.contrastive_weight,
        "temp": settings.temperature,
        "tau": settings.logit_tau,
        "cutmix_prob": options.cutmix_probability,
        "l_d_warm": share_of(epochs, options.correction_share),
        "topk": options.correction_topk,
        "scaling_factor": options.correction_scale,
    }
