import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal
from PIL import Image
from pydantic import ValidationError

from msmodels.errors import InputError
from msmodels.model_file.records import flatten, rebuild
from msmodels.reading.coding import MaskCoding
from msmodels.reading.images import read_image
from msmodels.reading.mask_writing import mask_suffix, write_mask
from msmodels.reading.masks import tally
from msmodels.reading.settings import MaskReading

COLOURS = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 0], [128, 128, 128]], np.uint8)
DISC = (np.hypot(*np.ogrid[-20:20, -30:30]) < 14).astype(np.uint8)
BANDS = np.arange(4, dtype=np.uint8).repeat(15) * np.ones((40, 1), np.uint8)


def indexed(indices, colours=COLOURS):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.asarray(colours, np.uint8).tobytes())
    return image


TWO_LEVELS = {
    "ones.png": DISC,
    "white.png": DISC * 255,
    "deep.png": DISC * np.uint16(65535),
    "bit.png": DISC > 0,
    "float.tif": DISC.astype(np.float32),
    "bool.npy": DISC > 0,
    "rgb.png": np.dstack([DISC * 255] * 3),
    "lossy.jpg": DISC * 255,
    "grey.gif": DISC * 255,
    "palette.png": indexed(DISC, [[0] * 3, [255] * 3]),
    "reversed.png": indexed(1 - DISC, [[255] * 3, [0] * 3]),
    "alpha.png": np.dstack([DISC * 0] * 3 + [DISC * 255]),
    "soft.png": cv2.GaussianBlur(DISC * 255, (3, 3), 0.5),
}


@pytest.mark.parametrize("name", TWO_LEVELS)
def test_two_levels_are_the_same_classes_however_they_are_saved(read_masks, name):
    dataset = read_masks({name: TWO_LEVELS[name]})
    assert dataset.coding.classes == ("background", "foreground")
    assert_array_equal(dataset.masks[0], DISC)
    assert_array_equal(
        read_masks(TWO_LEVELS, folder="test", coding=dataset.coding).masks, [DISC] * len(TWO_LEVELS)
    )


@pytest.mark.parametrize("classes", [[], ["rest=0", "disc=1"], ["rest=0", "disc=255"]])
def test_one_set_may_write_white_in_every_way(read_masks, classes):
    assert_array_equal(read_masks(TWO_LEVELS, classes=classes).masks, [DISC] * len(TWO_LEVELS))


def test_a_red_jpeg_mask_has_two_levels(read_masks):
    dataset = read_masks({"a.jpg": np.dstack([DISC * 255, DISC * 0, DISC * 0])})
    assert np.mean(dataset.masks[0] == DISC) > 0.99


def test_a_jpeg_with_more_levels_is_refused(read_masks):
    with pytest.raises(InputError, match=r"a.jpg.*Save masks as PNG"):
        read_masks({"a.jpg": BANDS * 85})


@pytest.mark.parametrize("mask", [BANDS, indexed(BANDS), COLOURS[BANDS]], ids=["grey", "palette", "rgb"])
def test_predictions_are_written_as_the_masks_were(read_masks, tmp_path, mask):
    dataset = read_masks({"a.png": mask})
    path = tmp_path / f"out{mask_suffix(dataset.coding, BANDS.shape)}"
    write_mask(path, dataset.masks[0], dataset.coding)
    written, original = Image.open(path), Image.open(tmp_path / "set/masks/a.png")
    assert_array_equal(np.asarray(written), np.asarray(original))
    assert_array_equal(np.asarray(written.convert("RGB")), np.asarray(original.convert("RGB")))
    assert_array_equal(dataset.coding.decode(np.asarray(original)), dataset.masks[0])
    assert rebuild(flatten(dataset.coding, []), [].__getitem__) == dataset.coding


@pytest.mark.parametrize(
    ("values", "palette"),
    [((0, 9), None), ((0, 900), None), ((0, "#ff8000"), None), ((0, 1), (0, "#ff0000"))],
)
def test_a_volume_is_written_as_tiff_with_its_spacing(tmp_path, rng, values, palette):
    coding = MaskCoding(("a", "b"), tuple((value,) for value in values), palette=palette)
    labels = rng.integers(0, 2, (3, 300, 7))
    path = tmp_path / f"out{mask_suffix(coding, labels.shape)}"
    write_mask(path, labels, coding, (2.0, 0.5, 0.25), "µm")
    assert_array_equal(coding.decode(tifffile.imread(path)), labels)
    assert (read_image(path).spacing, read_image(path).unit) == ((2.0, 0.5, 0.25), "um")


def test_colours_decide_where_palettes_are_in_different_orders(read_masks):
    masks = {"a.png": indexed(BANDS), "b.png": indexed(3 - BANDS, COLOURS[::-1]), "c.png": COLOURS[BANDS]}
    for names in ("ab", "ac"):
        first, second = read_masks({f"{n}.png": masks[f"{n}.png"] for n in names}, folder=names).masks
        assert_array_equal(first, second)
    coding = read_masks({"a.png": masks["a.png"]}).coding
    assert_array_equal(read_masks(masks | {"d.png": BANDS}, folder="test", coding=coding).masks, [BANDS] * 4)


def test_values_are_named_merged_and_ignored(read_masks):
    dataset = read_masks({"a.png": indexed(BANDS)}, classes=["flower=#800000", "background=2-4"])
    assert dataset.coding.classes == ("flower", "background")
    assert_array_equal(dataset.masks[0], np.array([-1, 0, 1, 1])[BANDS])
    assert dataset.samples[0].class_pixels == (600, 1200)
    meanings = ["not labelled", "flower", "background", "background"]
    assert dataset.mask_values == tuple((str(value), 0.25, name) for value, name in enumerate(meanings))
    assert dataset.coding.index("background") == dataset.coding.index("3") == 1


def test_minus_one_is_not_labelled(read_masks):
    labels = BANDS.astype(np.int64) - 1
    assert_array_equal(read_masks({"a.npy": labels}).masks[0], labels)


def test_scribbles_are_asked_about(read_masks):
    strokes = np.zeros((40, 60), np.uint8)
    strokes[5, 5:30], strokes[30, 5:30] = 1, 2
    with pytest.raises(InputError, match=r"--ignore 0.*--ignore none"):
        read_masks({"a.png": strokes})
    assert_array_equal(read_masks({}, ignore=0).masks[0], strokes.astype(int) - 1)
    assert_array_equal(read_masks({}, ignore="none").masks[0], strokes)


def test_255_beside_small_ids_is_asked_about(read_masks):
    with pytest.raises(InputError, match="--ignore 255"):
        read_masks({"a.png": np.array([0, 1, 2, 255], np.uint8)[BANDS]})
    assert_array_equal(read_masks({}, ignore=255).masks[0], np.array([0, 1, 2, -1])[BANDS])
    assert len(read_masks({"a.png": BANDS * 85}).coding.classes) == 4


def test_instance_ids_are_asked_about_and_merged(read_masks):
    objects = np.kron(np.arange(1, 13).reshape(3, 4), np.pad(np.ones((8, 8)), 1)).astype(np.uint16)
    with pytest.raises(InputError, match="--classes background=0 object=rest"):
        read_masks({"a.tif": objects})
    coding = read_masks({}, classes=["background=0", "object=rest"]).coding
    dataset = read_masks({"a.tif": objects * 100}, folder="test", coding=coding)
    assert_array_equal(dataset.masks[0], objects > 0)
    assert [row.read_as for row in dataset.mask_values] == ["background", "object"]


def test_many_classes_in_many_pieces_are_not_taken_for_objects(read_masks, rng):
    regions = np.kron(rng.integers(0, 12, (10, 10)), np.ones((4, 4))).astype(np.uint8)
    assert_array_equal(read_masks({"a.png": regions}).masks[0], regions)


def test_test_masks_are_matched_by_value_and_new_ones_reported(read_masks):
    coding = read_masks({"a.png": BANDS, "b.png": BANDS * 0}).coding
    dataset = read_masks({"a.png": np.array([3, 3, 1, 9], np.uint8)[BANDS]}, folder="test", coding=coding)
    assert_array_equal(dataset.masks[0], np.array([3, 3, 1, -1])[BANDS])
    assert dataset.notes[-1].endswith("not scored: 9.")


def test_an_image_without_a_mask_can_be_all_background(read_masks, save, grey):
    save("set/images/good.png", grey)
    dataset = read_masks({"bad.png": DISC}, missing_masks="background", classes=["flaw=1", "sound=0"])
    assert_array_equal(dataset.masks[1], np.ones(grey.shape))


@pytest.mark.parametrize("size", [(120, 180), (20, 30), (40, 60), (67, 100)])
def test_a_mask_of_the_same_proportions_is_resampled(read_masks, size):
    dataset = read_masks({"a.png": BANDS}, size=size)
    expected = np.asarray(Image.fromarray(BANDS).resize(size[::-1], Image.Resampling.NEAREST))
    assert_array_equal(dataset.masks[0], expected)
    assert any("resampled" in note for note in dataset.notes) == (size != BANDS.shape)


@pytest.mark.parametrize("size", [(60, 40), (40, 61), (80, 100)])
def test_a_mask_of_other_proportions_is_refused(read_masks, size):
    with pytest.raises(InputError, match=f"a.png is 60×40 but .*a.png is {size[1]}×{size[0]}, so"):
        read_masks({"a.png": BANDS}, size=size)


@pytest.mark.parametrize(
    ("mask", "settings", "message"),
    [
        (DISC * 0, {}, "two classes"),
        (DISC / 2, {}, "whole numbers"),
        (BANDS, {"classes": ["a=1", "b=7"]}, "No mask has a pixel of b"),
        (BANDS, {"classes": ["a=1", "b=2"], "ignore": "none"}, "leaves out the mask values 0, 3"),
        (np.arange(2400).reshape(40, 60), {"ignore": "none"}, "2,400 classes, and the limit is 100"),
    ],
)
def test_masks_that_cannot_be_trained_on_are_refused(read_masks, mask, settings, message):
    with pytest.raises(InputError, match=message):
        read_masks({"a.npy": mask}, **settings)


@pytest.mark.parametrize(
    "settings",
    [
        {"classes": ["a=1"]},
        {"classes": ["a=1", "b"]},
        {"classes": ["a=1", "a=2"]},
        {"classes": ["a=1", "b=0-3"]},
        {"classes": ["a=rest", "b=rest"]},
        {"classes": ["a=1", "b=2"], "ignore": 2},
        {"ignore": "white"},
        {"ignore": "0-99999999999"},
    ],
)
def test_settings_that_contradict_themselves_are_refused(settings):
    with pytest.raises(ValidationError):
        MaskReading(**settings)


def test_a_settings_file_may_give_classes_as_a_table():
    assert MaskReading(classes={"a": 1, "b": [2, 3]}).classes == ("a=1", "b=2,3")


@given(arrays(np.int16, array_shapes(min_dims=2, max_dims=3)))
def test_tally_agrees_with_numpy(array):
    assert_array_equal(tally(array), np.unique(array, return_counts=True))
