import numpy as np
import pytest
from scipy.spatial.distance import cdist

from msmodels.dissimilarity.learners.ridge import KernelRidge
from msmodels.dissimilarity.novelty import NoveltyLimits
from msmodels.dissimilarity.space import Space

AXES = np.eye(8)


def points(centres, deviations, count, random):
    noise = random.normal(size=(len(centres), count, len(AXES)))
    return np.concatenate(centres[:, None] + np.reshape(deviations, (-1, 1, 1)) * noise)


def fitted(train, classes):
    """The limits, and a function that says which points they flag."""
    space = Space.square(cdist(train, train, "sqeuclidean"), np.arange(len(train)) * classes // len(train))
    head, scores = KernelRidge().fit_and_score(space, n_jobs=1)
    limits = NoveltyLimits.fit(space, scores, True)

    def flagged(queries):
        matrix = cdist(queries, train, "sqeuclidean")
        return limits(matrix.min(axis=1), head.scores(matrix), True) > 1

    return limits, flagged


@pytest.mark.parametrize("count", [5, 40])
def test_about_one_ordinary_image_in_twenty_is_flagged(count):
    random, rates = np.random.default_rng(0), []
    for _ in range(20):
        _, flagged = fitted(points(AXES[:5], 0.15, count, random), 5)
        rates.append(flagged(points(AXES[:5], 0.15, 40, random)).mean())
    assert 0.02 < np.mean(rates) < 0.08


def test_a_new_class_beside_a_uniform_one_is_flagged_though_a_varied_one_spreads_further():
    random, deviations = np.random.default_rng(0), [0.02, 0.2]
    _, flagged = fitted(points(3 * AXES[:2], deviations, 10, random), 2)
    assert flagged(points(3 * AXES[:1] + 0.4 * AXES[7], 0.02, 20, random)).all()
    assert flagged(points(3 * AXES[:2], deviations, 50, random)).mean() < 0.15


@pytest.mark.parametrize(
    ("count", "deviation", "expected"),
    [(8, 0.05, [True, True]), (8, 1, [False, True]), (2, 0.05, [False, False])],
)
def test_a_verdict_needs_enough_images_and_classes_that_stand_apart(count, deviation, expected):
    limits, _ = fitted(points(AXES[:4], deviation, count, np.random.default_rng(0)), 4)
    assert limits.conclusive(np.array([False, True])).tolist() == expected


def test_a_class_with_one_prototype_takes_its_spread_from_the_other_images():
    train, labels = points(AXES[:2], 0.1, 6, np.random.default_rng(0)), np.arange(12) // 6
    space = Space(cdist(train, train[[0, 6]], "sqeuclidean"), labels, np.arange(12), np.array([0, 6]))
    limits = NoveltyLimits.fit(space, np.eye(2)[labels], True)
    logs = np.log([space.matrix[1:6, 0], space.matrix[7:, 1]])
    np.testing.assert_allclose(limits.spreads, np.exp((logs - logs.mean()).sum(axis=1) / 6), rtol=0.02)


def test_images_from_a_new_slide_are_not_all_novel_if_training_had_a_few_slides():
    def slides(random):
        centres = np.repeat(AXES[:3], 3, axis=0) * 0.3 + random.normal(0, 0.3, (9, len(AXES)))
        return points(centres, 0.1, 15, random)

    random = np.random.default_rng(0)
    assert np.mean([fitted(slides(random), 3)[1](slides(random)) for _ in range(10)]) < 0.5
