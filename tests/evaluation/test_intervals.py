import numpy as np
import pytest

from msmodels.evaluation.intervals import accuracy_interval, mean_interval, overlap_interval, wilson_interval


def test_a_group_counts_as_one_image():
    assert accuracy_interval(0.9, np.full(5, 100)) == pytest.approx(wilson_interval(0.9, 5))


@pytest.mark.parametrize("count", [2, 3, 5])
def test_the_interval_of_a_few_scores_holds_them_and_nearly_always_their_true_mean(count):
    draws = np.random.default_rng(count).normal(0.5, 0.1, (400, count))
    low, high = np.transpose([mean_interval(scores) for scores in draws])
    assert (low <= draws.min(axis=1)).all()
    assert (draws.max(axis=1) <= high).all()
    assert 0.92 < ((low < 0.5) & (high > 0.5)).mean() < 0.99


def test_the_interval_of_a_pooled_overlap_nearly_always_holds_the_true_one():
    def covers(hits):
        low, high = overlap_interval(np.array([[[900, 0], [100 - hit, hit]] for hit in hits]), 1)
        return low < 0.6 < high

    assert 0.92 < np.mean(list(map(covers, np.random.default_rng(0).integers(30, 91, (400, 8))))) < 0.99


def test_one_score_alone_could_be_anything():
    assert mean_interval(np.array([0.7, np.nan])) == overlap_interval(np.ones((1, 2, 2), int), 1) == (0, 1)
