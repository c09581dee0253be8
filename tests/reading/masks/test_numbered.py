import numpy as np
import pytest

from msmodels.errors import InputError

# Objects 1 and 2 touch, and 3 lies in two pieces.
OBJECTS = np.kron([[1, 2, 0, 3], [0, 0, 0, 0], [4, 0, 0, 3]], np.ones((8, 8), int))
COLOURS = np.uint8([[0, 0, 0], [200, 0, 0], [0, 90, 200], [20, 250, 0], [250, 250, 0]])


@pytest.mark.parametrize(
    ("name", "mask"),
    [
        ("a.png", np.uint8(OBJECTS)),
        ("a.png", np.uint16([0, 900, 7, 40_000, 8])[OBJECTS]),
        ("a.tif", np.float32(OBJECTS * 3)),
        ("a.png", COLOURS[OBJECTS]),
    ],
)
def test_objects_are_the_same_however_they_are_numbered(read_masks, name, mask):
    found = read_masks({name: mask}, instances=True)
    np.testing.assert_array_equal(found.masks[0], OBJECTS)
    assert found.coding.classes == ("background", "object")
    assert found.samples[0].class_pixels == (7 * 64, 5 * 64)


def test_each_region_of_a_black_and_white_mask_is_an_object(read_masks):
    found = read_masks({"a.png": np.uint8(255 * (OBJECTS > 0))}, instances=True)
    np.testing.assert_array_equal(found.masks[0][::8, ::8], [[1, 1, 0, 2], [0, 0, 0, 0], [3, 0, 0, 4]])


def test_objects_can_be_named_and_a_value_ignored(read_masks):
    settings = {"instances": True, "classes": ["cell=rest", "background=0"], "ignore": 4}
    found = read_masks({"a.png": np.uint8(OBJECTS)}, **settings)
    assert found.coding.classes == ("background", "cell")
    np.testing.assert_array_equal(found.masks[0], np.where(OBJECTS == 4, -1, OBJECTS))


def test_masks_without_background_can_be_learned_and_scored(read_masks):
    grains = {"a.png": np.uint8(np.kron([[1, 2], [3, 4]], np.ones((8, 8))))}
    coding = read_masks(grains, instances=True).coding
    np.testing.assert_array_equal(read_masks({}, instances=True, coding=coding).masks[0], grains["a.png"])


def test_several_kinds_of_object_are_refused(read_masks):
    with pytest.raises(InputError, match="one kind of object"):
        read_masks({"a.png": np.uint8(OBJECTS)}, instances=True, classes=["background=0", "a=1", "b=rest"])
