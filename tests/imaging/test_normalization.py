import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from msmodels.errors import InputError
from msmodels.imaging.conforming.input_spec import ImageSummary, InputSpec, as_picture
from msmodels.imaging.normalization import Normalization
from msmodels.imaging.pixels import as_pixels


def fit(*arrays):
    return Normalization.fit(map(as_pixels, arrays))


def apply(training, array):
    """``array`` as a model that was trained on the images ``training`` sees it."""
    summaries = [ImageSummary.of(as_picture(image)) for image in training]
    spec = InputSpec.fit(summaries, [f"image {at}" for at in range(len(summaries))], "pixels")
    return fit(*training)(spec.conform(array).pixels)


@pytest.fixture
def band(rng):
    return rng.integers(33_001, 36_863, (64, 64)).astype(np.uint16)


def test_ordinary_photographs_are_divided_by_255(rgb):
    assert_array_equal(apply([rgb], rgb), rgb.astype(np.float32) / 255)


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (33_001, 36_863, "u2"),
        (0, 4095, "u2"),
        (-1000, 3000, "i2"),
        (1e-6, 3e-6, "f4"),
        (0, 16, "f8"),
        (0, 2, "u1"),
    ],
)
def test_any_range_keeps_its_contrast(low, high, dtype, rng):
    image = rng.uniform(low, high, (64, 64)).astype(dtype)
    values = apply([image], image)
    assert values.dtype == np.float32
    assert -0.01 < values.min() < 0.3
    assert 0.7 < values.max() < 1.01


def test_an_empty_field_stays_empty(band, rng):
    empty = rng.integers(33_001, 33_020, band.shape).astype(np.uint16)
    assert np.ptp(apply([band], empty)) < 0.01


def test_a_dark_field_stays_dark_for_a_model_of_all_sixteen_bits(grey, rng):
    assert apply([rng.integers(0, 65_536, (64, 64)).astype(np.uint16)], grey.astype(np.uint16)).max() < 0.01


def test_counts_of_zero_and_one_stay_dark(rng):
    bright, empty = rng.poisson(20, (64, 64)) * 1.0, rng.integers(0, 2, (64, 64)) * 1.0
    assert apply([bright, empty], empty).max() < 0.05


def test_hot_pixels_and_another_image_leave_the_window_alone(band):
    hot = band - 7
    hot[3, 4] = 65_535
    assert fit(band, hot) == fit(band)
    assert apply([band], hot).max() == 2


def test_stains_of_different_strength_each_keep_their_contrast(rng):
    image = (rng.random((64, 64, 3)) * [60_000, 300, 4000]).astype(np.uint16)
    assert apply([image], image).std(axis=(0, 1)).min() > 0.2


def test_a_crop_is_normalized_as_in_its_image(band):
    pixels = as_pixels(band)
    assert_array_equal(fit(band)(pixels[5:9, 7:]), fit(band)(pixels)[5:9, 7:])


def test_grey_is_repeated_for_a_colour_model_and_colour_is_luma_for_a_grey_one(grey, rgb):
    assert_allclose(apply([grey, rgb], grey), np.dstack([grey] * 3) / 255, atol=1e-6)
    assert_allclose(apply([grey], rgb)[..., 0], rgb @ [0.299, 0.587, 0.114] / 255, atol=1e-6)


def test_a_faint_tint_does_not_make_a_grey_set_colour(grey):
    assert fit(grey, np.dstack([grey, grey | 3, grey])).channels == 1


def test_transparency_shows_grey_to_a_colour_model(rgb):
    assert_allclose(apply([rgb], np.dstack([rgb, np.zeros_like(rgb[..., 0])])), 0.5)


@pytest.mark.parametrize("trained_as", ["u1", "f4"])
@pytest.mark.parametrize("given_as", ["u1", "u2", "i8", "f8"])
def test_a_cast_does_not_change_the_picture(grey, trained_as, given_as):
    values = apply([grey.astype(trained_as)], grey.astype(given_as))
    assert_allclose(values[..., 0], grey / 255, atol=1e-6)


def test_a_flat_image_has_a_window():
    for value in (0, 7.5, -3.0, 1e9):
        image = np.full((4, 4), value)
        assert 0 <= apply([image], image).max() <= 1


def test_images_that_cannot_be_compared_are_refused(grey, rgb, band):
    with pytest.raises(InputError, match="5 channels, but the model was trained on 3"):
        apply([rgb], np.dstack([rgb, rgb[..., :2]]))
    with pytest.raises(InputError, match="2 and 3 channels"):
        fit(rgb, rgb[..., :2])
    with pytest.raises(InputError, match="Save all in one type"):
        apply([grey, grey * 1.0], grey)
    with pytest.raises(InputError, match="not an export"):
        apply([band], grey)


def test_an_altered_record_is_refused():
    with pytest.raises(ValueError, match="not empty"):
        Normalization(1, (1.0,), (1.0,))
