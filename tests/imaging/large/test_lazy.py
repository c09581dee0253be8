import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage.measure import block_reduce

from msmodels.imaging.large import lazy, windows
from msmodels.imaging.large.lazy import LazyArray, block_means

VALUES = np.random.default_rng(0).integers(0, 256, (41, 58, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    "index", [np.s_[...], np.s_[3], np.s_[-1, 5:900], np.s_[::7, 2::3], np.s_[..., 1], np.s_[9:9], ()]
)
def test_indexing_in_small_pieces_equals_numpy(index, monkeypatch):
    monkeypatch.setattr(lazy, "_VALUES_AT_ONCE", 200)
    sizes = []

    def read(region):
        sizes.append(VALUES[region].size)
        return VALUES[region]

    assert_array_equal(LazyArray(VALUES.shape, VALUES.dtype, read)[index], VALUES[index], strict=True)
    assert max(sizes, default=0) <= 200


@pytest.mark.parametrize(("values", "tolerance"), [(VALUES, 0.5), (VALUES / np.float32(7), 1e-4)])
def test_block_means_equal_scikit_image(values, tolerance):
    expected = block_reduce(values[:39, :57], (3, 3, 1), np.mean)
    assert_allclose(block_means(values, 3, (13, 19, 3))[2:], expected[2:], atol=tolerance)


def test_windows_hold_each_label_once_and_a_budget_keeps_the_rare_class(monkeypatch):
    labels = np.full((1500, 1700), -1, np.int8)
    labels[400:1400, 300:1100], labels[20:30, 1650:1660] = 0, 1
    found, covered = windows.labelled_windows(labels), np.zeros(labels.shape, int)
    for window in found:
        covered[window.core] += 1
    assert_array_equal(covered, labels >= 0)
    assert windows.labelled_windows(labels, [np.s_[400:1400, 300:1100], np.s_[20:30, 1650:1660]]) == found
    monkeypatch.setattr(windows, "MOST_PIXELS", 800_000)
    chosen = windows.within_budget(found)
    assert len(chosen) < len(found)
    assert {number for window in chosen for number in window.classes} == {0, 1}
