import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from msmodels.imaging.large import lazy
from msmodels.imaging.nodata.blank_borders import blank_pixels
from msmodels.imaging.nodata.missing import trimmed, without_blank
from msmodels.imaging.picture import Picture

FIELD = np.random.default_rng(0).integers(90, 110, (60, 80, 1), np.uint8)
ROWS, COLUMNS = np.indices(FIELD.shape[:2])


@pytest.mark.parametrize("colour", [0, 114, 255])
@pytest.mark.parametrize("widths", [((1, 1), (1, 1)), ((0, 40), (7, 0))])
def test_a_border_of_any_colour_is_cut_off(widths, colour):
    padded = np.pad(FIELD, (*widths, (0, 0)), constant_values=colour)
    labels = np.pad(COLUMNS // 70, widths)
    picture, box = trimmed(Picture(padded), labels)
    assert_array_equal(picture.pixels, FIELD)
    assert_array_equal(labels[box], COLUMNS // 70)


@pytest.mark.parametrize(
    "blank",
    [(ROWS < 20) & (COLUMNS < 30), ROWS + COLUMNS > 110, np.hypot(ROWS - 30, COLUMNS - 40) > 42],
    ids=["missing tile", "turned", "round field"],
)
def test_black_corners_are_missing_and_take_their_neighbours_values(blank):
    picture = without_blank(Picture(FIELD * ~blank[..., None]))
    assert picture.nodata[blank].all()
    assert not (picture.nodata & ~cv2.dilate(blank.view(np.uint8), np.ones((3, 3))).view(bool)).any()
    assert picture.pixels.min() >= 90


@pytest.mark.parametrize(
    "pixels",
    [
        FIELD * (np.hypot(ROWS - 30, COLUMNS - 40) < 20)[..., None],
        FIELD * (np.hypot(ROWS % 30 - 15, COLUMNS % 40 - 20) < 17)[..., None],
        FIELD.clip(104) - 104,
        (FIELD + 3 * COLUMNS[..., None] - 150).clip(0).astype(np.uint8),
        np.pad(np.full((30, 30, 1), 200, np.uint8), ((9, 9), (9, 9), (0, 0))),
    ],
    ids=["cut-out", "objects on black", "clipped noise", "fading to black", "drawing"],
)
def test_a_black_background_is_not_blank(pixels):
    assert blank_pixels(pixels) is None


def test_training_keeps_a_border_that_is_a_class_of_its_own():
    padded = np.pad(FIELD, ((9, 9), (9, 9), (0, 0)))
    assert_array_equal(trimmed(Picture(padded), np.pad(np.ones((60, 80), int), 9))[0].pixels, padded)


def test_an_image_that_is_read_by_region_loses_the_same_corner(monkeypatch):
    monkeypatch.setattr(lazy, "OVERVIEW_SIDE", 40)
    pixels = FIELD * ((ROWS > 20) | (COLUMNS > 30))[..., None]
    whole = without_blank(Picture(pixels))
    by_region = without_blank(Picture(lazy.LazyArray(pixels.shape, pixels.dtype, pixels.__getitem__)))
    assert_array_equal(by_region.nodata, whole.nodata)
    assert_array_equal(by_region.pixels[10:50, 5:], whole.pixels[10:50, 5:])
