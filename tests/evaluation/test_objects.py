import numpy as np
import pytest
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from msmodels.evaluation.intervals import f1_interval
from msmodels.evaluation.objects import COUNTS, THRESHOLDS, Matching, f1_scores, object_metrics


def counted(truth, found):
    return dict(zip(COUNTS, Matching.of(np.array([truth]), np.array([found])).counts.tolist(), strict=True))


def test_f1_is_that_of_the_best_assignment():
    rng = np.random.default_rng(0)
    field = ndimage.gaussian_filter(rng.normal(size=(80, 80)), 2)
    truth, found = (ndimage.label(own > 0.1)[0] for own in (field, field + rng.normal(0, 0.02, field.shape)))
    ours, theirs = (np.equal.outer(np.arange(1, own.max() + 1), own.ravel()) * 1.0 for own in (truth, found))
    shared = ours @ theirs.T
    ious = shared / (ours.sum(axis=1)[:, None] + theirs.sum(axis=1) - shared)
    matched = ious[linear_sum_assignment(-ious)]
    expected = [2 * np.sum(matched >= threshold) / sum(ious.shape) for threshold in THRESHOLDS]
    assert len(set(expected)) > 4
    np.testing.assert_allclose(f1_scores(Matching.of(truth, found).counts), expected)


def test_each_kind_of_mistake_is_counted():
    counts = counted([1, 1, 2, 2, 0, 3, 3, 3, 3, 0, 4, 0, 0], [1, 1, 1, 1, 0, 2, 2, 3, 3, 0, 0, 0, 4])
    assert [counts[kind] for kind in ("merged", "split", "missed", "false")] == [2, 1, 1, 1]
    assert counts["found_0.50"] == 2  # Of two halves, only one is the match.


def test_objects_on_unlabelled_pixels_count_only_if_they_match():
    counts = counted([1, -1, -1, -1, -1, -1, 0, 0], [1, 1, 1, 0, 2, 2, 2, 0])
    assert [counts[name] for name in ("true", "predicted", "found_0.95", "false")] == [1, 1, 1, 0]


def test_counting_errors_of_different_images_do_not_cancel():
    pairs = ([1, 0, 2], [1, 0, 0]), ([1, 0, 0], [1, 0, 2])
    metrics = object_metrics(np.array([list(counted(*pair).values()) for pair in pairs]))
    assert metrics["counting_error"] == pytest.approx(2 / 3)


@pytest.mark.parametrize("groups", [1, 6])
def test_the_interval_holds_the_f1(groups):
    found = np.arange(70, 70 + 3 * groups, 3)
    low, high = f1_interval(found, np.full(groups, 100), np.full(groups, 90))
    assert 0.6 < low < 2 * found.mean() / 190 < high < 0.9
