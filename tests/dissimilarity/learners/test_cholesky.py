import numpy as np
import pytest

from msmodels.dissimilarity.learners.cholesky import Cholesky


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1, 40])
def test_a_factor_solves_and_inverts_as_numpy_does(dtype, size):
    points, right = np.random.default_rng(0).random((2, size, 3)).astype(dtype)
    matrix = np.asfortranarray(points @ points.T)
    factor, padded = Cholesky.of(matrix, 0.5), matrix + np.eye(size, dtype=dtype) / 2
    np.testing.assert_allclose(factor.solve(right), np.linalg.solve(padded, right), atol=1e-4, strict=True)
    np.testing.assert_allclose(factor.inverse(), np.linalg.inv(padded), atol=1e-4, strict=True)


def test_a_matrix_with_a_negative_eigenvalue_has_none():
    assert Cholesky.of(np.array([[0.0, 1.0], [1.0, 0.0]]), 0.5) is None
