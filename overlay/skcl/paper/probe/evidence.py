"""What the probe's answers rest on: each arm's test predictions, and the graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from skcl.comparison.caveats import data_notes, precision_notes
from skcl.comparison.results import RUN_FOLDERS, Arm, context_titles
from skcl.comparison.run_folders import read_run_folders, read_scores
from skcl.errors import UserError
from skcl.graph.neighbours import NEIGHBOURS
from skcl.graph.storage import load_graph
from skcl.names import name_key
from skcl.runs.config import RunConfig
from skcl.runs.folder import RunFolder
from skcl.scoring.shots import class_groups


@dataclass(frozen=True)
class Trio:
    """The names of a method without the graph, with it, and with its classes shuffled."""

    baseline: str
    method: str
    control: str


PRIOR = Trio("lda_counts", "graph_prior_counts", "graph_prior_counts_shuffled")
LOSS = Trio("bcl", "skcl", "skcl_shuffled")


@dataclass(frozen=True, eq=False)
class ProbePredictions:
    """`labels` is [N]. `predictions` holds [S, N] for each arm, of the weights that were kept, and row s is one seed's.

    `class_counts` is [C], of training images, and `similarity` [C, C]. SKCL uses `k` neighbours.
    """

    labels: np.ndarray
    predictions: Mapping[str, np.ndarray]
    class_counts: np.ndarray
    similarity: np.ndarray
    k: int

    @property
    def groups(self) -> dict[str, np.ndarray]:
        """A mask [C] for `all`, and for each other group that has test images and is not all of them."""
        tested = np.bincount(self.labels, minlength=len(self.class_counts)) > 0
        parts = {"rarest": rarest(self.class_counts), **class_groups(self.class_counts)}
        return {"all": tested} | {
            name: part & tested for name, part in parts.items() if 0 < (part & tested).sum() < tested.sum()
        }

    def is_the_same_on_every_seed(self, arm: str) -> bool:
        return bool((self.predictions[arm] == self.predictions[arm][0]).all())


@dataclass(frozen=True)
class ProbeSetup:
    """How the runs were made. `config` is one of `skcl`'s, and `graph_shares` each arm's mean fitted a."""

    title: str
    config: RunConfig
    seeds: Sequence[int]
    credit: str
    has_superclasses: bool
    graph_shares: Mapping[str, float]
    notes: Sequence[str]


def rarest(class_counts: np.ndarray) -> np.ndarray:
    """bool [C]: as near to the rarest third of the classes as can be, without parting classes of one size."""
    sizes, classes = np.unique(class_counts, return_counts=True)
    return class_counts <= sizes[np.abs(3 * classes.cumsum() - len(class_counts)).argmin()]


def read_probe(folders: Mapping[str, Sequence[RunFolder]]) -> tuple[ProbePredictions, ProbeSetup]:
    """`folders` holds the runs of each arm of `PRIOR` and `LOSS`, on the same seeds. Every one must count."""
    arms = {name: _whole_arm(runs) for name, runs in folders.items()}
    config, seeds = arms[LOSS.method].config, sorted(arms[LOSS.method].runs)
    assert config
    for seed in seeds:
        made = [arm.runs[seed].config for arm in arms.values()]
        if len({(one.data.fingerprint, one.backbone and one.backbone.fingerprint) for one in made if one}) > 1:
            raise UserError(
                f"The runs of seed {seed} differ in their images or in how the backbone saw them, as when an earlier "
                "release began the probe. Give it another --out."
            )
    # In the order of their names, as in `skcl redundancy`, so that both break a tie alike.
    order = np.argsort([name_key(name) for name in config.data.class_names])
    rank, names = np.argsort(order), [config.data.class_names[index] for index in order]
    graph = load_graph(folders[LOSS.method][0].graph_file).aligned(names)
    stored = {name: [arm.runs[seed].scores["test"] for seed in seeds] for name, arm in arms.items()}
    evidence = ProbePredictions(
        labels=rank[stored[LOSS.method][0].labels],
        predictions={name: rank[np.array([one.predictions for one in runs])] for name, runs in stored.items()},
        class_counts=np.array(config.data.class_counts)[order],
        similarity=graph.similarity[: len(names), : len(names)],
        k=config.values["neighbours"] or NEIGHBOURS,
    )
    shares = {
        name: fmean(folder.metrics()[-1]["graph_share"] for folder in folders[name])
        for name in (PRIOR.method, PRIOR.control)
    }
    context = arms[LOSS.method].context
    notes = [*data_notes([config]), *precision_notes([arms[name] for name in vars(LOSS).values()])]
    title = context_titles([context], brief=True)[context]
    return evidence, ProbeSetup(title, config, seeds, graph.credit, len(graph.superclass_names) > 1, shares, notes)


def _whole_arm(folders: Sequence[RunFolder]) -> Arm:
    results = read_run_folders(folders)
    read_scores(results.arms)
    if problems := [*results.strays[RUN_FOLDERS], *(problem for arm in results.arms for _, problem in arm.left_out)]:
        first = problems[0]
        raise UserError(f"The probe needs every run whole, and this is {first.state}: {first.where}. {first.detail}")
    [arm] = results.arms
    return arm
