import numpy as np
import pytest
from skimage import data

from msmodels import InputError
from msmodels.descriptors.catalogue import CATALOGUE, chosen_descriptors
from msmodels.descriptors.colour import (
    QUANTILES,
    Brightness,
    Colour,
    ColourCovariance,
    Contrast,
)
from msmodels.descriptors.smoothed_pixels import SmoothedPixels

EVERY = pytest.mark.parametrize("descriptor", chosen_descriptors(list(CATALOGUE)), ids=lambda one: one.name)
TISSUE = data.immunohistochemistry() / np.float32(255)


@EVERY
@pytest.mark.parametrize("channels", [1, 3, 5])
def test_any_image_gives_finite_vectors_of_one_length(descriptor, channels):
    random = np.random.default_rng(0)
    images = [random.random((*shape, channels), np.float32) for shape in [(1, 1), (2, 90), (33, 20)]]
    vectors = descriptor.describe_batch([*images, np.zeros((9, 9, channels), np.float32)])
    assert vectors.shape[:2] == (4, len(descriptor.scales))
    assert np.isfinite(vectors).all()


@EVERY
def test_vectors_do_not_depend_on_the_batch(descriptor):
    images = [TISSUE[50 * n :][:rows, :37].copy() for n, rows in enumerate((40, 23, 40, 5, 40))]
    np.testing.assert_array_equal(descriptor.describe_batch(images), list(map(descriptor.describe, images)))


def test_brightness_is_the_quantiles_of_the_mean_channel():
    image = TISSUE[:60, :60]
    expected = np.quantile(image.mean(axis=2), QUANTILES, method="higher")
    np.testing.assert_allclose(Brightness().describe(image)[0], expected, atol=1e-3)


@pytest.mark.parametrize("descriptor", [Colour(), ColourCovariance()])
def test_colour_tells_stains_apart_better_than_exposures(descriptor):
    image = TISSUE[:128, :128]
    usual, dim, other = descriptor.describe_batch([image, 0.7 * image, TISSUE[300:428, 300:428]])
    assert np.linalg.norm(dim - usual) < 0.2 * np.linalg.norm(other - usual)


def test_contrast_grows_with_the_variance_of_log_brightness():
    logs = np.log(TISSUE[:60, :60, :1] + 0.05)
    usual, doubled = Contrast().describe_batch([np.exp(logs) - 0.05, np.exp(2 * logs + 1) - 0.05])[:, 0]
    np.testing.assert_allclose(doubled - usual, [np.log(4), 0, np.log(4)], atol=0.05)


def test_names_and_instances_mix_and_count_once():
    chosen = chosen_descriptors(["colour", SmoothedPixels(), "pixels", Colour()])
    assert chosen == (*CATALOGUE["colour"], SmoothedPixels())


@pytest.mark.parametrize("choice", ["textures", [], SmoothedPixels, [3]])
def test_a_wrong_choice_is_refused(choice):
    with pytest.raises(InputError, match="escriptor"):
        chosen_descriptors(choice)
