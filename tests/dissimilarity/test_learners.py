import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import kernel_ridge
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from msmodels.dissimilarity.learned_weights import held_out_loss
from msmodels.dissimilarity.learners.linear import LinearSVM, PcaLda
from msmodels.dissimilarity.learners.ridge import PENALTY, WIDTH, KernelRidge, one_hot
from msmodels.dissimilarity.space import Learner, Space


def blobs(n_classes=3, metric="sqeuclidean"):
    """The matrices of 60 training and 60 other points to the training points, and the training labels."""
    points, labels = make_blobs(120, 8, centers=n_classes, cluster_std=7, random_state=0)
    matrix = cdist(points, points[:60], metric).astype(np.float32)
    return matrix[:60] / matrix.mean(), matrix[60:] / matrix.mean(), labels[:60]


def similarities(matrix, train):
    return np.exp(-matrix.astype(float) / (WIDTH * train.mean()))


def reference_ridge(kernel, labels):
    return kernel_ridge.KernelRidge(PENALTY, kernel="precomputed").fit(kernel, np.eye(3)[labels])


def test_ridge_is_scikit_learns():
    train, test, labels = blobs()
    expected = reference_ridge(similarities(train, train), labels).predict(similarities(test, train))
    np.testing.assert_allclose(
        KernelRidge().fit(Space.square(train, labels)).scores(test), expected, atol=3e-3
    )


def test_closed_form_held_out_scores_equal_a_refit_without_each_group():
    train, _, labels = blobs()
    groups, kernel = np.random.default_rng(0).integers(25, size=60), similarities(train, train)
    found = KernelRidge().held_out_scores(Space.square(train, labels, groups))
    for held in (groups == group for group in np.unique(groups)):
        refit = reference_ridge(kernel[~held][:, ~held], labels[~held])
        np.testing.assert_allclose(found[held], refit.predict(kernel[held][:, ~held]), atol=3e-3)


def test_ridge_on_few_prototypes_minimises_its_objective():
    train, test, labels = blobs()
    rows = np.arange(0, 60, 4)
    kernel = similarities(train[:, rows], train[:, rows])
    best = np.linalg.solve(kernel.T @ kernel + PENALTY * kernel[rows], kernel.T @ np.eye(3)[labels])
    head = KernelRidge().fit_and_score(Space(train[:, rows], labels, np.arange(60), rows))[0]
    expected = similarities(test[:, rows], train[:, rows]) @ best
    np.testing.assert_allclose(head.scores(test[:, rows]), expected, atol=3e-3)


def test_shared_normal_equations_give_the_scores_of_separate_fits():
    train, _, labels = blobs()
    space = Space(train[:, ::4], labels, np.arange(60) // 2, np.arange(0, 60, 4))
    separate = Learner.held_out_scores(KernelRidge(), space)
    np.testing.assert_allclose(KernelRidge().held_out_scores(space), separate, atol=0.03)


def test_ridge_copes_with_dissimilarities_that_are_far_from_euclidean():
    labels = np.arange(40) % 2
    matrix = (np.random.default_rng(0).random((40, 40)) + (labels[:, None] != labels)).astype(np.float32)
    scores = KernelRidge().held_out_scores(Space.square(matrix, labels))
    assert np.mean(scores.argmax(axis=1) == labels) > 0.9


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_svm_is_scikit_learns(n_classes):
    train, test, labels = blobs(n_classes, "euclidean")
    expected = SVC(kernel="linear", break_ties=True).fit(train, labels).predict(test)
    assert (LinearSVM().fit(Space.square(train, labels)).scores(test).argmax(axis=1) == expected).all()


def test_pca_and_lda_are_scikit_learns():
    train, test, labels = blobs(metric="euclidean")
    expected = make_pipeline(PCA(6), LinearDiscriminantAnalysis()).fit(train, labels).predict(test)
    assert (PcaLda(6).fit(Space.square(train, labels)).scores(test).argmax(axis=1) == expected).all()


@pytest.mark.parametrize("learner", [KernelRidge(), LinearSVM(), PcaLda()])
def test_a_group_cannot_vouch_for_itself(learner):
    """Each point has a near copy and a label that means nothing, so only a leak can beat chance."""
    random = np.random.default_rng(0)
    groups = np.arange(160) // 4
    points = random.normal(size=(40, 30))[groups] + random.normal(0, 0.01, (160, 30))
    matrix, labels = cdist(points, points).astype(np.float32), groups % 2

    def accuracy(groups):
        return np.mean(learner.held_out_scores(Space.square(matrix, labels, groups)).argmax(axis=1) == labels)

    assert accuracy(groups) < 0.7 < 0.9 < accuracy(None)


def test_the_gradient_of_the_held_out_loss_matches_finite_differences():
    train, _, labels = blobs()
    matrix, step = train.astype(float), np.random.default_rng(0).normal(0, 1e-8, train.shape)
    step += step.T
    fixed = one_hot(labels), [(np.arange(60) // 3, np.ones(60)), (np.arange(60), np.full(60, 0.5))]
    loss, by_matrix, by_temperature = held_out_loss(matrix, *fixed, 4.0)
    assert held_out_loss(matrix + step, *fixed, 4.0)[0] - loss == pytest.approx(
        (by_matrix * step).sum(), 1e-2
    )
    assert held_out_loss(matrix, *fixed, 4 * np.exp(1e-6))[0] - loss == pytest.approx(
        by_temperature / 1e6, 1e-2
    )
