import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from msmodels.errors import InputError
from msmodels.reading.masks.files import read_mask
from msmodels.reading.masks.values import colour_value

LARGE = np.zeros((120, 160), np.uint8)
cv2.circle(LARGE, (45, 50), 32, 1, -1)
cv2.circle(LARGE, (100, 70), 36, 2, -1)

PALETTES = {
    "red": [[0, 0, 0], [255, 0, 0], [255, 0, 0]],
    "dull": [[0, 0, 0], [30, 110, 170], [30, 110, 170]],
    "two colours": [[0, 0, 0], [128, 0, 0], [0, 128, 0]],
    "on white": [[255, 255, 255], [200, 30, 30], [0, 0, 255]],
    "greys": [[0, 0, 0], [255, 255, 255], [128, 128, 128]],
}


def halved(array, resampling=Image.Resampling.BILINEAR):
    return np.asarray(Image.fromarray(array).resize((80, 60), resampling))


def assert_holds(path, palette, labels):
    mask = read_mask(path)
    expected = np.array([str(colour_value(*colour)) for colour in palette])[labels]
    found = np.array(list(map(str, mask.inventory.colours)))[mask.positions]
    assert set(found.flat) == set(expected.flat)
    assert np.mean(found == expected) > 0.98


@pytest.mark.parametrize("resampling", ["BOX", "BILINEAR", "LANCZOS"])
@pytest.mark.parametrize("name", PALETTES)
def test_a_resized_mask_holds_only_its_solid_colours(save, name, resampling):
    path = save("a.png", halved(np.uint8(PALETTES[name])[LARGE], Image.Resampling[resampling]))
    assert_holds(path, PALETTES[name], LARGE[::2, ::2])


def test_a_soft_brush_leaves_no_classes_of_its_own(save):
    blurred = cv2.GaussianBlur(np.uint8(PALETTES["two colours"])[LARGE], (0, 0), 3)
    assert_holds(save("a.png", blurred), PALETTES["two colours"], LARGE)


def test_a_colour_jpeg_saved_again_as_png_has_two_levels(save):
    with Image.open(save("a.jpg", np.uint8([[0, 0, 0], [0, 200, 0]])[LARGE.clip(0, 1)])) as image:
        mask = read_mask(save("a.png", np.asarray(image)))
    assert len(mask.inventory.values) == 2
    assert np.mean(mask.positions == (LARGE > 0)) > 0.98


def test_a_soft_mask_may_have_a_palette(save):
    image = Image.fromarray(halved(np.uint8(PALETTES["red"])[LARGE])).quantize()
    assert_holds(save("a.png", image), PALETTES["red"], LARGE[::2, ::2])


@pytest.mark.parametrize("opacity", [255, 100])
def test_paint_may_fade_out_on_a_transparent_layer(save, opacity):
    layer = np.uint8([[0, 0, 0, 0], [30, 110, 170, opacity], [200, 30, 30, opacity]])[LARGE]
    mask = read_mask(save("a.png", halved(layer)))
    assert len(mask.inventory.values) == 3
    assert np.mean(mask.positions == LARGE[::2, ::2]) > 0.98


def test_a_thin_soft_line_has_two_levels(save):
    line = cv2.line(np.zeros((60, 80, 3), np.uint8), (3, 5), (75, 50), (0, 255, 0), 1, cv2.LINE_AA)
    assert read_mask(save("a.png", line)).inventory.values == (0, "#00ff00")


def test_thin_hard_strokes_and_tiny_objects_keep_their_values(save):
    mask = np.zeros((60, 80), np.uint8)
    mask[5:30:5, 5:70] = [[50], [100], [150], [200], [250]]
    mask[40:, 40:], mask[50, 3:30:3] = 255, np.arange(1, 10) * 7
    found = read_mask(save("a.png", mask))
    assert_array_equal(np.array(found.inventory.values)[found.positions], mask)


def test_blends_of_unknown_colours_are_refused(save):
    lines = np.zeros((60, 80, 3), np.uint8)
    for row, colour in enumerate([(255, 0, 0), (0, 255, 0)]):
        cv2.line(lines, (3, 5 + 20 * row), (75, 30 + 20 * row), colour, 1, cv2.LINE_AA)
    with pytest.raises(InputError, match="soft edges"):
        read_mask(save("a.png", lines))


def test_thin_classes_with_colours_of_their_own_are_not_blends(save):
    labels = np.uint8([0, 1, 2, 3, 4]).repeat([30, 1, 1, 1, 30]) * np.ones((40, 1), np.uint8)
    image = Image.fromarray(labels)
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0, 0, 0, 128])
    assert_array_equal(read_mask(save("a.png", image)).positions, labels)
