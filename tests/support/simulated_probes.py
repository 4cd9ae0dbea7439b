"""Made-up features, on which it is known how much the graph says of the classes."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import torch

from skcl.graph.descriptions import Descriptions, Node
from skcl.graph.language import Graph
from skcl.methods.base import Task, class_count_tensor
from skcl.methods.graph_prior import GraphPrior, centred, posterior_means
from skcl.methods.lda import LDA
from skcl.model.network import Outputs
from skcl.paper.probe.evidence import LOSS, PRIOR, ProbePredictions
from skcl.paper.probe.gains import measure_gains
from skcl.paper.probe.knowledge import measure_knowledge
from skcl.settings import Settings


def graph_of(embeddings):
    nodes = tuple(Node(f"class{index:02}", "made up") for index in range(len(embeddings)))
    return Graph(Descriptions(nodes), tuple(np.asarray(embeddings, float).tolist()), "made up")


def fitted(kind, features, labels, graph=None, **options):
    """The method after its `fit`, and what that logged."""
    counts, features = np.bincount(labels), torch.tensor(features, dtype=torch.float32)
    names = tuple(map(str, range(len(counts))))
    task = Task(class_count_tensor(counts), names, features.shape[1], 1, graph, Settings(), kind.Options(**options))
    method = kind(task)
    return method, method.fit(features, torch.tensor(labels))


def scores_of(method, features):
    return method.scores(Outputs(None, torch.tensor(features, dtype=torch.float32), None, None, None)).numpy()


@dataclass(frozen=True)
class World:
    """A share `meaning` of the class means' variance follows the graph. An image is its class's mean, plus noise.

    With `cut`, each seed draws its own training images. Training SKCL thousands of times would take days, so its place
    goes to the hardest case for the probe's rule: a method that always leans on its graph, beside a baseline that it
    beats whatever the graph says. `lda` and `graph_prior` stand for their corrected forms, which fit six times each.
    """

    meaning: float
    cut: bool = True
    seeds: int = 8
    classes: int = 30
    test_images: int = 30
    features: int = 24
    spread: float = 0.55

    @property
    def counts(self):
        return np.geomspace(40, 2, self.classes).round().astype(int)

    def draw_classes(self, generator):
        """The graph, and the class means [C, F]."""
        embeddings = generator.normal(size=(self.classes, 6))
        embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
        told = embeddings @ generator.normal(size=(6, self.features))
        own = generator.normal(size=told.shape)
        return graph_of(embeddings), self.spread * (np.sqrt(self.meaning) * told + np.sqrt(1 - self.meaning) * own)

    def draw_images(self, generator, means, counts):
        labels = np.repeat(np.arange(self.classes), counts)
        return means[labels] + generator.normal(size=(len(labels), self.features)), labels

    def draw(self, generator):
        graph, means = self.draw_classes(generator)
        test, labels = self.draw_images(generator, means, self.test_images)
        train = self.draw_images(generator, means, self.counts)
        rows = {arm: [] for trio in (PRIOR, LOSS) for arm in vars(trio).values()}
        for _ in range(self.seeds):
            train = self.draw_images(generator, means, self.counts) if self.cut else train
            shuffled = graph.aligned(generator.permutation(graph.class_names).tolist())
            lda, _ = fitted(LDA, *train)
            rows[PRIOR.baseline].append(scores_of(lda, test).argmax(axis=1))
            for arm, told in ((PRIOR.method, graph), (PRIOR.control, shuffled)):
                rows[arm].append(scores_of(fitted(GraphPrior, *train, told)[0], test).argmax(axis=1))
            plain = lda.means.double().numpy()
            for arm, stand_in in (
                (LOSS.baseline, plain + generator.normal(0, 0.6, plain.shape)),
                (LOSS.method, posterior_means(plain, centred(graph.similarity), self.counts, 0.6, 3)),
                (LOSS.control, posterior_means(plain, centred(shuffled.similarity), self.counts, 0.6, 3)),
            ):
                lda.means.copy_(torch.from_numpy(stand_in))
                rows[arm].append(scores_of(lda, test).argmax(axis=1))
        return ProbePredictions(
            labels, {arm: np.array(found) for arm, found in rows.items()}, self.counts, graph.similarity, 2
        )

    def claims(self, repeats):
        """The share of studies in which the probe makes each claim."""
        generator, made = np.random.default_rng(0), Counter()
        for _ in range(repeats):
            evidence = self.draw(generator)
            gains = measure_gains(evidence)
            shown = {trio: any(gain.is_shown for gain in found.values()) for trio, found in gains.items()}
            made["already known"] += measure_knowledge(evidence).answer != "not shown"
            made["graph adds"] += shown[PRIOR]
            made["loss uses it"] += shown[LOSS]
            made["either gain"] += any(shown.values())
            made["one interval above the control"] += gains[LOSS]["rarest"].over_control.sign > 0
        return {claim: count / repeats for claim, count in made.items()}
