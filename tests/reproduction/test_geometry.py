import numpy as np
import pytest
from scipy.spatial.distance import cdist

from msmodels.reproduction.geometry import asymmetry, negative_eigenfraction


def test_euclidean_distances_are_symmetric_and_have_no_negative_eigenvalues():
    points = np.random.default_rng(0).random((30, 4))
    assert asymmetry(cdist(points, points)) == 0
    assert negative_eigenfraction(cdist(points, points)) == pytest.approx(0, abs=1e-9)


def test_a_four_cycle_has_its_known_spectrum():
    # Its Gram matrix has the eigenvalues 2, 2, 0 and -1.
    cycle = np.array([[0, 1, 2, 1], [1, 0, 1, 2], [2, 1, 0, 1], [1, 2, 1, 0]])
    assert negative_eigenfraction(cycle) == pytest.approx(1 / 5)


def test_a_one_way_matrix_is_wholly_asymmetric():
    assert asymmetry(np.triu(np.ones((5, 5)), 1)) == pytest.approx(1)
