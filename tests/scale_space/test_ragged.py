import cv2
import numpy as np
import pytest
from scipy import ndimage

from msmodels.scale_space.ragged import Planes

SHAPES = [(1, 1), (1, 7), (2, 2), (9, 1), (5, 4), (37, 61), (3, 2500)]
BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16


def shrunk(plane, factor):
    return cv2.resize(plane, [max(1, round(side / factor)) for side in plane.shape[::-1]])


OPERATIONS = {
    "standardised": (lambda p: p.standardised(0.01), lambda a: (a - a.mean()) / max(a.std(), 0.01)),
    "mirrored": (lambda p: p.mirrored(3), lambda a: np.pad(a, 3, "symmetric")),
    "blurred": (
        lambda p: p.blurred(19, 3.2),
        lambda a: ndimage.gaussian_filter(a, 3.2, mode="mirror", radius=9),
    ),
    "down": (
        lambda p: p.filtered([1, -2, 1], [1]),
        lambda a: ndimage.convolve1d(a, [1, -2, 1], 0, mode="mirror"),
    ),
    "halved": (lambda p: p.shrunk(2), lambda a: shrunk(a, 2)),
    "shrunk": (lambda p: p.shrunk(2**0.5), lambda a: shrunk(a, 2**0.5)),
    "thinned": (lambda p: p.filtered(BINOMIAL, BINOMIAL).thinned(), cv2.pyrDown),
}


@pytest.mark.parametrize(("ours", "reference"), OPERATIONS.values(), ids=OPERATIONS)
def test_each_plane_gets_what_a_library_gives_it_alone(ours, reference):
    images = [np.random.default_rng(0).random((*shape, 2), np.float32) for shape in SHAPES]
    for found, image in zip(ours(Planes.of_channels(images)[1]), images, strict=True):
        np.testing.assert_allclose(found, reference(image[..., 1].copy()), atol=2e-4, strict=True)
