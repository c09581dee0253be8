import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from msmodels.scale_space.boxes import overlapping_least, tiles
from msmodels.scale_space.gaussian import gaussian, smooth

MODES = {"edge": "nearest", "zero": "constant"}


@pytest.mark.parametrize("padding", MODES)
@pytest.mark.parametrize("sigma", [0, 0.5, 2, 4, 7, 16, 41])
@pytest.mark.parametrize("shape", [(101, 150), (3, 5)])
def test_is_within_the_stated_tolerance_of_scipy(shape, sigma, padding):
    image = (data.camera()[100 : 100 + shape[0], 150 : 150 + shape[1]] > 100).astype(np.float32)
    images = np.stack([image, 1 - image])
    expected = ndimage.gaussian_filter(images, (0, sigma, sigma), mode=MODES[padding])
    np.testing.assert_allclose(gaussian(images, sigma, padding), expected, atol=0.02)


@pytest.mark.parametrize("padding", MODES)
def test_volumes_follow_their_spacing(padding):
    volume = data.binary_blobs(40, n_dim=3, rng=0)[:9].astype(np.float32)
    level = smooth(volume[None], 5, depth_spacing=4, padding=padding)
    expected = ndimage.gaussian_filter(volume, (1.25, 5, 5), mode=MODES[padding])
    np.testing.assert_allclose(level.refine(level.values)[0], expected, atol=0.01)


@pytest.mark.parametrize("sigma", [1, 9])
def test_a_tile_has_the_values_of_the_whole(sigma):
    maps = np.random.default_rng(0).random((2, 5, 90, 75), np.float32)
    level = smooth(maps, sigma, depth_spacing=20)
    expected = level.refine(level.values)
    for box in overlapping_least(maps.shape[1:], 3000, (1, 20, 20)):
        part = smooth(maps, sigma, box, depth_spacing=20)
        np.testing.assert_allclose(part.refine(part.values), expected[:, *box], atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 100, 37), (13, 20, 21), (1, 1, 999)])
def test_tiles_cover_each_pixel_once(shape):
    visits = np.zeros(shape, int)
    for box in tiles(shape, 200):
        assert visits[box].size <= 200
        visits[box] += 1
    assert (visits == 1).all()


@pytest.mark.parametrize("sigma", [1, 8])
def test_large_maps_get_the_values_that_each_has_alone(sigma):
    maps = np.random.default_rng(0).random((5, 2, 400, 300), np.float32)
    alone = [smooth(one[None], sigma).values[0] for one in maps]
    np.testing.assert_allclose(smooth(maps, sigma).values, alone, atol=1e-6)
