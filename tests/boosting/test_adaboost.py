import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from msmodels.boosting.adaboost import fit_stumps, fit_stumps_without_each_fold, margin_likelihoods


def slow_margins(rows, labels, n_rounds):
    """Freund and Schapire's algorithm, trying every stump."""
    signs, weights = 2 * labels - 1, np.full(len(rows), 1 / len(rows))
    stumps = np.array([np.where(column > value, 1, -1) for column in rows.T for value in range(256)])
    margins = np.zeros(len(rows))
    for _ in range(n_rounds):
        errors = (stumps != signs) @ weights
        best = np.argmax(np.abs(errors - 0.5).round(10))
        vote = math.log((1 - errors[best]) / errors[best]) / 2
        margins += vote * stumps[best]
        weights *= np.exp(-vote * signs * stumps[best])
        weights /= weights.sum()
    return margins


def noisy_table(seed, n_classes=2, values=256):
    rng = np.random.default_rng(seed)
    rows = rng.integers(values, size=(200, 3), dtype=np.uint8)
    score = rows @ rng.normal(size=3) + rng.normal(0, values / 3, len(rows))
    return rows, score.argsort().argsort() * n_classes // len(rows)


@given(st.integers(0, 1000))
def test_finds_the_stumps_of_the_textbook_algorithm(seed):
    rows, labels = noisy_table(seed)
    stumps = fit_stumps(rows, labels, np.ones(len(rows)), 2, 12)
    np.testing.assert_allclose(stumps.margins(rows.T)[0], slow_margins(rows, labels, 12), atol=1e-4)


def test_each_of_many_classes_is_boosted_against_the_rest():
    rows, labels = noisy_table(0, n_classes=3)
    margins = fit_stumps(rows, labels, np.ones(len(rows)), 3, 8).margins(rows.T)
    np.testing.assert_allclose(
        margins, [slow_margins(rows, 1 * (labels == k), 8) for k in range(3)], atol=1e-4
    )


def test_leaving_a_fold_out_equals_a_refit_without_it():
    rows, labels = noisy_table(1, values=4)
    folds = np.arange(len(rows)) % 3
    fits = fit_stumps_without_each_fold(rows, labels, folds, [-1, 0, 1, 2], 2, 10)
    for fold, stumps in zip([-1, 0, 1, 2], fits, strict=True):
        kept = folds != fold
        np.testing.assert_allclose(
            stumps.margins(rows[kept].T)[0], slow_margins(rows[kept], labels[kept], 10), atol=1e-4
        )


def test_separable_classes_keep_finite_votes():
    rows = np.array([[0], [1], [200], [201]], np.uint8)
    margins = fit_stumps(rows, np.array([0, 0, 1, 1]), np.ones(4), 2, 500).margins(rows.T)[0]
    assert np.isfinite(margins).all()
    assert (margins > 0).tolist() == [False, False, True, True]


def test_likelihoods_follow_the_published_formula():
    beta, alpha = -math.log(0.0005) / 25, -math.log(0.001) / 2
    squashed = (1 - math.exp(-beta * 3)) / (1 + math.exp(-beta * 3))
    expected = [math.exp(-alpha * (1 + squashed)), math.exp(-alpha * (1 - squashed))]
    assert margin_likelihoods(np.array([[3.0]]), 100)[:, 0] == pytest.approx(expected)
