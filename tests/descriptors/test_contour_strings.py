import numpy as np
import pytest
from skimage import data, transform

from msmodels.descriptors.contour_strings import ContourStrings, outline, turning_angles

HORSE = np.pad(~data.horse(), 4).astype(np.float32)


def distance(first, second, **settings):
    descriptor = ContourStrings(scales=(16.0,), **settings)
    return descriptor.distance(*(descriptor.describe(image[..., None]) for image in (first, second))).item()


def test_a_square_turns_by_right_angles():
    square = np.pad(np.ones((41, 41)), 5)
    assert np.abs(turning_angles(outline(square), np.array([8]))).tolist() == [[0, 90] * 4]


@pytest.mark.parametrize(
    "change", [np.rot90, np.fliplr, lambda x: 1 - x, lambda x: transform.rescale(x, 1.5)]
)
def test_a_turned_mirrored_inverted_or_enlarged_shape_stays_close(change):
    assert distance(HORSE, change(HORSE)) < distance(HORSE, np.pad(np.ones((41, 41)), 5)) / 4


def test_mirror_images_can_be_told_apart():
    assert distance(HORSE, np.fliplr(HORSE), mirror=False) > 4 * distance(HORSE, np.fliplr(HORSE))


def test_a_blank_image_has_a_straight_string():
    assert not ContourStrings().describe(np.zeros((9, 9, 1), np.float32))[:, 1:].any()
