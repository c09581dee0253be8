import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_array_equal
from PIL import Image
from pydantic import ValidationError

from msmodels import Picture
from msmodels.errors import InputError
from msmodels.model_file.records import flatten, rebuild
from msmodels.reading.images import read_image
from msmodels.reading.masks.coding import MaskCoding
from msmodels.reading.masks.files import read_mask, value_counts
from msmodels.reading.masks.values import parse_classes
from msmodels.reading.masks.writing import mask_suffix, write_mask
from msmodels.reading.settings import MaskReading

COLOURS = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 0], [128, 128, 128]], np.uint8)
DISC = (np.hypot(*np.ogrid[-20:20, -30:30]) < 14).astype(np.uint8)
INVERTING = np.arange(255, -1, -1).repeat(3).reshape(256, 3)
WHITE_FIRST = [[255] * 3, [0] * 3]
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
    "reversed.png": indexed(1 - DISC, WHITE_FIRST),
    "inverted.png": indexed(DISC * 255, INVERTING),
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
    path = tmp_path / f"out{mask_suffix(dataset.coding, BANDS.shape, Picture(BANDS))}"
    write_mask(path, dataset.masks[0], dataset.coding, dataset.pictures[0])
    written, original = Image.open(path), Image.open(tmp_path / "set/masks/a.png")
    assert_array_equal(np.asarray(written), np.asarray(original))
    if original.mode != "L":
        assert_array_equal(np.asarray(written.convert("RGB")), np.asarray(original.convert("RGB")))
    assert_array_equal(dataset.coding.encode(dataset.masks[0]), np.asarray(original))
    assert rebuild(flatten(dataset.coding, []), [].__getitem__) == dataset.coding


@pytest.mark.parametrize("count", [2, 3, 12, 40])
def test_small_class_numbers_can_be_seen_and_train_beside_plain_masks(read_masks, tmp_path, count):
    # One wide band, and narrow ones that a careless palette would pass off as soft edges.
    plain = np.tile(np.r_[[0] * 30, np.repeat(np.arange(count), 2), [1] * 30].astype(np.uint8), (40, 1))
    first = read_masks({"a.png": plain}, ignore="none")
    write_mask(tmp_path / "out.png", first.masks[0], first.coding, first.pictures[0])
    written = Image.open(tmp_path / "out.png")
    assert_array_equal(np.asarray(written), plain)
    assert_array_equal(np.asarray(written.convert("RGB")).max(axis=-1) > 100, plain > 0)

    both = read_masks({"a.png": plain, "b.png": written}, folder="both", ignore="none")
    assert_array_equal(both.masks, [plain, plain])
    assert_array_equal(read_masks({"b.png": written}, folder="test", coding=first.coding).masks, [plain])


def test_black_and_white_masks_get_no_palette(read_masks, tmp_path):
    dataset = read_masks({"a.png": DISC * 255})
    write_mask(tmp_path / "out.png", dataset.masks[0], dataset.coding, dataset.pictures[0])
    assert Image.open(tmp_path / "out.png").mode == "L"


@pytest.mark.parametrize(
    ("values", "palette"),
    [((0, 9), None), ((0, 900), None), ((0, "#ff8000"), None), ((0, 1), (0, "#ff0000"))],
)
def test_a_volume_is_written_as_tiff_with_its_spacing(tmp_path, rng, values, palette):
    coding = MaskCoding(("a", "b"), tuple((value,) for value in values), palette=palette)
    labels = rng.integers(0, 2, (3, 300, 7))
    path = tmp_path / f"out{mask_suffix(coding, labels.shape, Picture(labels))}"
    write_mask(path, labels, coding, Picture(labels[..., None], (2.0, 0.5, 0.25), "µm"))
    written = read_mask(path)
    lookup = np.array(list(map(coding.label, coding.translate(written.inventory))))
    assert_array_equal(lookup[written.positions], labels)
    assert (read_image(path).spacing, read_image(path).unit) == ((2.0, 0.5, 0.25), "µm")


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


def test_test_masks_are_matched_by_value_and_stray_ones_reported(read_masks):
    coding = read_masks({"a.png": BANDS, "b.png": BANDS * 0}).coding
    mask = np.array([3, 3, 1, 1], np.uint8)[BANDS]
    mask[0, :3] = 9
    dataset = read_masks({"a.png": mask}, folder="test", coding=coding)
    assert_array_equal(dataset.masks[0], np.where(mask == 9, -1, mask.astype(int)))
    assert dataset.notes[-1].endswith("not scored: 9.")


@pytest.mark.parametrize(
    ("coding", "mask"),
    [
        (MaskCoding(("a", "b"), ((0,), (1,))), DISC + 1),
        (MaskCoding(("a", "b"), ((1,), (2,))), DISC),
        (MaskCoding(("a", "b"), ((0,), (255,))), COLOURS[DISC]),
        (MaskCoding(("a", "b"), ((0,), (1,))), BANDS),
        (MaskCoding(("a", "b"), ((1,), (2,)), ignored=(0,)), DISC),
        (MaskCoding(("a", "b"), ((0,), (1,)), ignored=(255,)), DISC * 255),
        (MaskCoding(("a", "b"), ((0,), (1,)), rest=1), DISC + 1),
    ],
)
def test_test_masks_that_write_the_classes_differently_are_refused(read_masks, coding, mask):
    with pytest.raises(InputError, match=r"Its classes are a=. b=.*--classes"):
        read_masks({"a.png": mask}, coding=coding)


def test_test_masks_may_hold_one_class_beside_a_value_named_as_ignored(read_masks):
    coding = MaskCoding(("a", "b"), ((0,), (1,)), ignored=(255,))
    assert_array_equal(
        read_masks({"a.png": DISC * 255}, coding=coding, ignore=255).masks[0], -DISC.astype(int)
    )


def test_new_values_in_test_masks_can_be_ignored(read_masks):
    dataset = read_masks({"a.png": BANDS}, coding=MaskCoding(("a", "b"), ((0,), (1,))), ignore="2,3")
    assert_array_equal(dataset.masks[0], np.array([0, 1, -1, -1])[BANDS])


@pytest.mark.parametrize("mask", [DISC > 0, DISC, DISC * 255, DISC * np.uint16(65535), DISC.astype("f4")])
def test_a_white_is_zero_tiff_holds_its_stored_values(read_masks, save, mask):
    read_masks({"a.tif": DISC, "b.tif": DISC})
    save("set/masks/a.tif", mask, photometric="miniswhite")
    assert_array_equal(read_masks({}).masks, [DISC, DISC])


@pytest.mark.parametrize(
    "masks",
    [
        [indexed(DISC, WHITE_FIRST)],
        [indexed(DISC * 255, INVERTING), DISC * 255],
        [indexed(DISC * 255, INVERTING[::-1] * colour) for colour in ([1, 0, 0], [0, 1, 0])],
    ],
)
def test_a_palette_does_not_change_which_level_is_the_foreground(read_masks, masks):
    dataset = read_masks({f"{n}.png": mask for n, mask in enumerate(masks)})
    assert_array_equal(dataset.masks, [DISC] * len(masks))


def test_a_palette_that_swaps_black_and_white_is_followed_or_asked_about(read_masks):
    reordered = read_masks({"a.png": DISC * 255, "b.png": indexed(1 - DISC, WHITE_FIRST)})
    assert_array_equal(reordered.masks, [DISC, DISC])
    with pytest.raises(InputError, match=r"b.png swaps black and white"):
        read_masks({"b.png": indexed(DISC, WHITE_FIRST)})
    assert_array_equal(read_masks({}, classes=["black=0", "white=255"]).masks, [DISC, 1 - DISC])


def test_a_pgm_mask_is_not_scaled_by_its_maxval(read_masks, save, tmp_path):
    read_masks({"a.pgm": BANDS})
    save("set/masks/a.pgm", b"P5 60 40 3\n" + BANDS.tobytes())
    assert read_masks({}).coding.values == ((0,), (1,), (2,), (3,))


@pytest.fixture
def read_nodata(read_masks, save):
    def read_nodata(mask, nodata, **settings):
        read_masks({"a.tif": DISC})
        save("set/masks/a.tif", mask, extratags=[(42113, "s", 0, str(nodata), True)])
        return read_masks({}, **settings)

    return read_nodata


@pytest.mark.parametrize("settings", [{}, {"ignore": "none"}, {"classes": ["background=0", "disc=rest"]}])
@pytest.mark.parametrize("nodata", [np.uint8(255), np.int16(-9999), np.float32("nan"), np.finfo("f4").min])
def test_declared_nodata_is_not_labelled(read_nodata, nodata, settings):
    mask, labels = np.where(BANDS == 0, nodata, DISC), np.where(BANDS == 0, -1, DISC.astype(int))
    assert_array_equal(read_nodata(mask, nodata, **settings).masks[0], labels)
    assert_array_equal(
        read_nodata(mask, nodata, coding=MaskCoding(("a", "b"), ((0,), (1,)))).masks[0], labels
    )


@pytest.mark.parametrize("nodata", [0, 255])
def test_nodata_that_would_leave_one_class_is_asked_about(read_nodata, nodata):
    with pytest.raises(InputError, match=f"{nodata} is no data.*--ignore none"):
        read_nodata(DISC * 255, nodata)
    assert_array_equal(read_nodata(DISC * 255, nodata, ignore="none").masks[0], DISC)


@pytest.mark.parametrize(
    "mask", [DISC + 1, COLOURS[DISC + 1], np.pad(np.uint8([[0]]), 9, constant_values=255)]
)
def test_a_background_is_not_made_up_for_images_without_a_mask(read_masks, save, grey, mask):
    save("set/images/good.png", grey)
    with pytest.raises(InputError, match=r"Which of the mask values .* is the background.*--classes"):
        read_masks({"bad.png": mask}, missing_masks="background")


def test_images_without_a_mask_take_the_named_background(read_masks, save, grey):
    save("set/images/good.png", grey)
    dataset = read_masks({"bad.png": 2 - DISC}, missing_masks="background", classes="cell=1 background=rest")
    assert dataset.coding.values == ((1,), (2,))
    assert_array_equal(dataset.masks[1], np.ones(grey.shape))


@pytest.mark.parametrize(
    ("line", "classes"),
    [
        ("flower=1 background=2,3,4", {"flower": (1,), "background": (2, 3, 4)}),
        ("red cell = 1, 2; type 2 cell=3-4", {"red cell": (1, 2), "type 2 cell": (3, 4)}),
        ("'road=#804080' \"all else\"=rest", {"road": ("#804080",), "all else": ("rest",)}),
        ("size>=5 mm=1,small=0", {"size>=5 mm": (1,), "small": (0,)}),
        ("1=5 2=6", {"1": (5,), "2": (6,)}),
    ],
)
def test_one_item_may_hold_several_classes(line, classes):
    assert parse_classes([line]) == classes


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
        {"classes": ["a=1 2 b=3"]},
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
    assert_array_equal(value_counts(array), np.unique(array, return_counts=True))
