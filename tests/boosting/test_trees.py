import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from msmodels.boosting.gradient import Binned, fit_trees
from msmodels.boosting.trees import Trees


def slow_margins(trees, table):
    margins = np.zeros((table.shape[1], trees.leaves.shape[-1]))
    for features, thresholds, leaves in zip(trees.features, trees.thresholds, trees.leaves, strict=True):
        answers = table[features] > thresholds[:, None]
        margins += leaves[2 ** np.arange(len(features))[::-1] @ answers]
    return margins.T


def boosted(table, labels, weights=None, n_trees=64, rate=0.3):
    weights = np.ones(len(labels)) if weights is None else weights
    return fit_trees(
        Binned.of(table), labels, weights, labels.max() + 1, n_trees, rate, np.random.default_rng(0)
    )


@given(
    st.integers(1, 9), st.integers(1, 8), st.sampled_from([1, 3, 8, 20]), st.sampled_from([0, 1, 1024, 2500])
)
def test_margins_are_the_sum_of_each_samples_leaves(count, depth, outputs, samples):
    rng = np.random.default_rng([count, depth])
    trees = Trees(
        rng.integers(12, size=(count, depth), dtype=np.int32),
        rng.integers(256, size=(count, depth), dtype=np.uint8),
        rng.standard_normal((count, 2**depth, outputs), np.float32),
    )
    table = rng.integers(256, size=(12, samples), dtype=np.uint8)
    used, compact = trees.compacted
    np.testing.assert_allclose(trees.margins(table), slow_margins(trees, table), atol=1e-5)
    np.testing.assert_array_equal(compact.margins(table[used]), trees.margins(table))


def test_trees_that_would_read_outside_their_arrays_are_refused():
    features, thresholds = np.array([[5]], np.int32), np.zeros((1, 1), np.uint8)
    with pytest.raises(ValueError, match="do not fit"):
        Trees(features, thresholds, np.zeros((1, 1, 1), np.float32))
    with pytest.raises(ValueError, match="feature 5"):
        Trees(features, thresholds, np.zeros((1, 2, 1), np.float32)).margins(np.zeros((5, 3), np.uint8))


def test_the_first_split_is_the_best_and_its_leaves_take_a_newton_step():
    rng = np.random.default_rng(0)
    table = rng.integers(16, size=(5, 4000), dtype=np.uint8)
    labels = 1 * (table[3] > 9)
    trees = boosted(table, labels, n_trees=1, rate=1)
    assert (trees.features[0, 0], trees.thresholds[0, 0]) == (3, 9)
    leaf = 2 ** np.arange(6)[::-1] @ (table[trees.features[0]] > trees.thresholds[0][:, None])
    steps = np.bincount(leaf, labels - 0.5, 64) / (np.bincount(leaf, minlength=64) / 4 + 20)
    np.testing.assert_allclose(trees.leaves[0, :, 0], steps, atol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 10])
@threadpool_limits.wrap(limits=1)  # On a busy machine, the peer's threads mostly wait for each other.
def test_is_about_as_accurate_as_scikit_learns_boosting(n_classes):
    rows, digits = load_digits(return_X_y=True)
    table, labels = rows.T.astype(np.uint8), digits % n_classes
    margins = boosted(table[:, ::2], labels[::2]).margins(table[:, 1::2])
    predicted = margins[0] > 0 if n_classes == 2 else margins.argmax(axis=0)
    peer = HistGradientBoostingClassifier(max_iter=12, learning_rate=0.3).fit(rows[::2], labels[::2])
    assert (predicted == labels[1::2]).mean() > peer.score(rows[1::2], labels[1::2]) - 0.02


def test_samples_without_weight_have_no_say():
    rng = np.random.default_rng(0)
    table, labels = rng.integers(256, size=(4, 600), dtype=np.uint8), rng.integers(2, size=600)
    weights = np.arange(600) % 3
    lies = np.where(weights == 0, 1 - labels, labels)
    np.testing.assert_array_equal(
        boosted(table, labels, weights).leaves, boosted(table, lies, weights).leaves
    )
