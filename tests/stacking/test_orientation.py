import numpy as np
import pytest
from scipy import ndimage

from msmodels import InputError, MSSLSegmenter
from tests.toy_scenes import QUICK


def bands(offsets):
    """Bright horizontal lines at random heights. The class lies at these ``offsets`` below each line."""
    images, masks = [], []
    for seed in range(6):
        rng, lines = np.random.default_rng(seed), np.zeros((48, 48))
        lines[rng.integers(8, 40)] = 1
        images.append(rng.normal(0.3 + 0.4 * ndimage.maximum_filter(lines, 3), 0.03))
        masks.append(sum(np.roll(lines, offset, axis=0) for offset in offsets).astype(int))
    return images, masks


def is_upright(images, masks, **settings):
    return MSSLSegmenter(n_stages=1, **QUICK, **settings).fit(images, masks).model_.cascades[0].upright


def test_images_are_upright_if_above_and_below_differ_and_not_if_things_only_lie_one_way():
    assert is_upright(*bands([2, 3, 4, 5]))
    assert not is_upright(*bands([-3, -2, 2, 3]))


def test_two_images_are_no_evidence_and_the_setting_decides():
    images, masks = bands([2, 3, 4, 5])
    assert not is_upright(images[:2], masks[:2])
    assert is_upright(images[:2], masks[:2], orientation="upright")
    assert not is_upright(images, masks, orientation="any")


def test_an_unknown_orientation_is_named():
    with pytest.raises(InputError, match=r"orientation must be.*'sideways'"):
        is_upright(*bands([2]), orientation="sideways")
