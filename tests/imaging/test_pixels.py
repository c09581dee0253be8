import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

from msmodels.errors import InputError
from msmodels.imaging.pixels import as_pixels, digest, full_scale, mapped

grids = array_shapes(min_dims=2, max_dims=2)


@given(arrays(np.uint8, grids))
def test_a_picture_has_one_form_at_every_depth_and_layout(picture):
    opaque = np.full_like(picture, 255)
    forms = [
        picture[..., None],
        picture.astype(np.uint16) * 257,
        (picture.astype(np.uint16) * 257).astype(">u2"),
        picture / 255,
        picture * np.float32(1 / 255),
        (picture / 255).astype(np.float16),
        np.dstack([picture] * 3),
        np.dstack([picture, opaque]),
        np.dstack([picture] * 3 + [opaque]) / 255,
        np.asfortranarray(picture),
    ]
    assert {digest(as_pixels(form)) for form in forms} == {digest(picture[..., None])}


@given(st.data(), st.sampled_from(["?", "u1", "u2", "i2", "i4", "f4"]))
def test_values_keep_their_meaning_and_a_second_pass_changes_nothing(data, dtype):
    elements = {"f4": st.floats(-2, 2, width=32), "i4": st.integers(-(2**24), 2**24)}.get(dtype)
    array = data.draw(arrays(dtype, grids, elements=elements))
    pixels = as_pixels(array)
    shifted_bytes = 1 / 255 if dtype == "u2" else 1e-6
    assert_allclose(
        pixels[..., 0] / full_scale(pixels.dtype), array / full_scale(array.dtype), rtol=shifted_bytes
    )
    assert digest(as_pixels(pixels)) == digest(pixels)


def test_eight_bits_shifted_into_sixteen_are_the_same_picture(grey):
    assert_array_equal(as_pixels(grey.astype(np.uint16) << 8)[..., 0], grey)


def test_a_dim_sixteen_bit_image_stays_dim(grey):
    assert as_pixels(grey.astype(np.uint16)).dtype == np.uint16


def test_three_axes_are_channels_unless_a_volume_is_meant(rgb):
    assert as_pixels(rgb).shape == (24, 36, 3)
    assert as_pixels(rgb, volume=True).shape == (24, 36, 3, 1)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.full((4, 4), np.nan), "NaN"),
        (np.full((4, 4), np.inf, np.float16), "infinite"),
        (np.full((4, 4), 1e300), "infinite"),
        (np.zeros((0, 4)), "no pixels"),
        (np.zeros(4), "2 to 4 axes"),
        (np.zeros((4, 4), complex), "real numbers"),
        (np.zeros((2, 2, 513)), "513 channels"),
        (np.broadcast_to(np.uint8(0), (40_000, 40_000)), "1,600,000,000 pixels"),
    ],
)
def test_arrays_that_are_not_images_are_refused(array, message):
    with pytest.raises(InputError, match=message):
        as_pixels(array)


@pytest.mark.parametrize("shape", [(3000, 700), (3, 1200, 1000, 1), (2, 3, 2)])
def test_slabs_cover_an_array_once(shape, rng):
    array = rng.integers(0, 255, shape, dtype=np.uint8)
    assert_array_equal(mapped(lambda part: part + 1, array, np.uint8), array + 1)
    assert digest(array) == digest(np.asfortranarray(array)) != digest(array[::-1])


def test_a_memory_map_is_not_copied(tmp_path):
    pixels = np.lib.format.open_memmap(tmp_path / "big.npy", "w+", np.uint8, (4000, 4000, 3))
    pixels[-1, -1] = 1, 2, 3
    tracemalloc.start()
    digest(as_pixels(pixels))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pixels.nbytes / 10
