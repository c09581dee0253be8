import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from msmodels.scale_space.boxes import extent, overlapping_least


@given(st.tuples(*[st.integers(1, 24)] * 3), st.integers(5, 3000))
def test_tiles_are_small_enough_and_cover_each_pixel_once(shape, most):
    covered = np.zeros(shape, int)
    for box in overlapping_least(shape, most, (1, 8, 8)):
        assert 0 < covered[box].size <= most
        covered[box] += 1
    assert (covered == 1).all()


def test_a_thin_volume_is_cut_only_along_its_length():
    assert (
        list(map(extent, overlapping_least((20, 320, 800), 1_500_000, (10, 80, 80)))) == [(20, 320, 200)] * 4
    )
