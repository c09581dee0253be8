import pytest

from msmodels.errors import InputError
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import MaskReading


@pytest.fixture
def pair(tmp_path, save):
    def pair(images, masks, folders=("i", "m"), **settings):
        for folder, names in zip(folders, (images, masks), strict=True):
            for name in names:
                save(f"{folder}/{name}")
        first, second = (tmp_path / folder for folder in folders)
        entries = list_masked(first, second, MaskReading(**settings))
        return {entry.name: entry.mask and entry.mask.relative_to(second).as_posix() for entry in entries}

    return pair


@pytest.mark.parametrize(
    "pairs",
    [
        {"a.jpg": "a.png", "b.jpg": "b_mask.png", "c.jpg": "mask_c.tif", "D.jpg": "d.jpg.png"},
        {"t13.tif": "man_seg13.tif", "t2.tif": "man_seg002.tif"},
        {"t13.tif": "man_seg13.tif"},
        {"21_training.tif": "21_manual1.gif", "22_training.tif": "22_manual1.gif"},
        {
            "ulm_1_leftImg8bit.png": "ulm_1_gtFine_labelIds.png",
            "bonn_1_leftImg8bit.png": "bonn_1_gtFine_labelIds.png",
        },
        {"x/a.png": "x/a_gt.png", "y/a.png": "y/a_gt.png"},
        {"x/a.png": "a.png", "y/b.png": "b.png"},
        {"a1.png": "a1.png", "a01.png": "a01.png", "a10.png": "a10.png"},
        {"image_1.png": "label_1.png", "image_2.png": "label_2.png"},
        {"cells.png": "cells_Simple Segmentation.png"},
    ],
)
def test_names_pair(pair, pairs):
    assert pair(pairs.keys(), pairs.values()) == pairs


@pytest.mark.parametrize(
    ("images", "masks", "named"),
    [
        (["a.png", "b.png"], ["c.png", "d.png"], ["a.png", "b.png", "c.png", "d.png"]),
        (["1.png", "2.png"], ["2.png", "3.png"], ["1.png", "3.png"]),
        (["a.png", "cat1.png"], ["a.png", "dog1.png"], ["cat1.png", "dog1.png"]),
        (["a.png"], ["a_mask.png", "a_label.png"], ["a.png", "a_mask.png", "a_label.png"]),
        (["day1_a.png", "day1_b.png"], ["day2_a.png", "day2_b.png"], ["day1_a.png", "day2_b.png"]),
        (["x/a.png", "y/a.png"], ["a.png"], ["x/a.png", "y/a.png"]),
        (["good/1.png", "bad/2.png"], ["bad/1_mask.png", "bad/2_mask.png"], ["bad/1_mask.png"]),
    ],
)
def test_leftovers_are_listed_and_never_paired_by_order(pair, images, masks, named):
    with pytest.raises(InputError) as caught:
        pair(images, masks)
    assert all(f"/{name} " in str(caught.value) for name in named)


def test_good_parts_without_masks_need_a_setting(pair):
    images, masks = ["crack/0.png", "good/0.png"], ["crack/0_mask.png"]
    with pytest.raises(InputError, match=r"good/0.png has no mask(.|\n)*--missing-masks background"):
        pair(images, masks)
    assert pair(images, masks, missing_masks="background") == {"crack/0.png": masks[0], "good/0.png": None}
    assert pair(images, masks, missing_masks="skip") == {"crack/0.png": masks[0]}


@pytest.mark.parametrize("folders", [("i", "i"), ("i", "i/masks")])
def test_masks_may_lie_among_the_images(pair, folders):
    assert pair(["a.jpg"], ["a_mask.png"], folders) == {"a.jpg": "a_mask.png"}


def test_two_files_are_a_pair_whatever_their_names(save):
    (entry,) = list_masked(save("a.tif"), save("b.tif"), MaskReading())
    assert (entry.path.name, entry.mask.name) == ("a.tif", "b.tif")


def test_both_wrong_paths_are_named(pair):
    with pytest.raises(InputError, match=r"i does not exist.\n.*m does not exist"):
        pair([], [])


def test_one_side_may_begin_with_more_folders(pair):
    images = ["train/good/000.png", "test/good/000.png", "test/crack/000.png", "test/hole/000.png"]
    pairs = pair(images, ["crack/000_mask.png", "hole/000_mask.png"], missing_masks="background")
    assert pairs == dict(zip(images, [None, None, "crack/000_mask.png", "hole/000_mask.png"], strict=True))
