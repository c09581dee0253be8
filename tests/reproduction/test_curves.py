from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from msmodels import InputError
from msmodels.dissimilarity.learners.linear import PcaLda
from msmodels.reproduction.curves import ALL_DATA, Study, draw, measure, training_sizes


@pytest.fixture
def study():
    """Only the middle one of three scales tells the classes apart."""
    rng, labels = np.random.default_rng(0), np.arange(60) % 3
    points = rng.normal(size=(3, 60, 3))
    points[1] += 5 * np.eye(3)[labels]
    stack = np.dstack([cdist(each, each) for each in points]).astype(np.float32)
    return Study(stack, np.array([1.0, 2, 4]), labels, np.arange(60), np.zeros(60, bool), PcaLda())


def test_sizes_run_from_two_to_two_thirds_or_to_all_of_a_given_split():
    names = np.repeat(["a", "b"], 30)
    assert training_sizes(names, np.zeros(60, bool)) == [2, 3, 5, 8, 13, 20]
    assert training_sizes(names, np.arange(60) % 30 < 5)[-1] == 25
    with pytest.raises(InputError, match="these classes lack: b"):
        training_sizes(names[:32], np.zeros(32, bool))


def test_a_draw_keeps_groups_whole_and_holds_the_smaller_draws(study):
    study = replace(study, groups=np.arange(60) // 6)
    (small, _), (train, test) = draw(study, 3, 0), draw(study, 7, 0)
    assert set(small) < set(train)
    assert np.bincount(study.labels[train]).tolist() == [7, 7, 7]
    assert not set(study.groups[train]) & set(study.groups[test])


def test_alpha_finds_the_scale_that_matters_from_training_objects_alone(study):
    point = measure(study, 10, 0, np.ones(3))
    assert point.alpha.argmax() == point.scales.argmax() == 1
    assert point.methods["e"] > 0.9 > point.methods["mean-scale"]

    labels, test = study.labels.copy(), draw(study, 10, 0)[1]
    scrambled = study.stack.copy()
    scrambled[test] = scrambled[test[::-1]] * 7
    other = measure(replace(study, stack=scrambled, labels=labels), 10, 0, np.ones(3))
    np.testing.assert_array_equal(other.alpha, point.alpha)


def test_only_the_all_data_variant_uses_the_leaked_alpha(study):
    honest, misled = (measure(study, 10, 0, np.array(alpha)).methods for alpha in ([0, 1.0, 0], [1.0, 0, 0]))
    assert {name for name in honest if honest[name] != misled[name]} == {f"d{ALL_DATA}", f"e{ALL_DATA}"}
