import numpy as np
import pytest
from scipy.spatial.distance import cdist

from msmodels.dissimilarity.novelty import LEAST_SENSITIVITY, ClassNovelty
from msmodels.dissimilarity.space import Space

AXES = np.eye(8)


def points(centres, deviations, count, random):
    noise = random.normal(size=(len(centres), count, len(AXES)))
    return np.concatenate(centres[:, None] + np.reshape(deviations, (-1, 1, 1)) * noise)


def fitted(train, classes):
    """The limits, and a function that says which points they flag."""
    space = Space.square(cdist(train, train, "sqeuclidean"), np.arange(len(train)) * classes // len(train))
    limits = ClassNovelty.fit(space)
    return limits, lambda queries: limits(cdist(queries, train, "sqeuclidean"), None, False) > 1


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


@pytest.mark.parametrize(("deviation", "expected"), [(0.05, True), (1, False)])
def test_a_class_that_is_left_out_is_flagged_only_if_classes_stand_apart(deviation, expected):
    limits, _ = fitted(points(AXES[:4], deviation, 8, np.random.default_rng(0)), 4)
    assert (limits.sensitivity >= LEAST_SENSITIVITY) == expected


def test_a_class_with_one_prototype_takes_its_spread_from_the_other_images():
    train, labels = points(AXES[:2], 0.1, 6, np.random.default_rng(0)), np.arange(12) // 6
    space = Space(cdist(train, train[[0, 6]], "sqeuclidean"), labels, np.arange(12), np.array([0, 6]))
    logs = np.log([space.matrix[1:6, 0], space.matrix[7:, 1]])
    expected = np.exp((logs - logs.mean()).sum(axis=1) / 7)
    np.testing.assert_allclose(ClassNovelty.fit(space).spreads, expected, rtol=0.02)


def test_novelty_follows_its_formula_with_classes_of_unequal_size():
    labels, spreads = np.array([0, 1, 0, 2, 0, 0, 1, 0, 0]), np.array([4.0, 1.0, 0.5])
    matrix = np.array([[3, 50, 1, 32, 9, 9, 60, 9, 9], [20, 9, 16, 2, 30, 30, 8, 30, 30]], np.float32)
    found = ClassNovelty(labels, spreads, 2.0, 9, 1.0)(matrix, None, False)
    np.testing.assert_allclose(found, np.sqrt([2 / 4 * np.sqrt(2 / 32), 2 / 0.5 * np.sqrt(2 / 8)]) / 2)


def test_copies_and_a_single_group_give_finite_novelty():
    for groups in (np.arange(6), np.zeros(6, int)):
        limits = ClassNovelty.fit(Space.square(np.zeros((6, 6), np.float32), np.arange(6) % 2, groups))
        assert np.isfinite(limits(np.array([[0] * 6, [1] * 6], np.float32), None, False)).all()


def test_images_from_a_new_slide_are_not_all_novel_if_training_had_a_few_slides():
    def slides(random):
        centres = np.repeat(AXES[:3], 3, axis=0) * 0.3 + random.normal(0, 0.3, (9, len(AXES)))
        return points(centres, 0.1, 15, random)

    random = np.random.default_rng(0)
    assert np.mean([fitted(slides(random), 3)[1](slides(random)) for _ in range(10)]) < 0.5
