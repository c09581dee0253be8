"""The final likelihoods, and the pixels that the last stage is spared."""

import numpy as np
import pytest

from msmodels.stacking.blend import Blend
from msmodels.stacking.context.maps import as_map
from msmodels.stacking.unet.scores import probabilities


@pytest.mark.parametrize("averaged", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
def test_the_last_stage_is_asked_only_where_the_others_are_unsure(classes, averaged):
    rng, asked = np.random.default_rng(0), []
    earlier, last = rng.dirichlet([0.2] * classes, (2, 500)).swapaxes(1, 2).astype(np.float32)
    maps = as_map(earlier)
    network = rng.integers(40, 215, (1 if classes == 2 else classes, 500), np.uint8)

    def last_stage(pixels):
        asked.extend(pixels)
        return last[:, pixels]

    def voted(trees):
        product = (trees + 1e-4) ** 0.75 * (probabilities(network) + 1e-4) ** 0.25
        return product / product.sum(axis=0)

    found = Blend(averaged, 0.25, sure=0.9)(last_stage, maps, network)
    first, full = voted(maps / 65535), voted((last + maps / 65535) / 2 if averaged else last)
    sure = first.max(axis=0) > 0.9
    assert 50 < sure.sum() < 450
    assert asked == np.flatnonzero(~sure).tolist()
    np.testing.assert_allclose(found, np.where(sure, first, full), atol=1e-5)


def test_without_a_limit_the_last_stage_decides_however_sure_the_one_before_was():
    certain, last = np.uint16([[65535], [0]]), np.float32([[0.25], [0.75]])
    np.testing.assert_array_equal(Blend()(lambda _: last, certain, np.uint8([[0]])), last)
