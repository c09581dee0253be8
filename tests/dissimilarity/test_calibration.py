import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics

from msmodels import InputError
from msmodels.dissimilarity.calibration import Calibration, miss_threshold
from msmodels.evaluation.classification import calibration_error, class_scores, confusion, miss_curve
from msmodels.evaluation.intervals import wilson_interval


def test_the_temperature_that_made_the_labels_is_found():
    random = np.random.default_rng(0)
    scores = random.normal(size=(4000, 3))
    labels = (2 * scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    calibration = Calibration.fit(scores, labels, np.bincount(labels), balanced=False)
    np.testing.assert_allclose(calibration(scores), softmax(2 * scores, axis=1), atol=0.03)


@pytest.mark.parametrize("balanced", [True, False])
def test_balancing_gives_a_rare_class_the_recall_of_a_common_one(balanced):
    labels = (np.arange(4000) < 400).astype(int)
    log_odds = 2 * np.random.default_rng(0).normal(2 * labels - 1) - np.log(9)
    scores = np.column_stack([0 * log_odds, log_odds])
    predicted = Calibration.fit(scores, labels, np.bincount(labels), balanced)(scores).argmax(axis=1)
    common, rare = metrics.recall_score(labels, predicted, average=None)
    assert (abs(common - rare) < 0.06) == balanced


def test_new_images_are_missed_at_the_chosen_rate():
    draws = np.random.default_rng(0).random((2000, 39))
    assert np.mean([miss_threshold(draw, 0.1) for draw in draws]) == pytest.approx(0.1, abs=0.005)


def test_a_miss_rate_that_too_few_images_cannot_promise_is_refused():
    with pytest.raises(InputError, match="needs 99 training images"):
        miss_threshold(np.ones(98), 0.01)


def test_calibration_error_weighs_each_bins_gap_by_its_count():
    confidence, right = np.array([1, 1, 1, 1, 0.5, 0.5]), np.array([1, 1, 1, 0, 1, 1])
    assert calibration_error(confidence, right) == pytest.approx(4 / 6 * 0.25 + 2 / 6 * 0.5)


def test_class_scores_are_scikit_learns():
    truth, predicted = np.random.default_rng(0).choice(["007", "NA", "b"], (2, 50))
    scores = class_scores(confusion(truth, predicted))
    precision, recall, _, images = metrics.precision_recall_fscore_support(truth, predicted)
    np.testing.assert_allclose(scores[["precision", "recall", "images"]].T, [precision, recall, images])


@pytest.mark.parametrize("right", [0, 17, 20])
def test_the_interval_is_scipys(right):
    expected = binomtest(right, 20).proportion_ci(method="wilson")
    assert wilson_interval(right / 20, 20) == pytest.approx(tuple(expected), abs=1e-4)


def test_the_miss_curve_counts_what_each_threshold_would_name():
    random = np.random.default_rng(0)
    is_positive, probability = random.random(40) < 0.4, random.random(40)
    most_likely = (probability > 0.5) | ((probability > 0.35) & (random.random(40) < 0.5))
    named = [most_likely | (probability >= threshold) for threshold in (1, *probability)]
    expected = {(round(1 - one[is_positive].mean(), 9), round(one[~is_positive].mean(), 9)) for one in named}
    assert set(map(tuple, miss_curve(is_positive, probability, most_likely).round(9).to_numpy())) == expected
