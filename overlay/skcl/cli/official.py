"""`run_official.sh`."""

from typing import Annotated

from tyro.conf import arg

from skcl.cli.options import RunOptions
from skcl.training.experiment import prepare


def run(
    variant: Annotated[str, arg(metavar="VARIANT")],
    epochs: Annotated[int, arg(metavar="EPOCHS")],
    /,
    options: Annotated[RunOptions, arg(name="")],
) -> None:
    """Train on the patched ConCutMix code. Running it again resumes.

    For a whole stage of the paper, run `bash run_official.sh official-200` or `official-300`, with no EPOCHS.

    Args:
        variant: concutmix, skcl_full, skcl_full05, skcl_coarse, skcl_fine, skcl_adapt, skcl_ls or skcl_all.
        epochs: The length of the schedule.
    """
    from skcl.cli.training import train_seeds
    from skcl.official.launcher import project_dir, train, with_upstream
    from skcl.patchset.checkout import own_edits

    request = options.request("official", variant, epochs)
    # Before the data, so that a missing set-up does not cost a download.
    own_edits(project_dir())
    train_seeds(with_upstream(prepare(request)), options, train)
