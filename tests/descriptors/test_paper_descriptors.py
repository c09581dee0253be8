import numpy as np
import pytest
from scipy import ndimage, signal
from skimage import data

from msmodels.descriptors.filter_histograms import KNEE, LaplacianHistograms, LeungMalik
from msmodels.descriptors.smoothed_pixels import SmoothedPixels

GRASS = data.grass()[:120, :110] / np.float32(255)


def histogram(response, bins):
    return np.histogram(response / (np.abs(response) + KNEE), bins, (-1, 1))[0] / response.size


def leung_malik_responses(image, sigma):
    reach = round(12 * sigma)
    down, right = np.mgrid[-reach : reach + 1, -reach : reach + 1] / sigma
    padded = np.pad(image, reach, "symmetric")
    for angle in np.arange(6) * np.pi / 6:
        across = np.cos(angle) * right + np.sin(angle) * down
        along = np.cos(angle) * down - np.sin(angle) * right
        bell = np.exp(-(across**2 + (along / 3) ** 2) / 2)
        for derivative in (across**2 - 1, -across):
            yield signal.fftconvolve(padded, derivative * bell / bell.sum(), "valid")
    yield ndimage.gaussian_filter(image - 0.5, sigma)
    yield sigma**2 * ndimage.gaussian_laplace(image - image.mean(), sigma)


@pytest.mark.parametrize("sigma", [1.0, 2.5, 6.0])
def test_leung_malik_histograms_are_those_of_direct_filtering(sigma):
    expected = [histogram(response, 16) for response in leung_malik_responses(GRASS, sigma)]
    found = LeungMalik((sigma,)).describe(GRASS[..., None]).reshape(14, 16)
    assert np.abs(found.cumsum(axis=1) - np.cumsum(expected, axis=1)).max() < 0.025


@pytest.mark.parametrize("sigma", [1.2, 4.0])
def test_laplacian_histograms_are_those_of_scipy(sigma):
    expected = histogram(sigma**2 * ndimage.gaussian_laplace(GRASS - GRASS.mean(), sigma, truncate=6), 64)
    found = LaplacianHistograms((sigma,)).describe(GRASS[..., None])[0]
    assert np.abs(found.cumsum() - expected.cumsum()).max() < 0.02


def test_smoothed_pixels_are_those_of_scipy():
    image = GRASS[:28, :28]
    raw, smooth = SmoothedPixels((0.0, 1.5)).describe(image[..., None]).reshape(2, 28, 28)
    np.testing.assert_array_equal(raw, image)
    np.testing.assert_allclose(smooth[6:-6, 6:-6], ndimage.gaussian_filter(image, 1.5)[6:-6, 6:-6], atol=3e-3)
