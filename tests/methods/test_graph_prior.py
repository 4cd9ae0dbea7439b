"""`lda`, `graph_prior` and `graph_prior_counts`, against calculations by hand."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import multivariate_normal

from skcl.methods.graph_prior import GraphPrior, centred, fit_prior, posterior_means
from skcl.methods.graph_prior_counts import GraphPriorCounts
from skcl.methods.lda import LDA
from skcl.methods.out_of_fold import fold_numbers
from tests.support.simulated_probes import World, fitted, graph_of, scores_of

# Class means (4, 3) and (2, 1), so the centre is (3, 2). Around its mean, class 0 spreads by 3 in x and by 1 in y.
FEATURES = np.array([[7, 3], [1, 3], [4, 4], [4, 2], [2, 1]])
LABELS = np.array([0, 0, 0, 0, 1])


def test_lda_by_hand():
    # The variances are 1.8 and 0.2 of their mean. Shrunk by half they are 1.4 and 0.6.
    lda, _ = fitted(LDA, FEATURES, LABELS, shrinkage=0.5)
    # The image lies at (2, -1) from the centre, and class 0 at (1, 1).
    cosine = (2 / 1.4 - 1 / 0.6) / np.sqrt((4 / 1.4 + 1 / 0.6) * (1 / 1.4 + 1 / 0.6))
    assert cosine < 0
    np.testing.assert_allclose(scores_of(lda, [[5, 1]]), [[30 * cosine, -30 * cosine]], rtol=1e-5)


def test_lda_without_whitening_takes_the_same_image_for_the_other_class():
    lda, _ = fitted(LDA, FEATURES, LABELS, shrinkage=1)
    np.testing.assert_allclose(scores_of(lda, [[5, 1]]), 30 / np.sqrt(10) * np.array([[1, -1]]), rtol=1e-5)


@pytest.mark.parametrize("kind", [LDA, GraphPrior, GraphPriorCounts])
@pytest.mark.parametrize("embeddings", [np.eye(3), np.ones((3, 2))])
def test_one_image_a_class_with_more_features_than_images_and_a_graph_that_says_nothing(kind, embeddings):
    features = np.eye(3, 8)
    method, _ = fitted(kind, features, np.arange(3), graph_of(embeddings))
    assert scores_of(method, features).argmax(axis=1).tolist() == [0, 1, 2]


def test_the_similarity_is_centred_by_hand():
    twins = np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1]])
    np.testing.assert_allclose(centred(twins), [[0.5, 0.5, -1], [0.5, 0.5, -1], [-1, -1, 2]])


def test_a_rare_class_borrows_by_hand():
    # K = [[1, 0.5], [0.5, 1]], and K + diag(2 / n) = [[1.5, 0.5], [0.5, 3]], whose determinant is 4.25.
    found = posterior_means(np.eye(2), np.ones((2, 2)), np.array([4, 1]), share=0.5, noise=2)
    np.testing.assert_allclose(found, np.array([[2.75, 0.25], [1, 1.25]]) / 4.25)


def test_without_a_share_for_the_graph_each_mean_is_only_scaled():
    means = np.array([[1.0, 2], [3, 4]])
    found = posterior_means(means, np.ones((2, 2)), np.array([4, 1]), share=0, noise=2)
    np.testing.assert_allclose(found, means * [[4 / 6], [1 / 3]])


def drawn_means(share, noise, counts, features=400):
    generator = np.random.default_rng(0)
    similarity = centred(graph_of(generator.normal(size=(len(counts), 4))).similarity.astype(float))
    covariance = share * similarity + (1 - share) * np.eye(len(counts)) + np.diag(noise / counts)
    means = 3 * np.linalg.cholesky(covariance) @ generator.normal(size=(len(counts), features))
    return means - means.mean(axis=0), similarity, 9 * noise * features


@pytest.mark.parametrize("counts", [np.geomspace(40, 1, 30).round(), np.full(30, 5)], ids=["long-tailed", "balanced"])
@pytest.mark.parametrize(("share", "noise"), [(0, 3), (0.6, 8)])
def test_the_fit_finds_the_numbers_that_made_the_means(counts, share, noise):
    means, similarity, within = drawn_means(share, noise, counts)
    found = fit_prior(means, similarity, counts, within)
    assert found == (pytest.approx(share, abs=0.07), pytest.approx(noise, rel=0.25))


def test_the_fit_is_the_peak_of_scipys_likelihood():
    counts = np.geomspace(40, 1, 8).round()
    means, similarity, _ = drawn_means(0.5, 2, counts, features=50)
    differences = np.eye(8)[1:] - np.eye(8)[0]

    def likelihood(share, noise):
        shape = differences @ (share * similarity + (1 - share) * np.eye(8) + np.diag(noise / counts)) @ differences.T
        seen = differences @ means
        scale = (seen * np.linalg.solve(shape, seen)).mean()
        return multivariate_normal(cov=scale * shape).logpdf(seen.T).sum()

    share, noise = fit_prior(means, similarity, counts)
    around = [(share + 0.02, noise), (share - 0.02, noise), (share, noise * 1.05), (share, noise / 1.05)]
    assert likelihood(share, noise) > max(likelihood(*point) for point in around)


@pytest.mark.parametrize(("meaning", "shares", "gains"), [(0, (0, 0.05), (-1.5, 1.5)), (0.7, (0.5, 0.9), (5, 100))])
def test_the_graph_is_used_as_far_as_the_training_images_bear_it_out(meaning, shares, gains):
    world, generator = World(meaning), np.random.default_rng(0)
    graph, means = world.draw_classes(generator)
    train, (test, labels) = world.draw_images(generator, means, world.counts), world.draw_images(generator, means, 100)
    (lda, _), (prior, logged) = fitted(LDA, *train), fitted(GraphPrior, *train, graph)
    rare = labels >= 20
    before, after = (100 * (scores_of(one, test[rare]).argmax(axis=1) == labels[rare]).mean() for one in (lda, prior))
    assert shares[0] <= logged["graph_share"] <= shares[1]
    assert gains[0] <= after - before <= gains[1]


def test_the_correction_is_fitted_to_priors_that_never_saw_the_held_out_images():
    world, generator = World(0.7, classes=8, features=6), np.random.default_rng(0)
    graph, means = world.draw_classes(generator)
    counts = np.array([20, 15, 10, 7, 5, 3, 2, 1])
    (features, labels), (new, _) = (world.draw_images(generator, means, sizes) for sizes in (counts, 1))

    def terms(known, images):
        """[N, C, 3]: s, s/n and 1/n, from a `graph_prior` that knows only the classes of the `known` images."""
        classes, numbers, sizes = np.unique(labels[known], return_inverse=True, return_counts=True)
        prior, _ = fitted(GraphPrior, features[known], numbers, graph_of(np.array(graph.embeddings)[classes]))
        scores = scores_of(prior, images).astype(float)
        return np.stack([scores, scores / sizes, 0 * scores + 1 / sizes], axis=2)

    # The last class has one image, so it is never held out, and one fold lacks it.
    folds = fold_numbers(labels, None)
    held = [(folds == fold) & (labels < 7) for fold in range(5)]
    seen = np.concatenate([terms(folds != fold, features[rows])[:, :7] for fold, rows in enumerate(held)])
    truth = np.concatenate([labels[rows] for rows in held])

    def loss(weights):
        chances = log_softmax(seen @ weights, axis=1)
        balanced = -np.mean([chances[truth == label, label].mean() for label in range(7)])
        return balanced + np.sum((weights - [1, 0, 0]) ** 2) / (2 * 10**2 * len(truth))

    weights = minimize(loss, [1, 0, 0], jac="3-point", options={"gtol": 1e-9}).x
    method, logged = fitted(GraphPriorCounts, features, labels, graph)
    assert logged["graph_share"] > 0.1
    np.testing.assert_allclose(scores_of(method, new), terms(labels >= 0, new) @ weights, atol=0.01)
