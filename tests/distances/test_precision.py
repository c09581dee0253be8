import numpy as np

from msmodels.distances.precision import in_single


def test_every_half_is_widened_as_numpy_widens_it():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(256, 256).T[::-1]
    np.testing.assert_array_equal(in_single(halves), halves.astype(np.float32), strict=True)
