"""`skcl train`."""

from typing import Annotated

from tyro.conf import arg

from skcl.cli.options import RunOptions


def run(
    variant: Annotated[str, arg(metavar="VARIANT|FILE.py:CLASS")],
    /,
    options: Annotated[RunOptions, arg(name="")],
    epochs: Annotated[int | None, arg(metavar="N")] = None,
    recipe: Annotated[str | None, arg(metavar="RECIPE")] = None,
    backbone: Annotated[str | None, arg(metavar="NAME|FOLDER|RUN")] = None,
) -> None:
    """Train on the native engine. Running it again resumes.

    Args:
        variant: One of those that `skcl variants` lists, or a method of your own.
        epochs: The length of the schedule. A recipe with a backbone has a usual one.
        recipe: official, own, classic, frozen, finetune, large, inaturalist or demo. The variant's own if not given, or
            frozen with --backbone.
        backbone: A timm or Hugging Face model, a folder that holds one, or a trained run.
    """
    from skcl.cli.training import train_and_print

    train_and_print(variant, options, epochs=epochs, recipe=recipe, backbone=backbone)
