import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from msmodels.distances.vectors import cityblock, euclidean, squared_euclidean

METRICS = {"cityblock": cityblock, "euclidean": euclidean, "sqeuclidean": squared_euclidean}


@pytest.mark.parametrize("metric", METRICS)
@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 7, 70, 20_000]), st.sampled_from([0, 1e3]))
def test_distances_are_those_of_scipy(metric, n_queries, n_references, length, offset):
    values = np.random.default_rng(length).normal(offset, 1, (n_queries + n_references, length))
    queries, references = np.split(values.astype(np.float32), [n_queries])
    np.testing.assert_allclose(METRICS[metric](queries, references), cdist(queries, references, metric), 1e-3)


@pytest.mark.parametrize("metric", METRICS)
def test_equal_vectors_are_at_exactly_zero(metric):
    vectors = np.random.default_rng(0).random((20, 300), np.float32)
    assert not METRICS[metric](vectors, vectors).diagonal().any()
