import numpy as np
import pytest
from PIL import Image

from msmodels.scale_space.boxes import tiles
from msmodels.scale_space.resampling import resample


@pytest.mark.parametrize("size", [(11, 17), (30, 45), (70, 100)])
def test_each_tile_is_its_part_of_pillows_bilinear_resize(size):
    image = np.random.default_rng(0).random((30, 45), np.float32)
    expected = np.asarray(Image.fromarray(image).resize(size[::-1], Image.Resampling.BILINEAR))[None]
    for box in tiles((1, *size), 150):
        np.testing.assert_allclose(resample(image[None, None], size, box)[0], expected[box], atol=1e-5)
