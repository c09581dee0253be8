import numpy as np
import pytest
from scipy import ndimage

from msmodels.evaluation.drift import appearance, measure_drift

RNG = np.random.default_rng(0)


def texture(grain, size=48):
    field = ndimage.gaussian_filter(RNG.normal(size=(size, size, 3)), (grain, grain, 2))
    return np.clip(RNG.normal(0.5, 0.03) + 0.1 * field / field.std(), 0, 1).astype(np.float32)


def looks(images):
    return np.array([appearance(image) for image in images])


TRAINING = looks(texture(grain) for grain in [0.5, 1.0] * 30)


def drift(images):
    return measure_drift(looks(images), TRAINING, [str(n) for n in range(len(TRAINING))])


@pytest.mark.parametrize("count", [1, 10, 200])
@pytest.mark.parametrize("size", [48, 96])
def test_more_of_one_class_is_no_drift_at_any_size(count, size):
    assert drift(texture(1.0, size) for _ in range(count)).warning is None


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda image: image / 2, "less brightness"),
        (lambda image: 0.5 + (image - 0.5) / 3, "less contrast"),
        (lambda image: image * np.float32([1.3, 1, 0.9]), "more redness"),
        (lambda image: 0.5 + 3 * ndimage.gaussian_filter(image - 0.5, (3, 3, 0)), "less coarse detail"),
    ],
)
def test_a_change_of_camera_is_noticed_and_named(change, named):
    found = drift(change(texture(1.0)) for _ in range(10))
    assert named in found.warning
    assert (found.novelty > 1).all()


def test_a_lone_black_frame_is_noticed():
    assert drift([np.zeros((48, 48, 3), np.uint8)]).warning.startswith("1 of 1 new images")


def test_a_picture_looks_the_same_at_any_depth_and_as_a_volume():
    pixels = (texture(1.0) * 255).astype(np.uint8)
    for same in (pixels.astype(np.uint16) * 257, pixels / np.float32(255), pixels.reshape(4, 12, 48, 3)):
        np.testing.assert_allclose(appearance(same), appearance(pixels), atol=1e-4)


def test_the_smallest_image_has_an_appearance():
    assert np.isfinite(appearance(np.zeros((1, 1, 1), np.uint8))).all()
