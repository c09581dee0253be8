from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from msmodels.descriptors.descriptor import Descriptor
from msmodels.dissimilarity.features import Features
from msmodels.dissimilarity.representation import BLOCK_ROWS, RepresentationSet, select_prototypes
from msmodels.dissimilarity.rules import Combination
from msmodels.dissimilarity.weighing import SAMPLE_SIZE, equal_quotas, weighing_sample


@dataclass(frozen=True)
class Given(Descriptor):
    scales: tuple[float, ...] = (1.0, 2.0, 4.0)
    shiftable = True


@pytest.mark.parametrize(("rule", "merge"), [("learned", np.sum), ("f", np.max)])
@pytest.mark.parametrize(("shift", "met"), [(0, [0, 1, 2]), (1, [1, 2, 2]), (-1, [0, 0, 1])])
def test_blocks_join_into_the_combination_of_each_scales_matrix(rule, merge, shift, met):
    vectors = np.random.default_rng(0).random((2 * BLOCK_ROWS + 5, 3, 4), np.float32)
    features, combination = (
        Features((Given(),), (vectors,)),
        Combination(rule, np.arange(3.0), np.full(3, 2.0)),
    )
    found = RepresentationSet(np.arange(9), features[:9], combination).dissimilarities(features, shift)
    terms = [i / 2 * cdist(vectors[:, met[i]], vectors[:9, i], "sqeuclidean") for i in range(3)]
    np.testing.assert_allclose(found, merge(terms, axis=0), 1e-3)


@pytest.mark.parametrize("sizes", [[500, 100], [16] * 20])
def test_prototypes_cover_every_mode_of_every_class(sizes):
    labels, modes = np.repeat(np.arange(len(sizes)), sizes), np.arange(sum(sizes)) % 4
    vectors = np.random.default_rng(0).normal(np.eye(4)[modes], 0.01)[:, None].astype(np.float32)
    features, combination = Features((Given((1.0,)),), (vectors,)), Combination("a", np.ones(1), np.ones(1))
    rows = select_prototypes(features.__getitem__, labels, combination, 6 * len(sizes)).rows
    assert np.bincount(labels[rows]).tolist() == [6] * len(sizes)
    assert len(set(zip(labels[rows], modes[rows], strict=True))) == 4 * len(sizes)


@given(st.lists(st.integers(1, 50), min_size=1, max_size=8), st.integers(1, 200))
def test_quotas_are_the_largest_equal_shares_that_fit(sizes, total):
    level = max((n for n in range(1, 51) if np.minimum(sizes, n).sum() <= total), default=1)
    assert equal_quotas(np.array(sizes), total).tolist() == np.minimum(sizes, level).tolist()


@pytest.mark.parametrize("n_classes", [2, 1000])
def test_weights_are_found_on_a_bounded_sample_in_which_images_have_classmates(n_classes):
    labels = np.arange(10_000) % n_classes
    rows = weighing_sample(labels)
    assert len(rows) == SAMPLE_SIZE
    assert np.unique(labels[rows], return_counts=True)[1].min() >= 4
