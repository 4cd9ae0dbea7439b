"""`skcl train`."""

from typing import Annotated

from tyro.conf import arg

from skcl.cli.options import RunOptions
from skcl.training.experiment import prepare


def run(
    variant: Annotated[str, arg(metavar="VARIANT")],
    /,
    epochs: Annotated[int, arg(metavar="N")],
    options: Annotated[RunOptions, arg(name="")],
    recipe: Annotated[str | None, arg(metavar="own|official|demo")] = None,
) -> None:
    """Train on the native engine. Running it again resumes.

    Args:
        variant: One of those that `skcl variants` lists.
        epochs: The length of the schedule.
        recipe: Needed only for concutmix, which both own and official have.
    """
    experiment = prepare(options.request("native", variant, epochs, recipe))

    from skcl.cli.training import train_seeds
    from skcl.native.edges import baseline_of
    from skcl.native.trainer import train

    train_seeds(experiment, options, train, baseline_of(experiment))
