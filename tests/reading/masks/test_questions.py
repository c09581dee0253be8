import numpy as np
import pytest

from msmodels.errors import InputError
from msmodels.reading.datasets import read_dataset
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import MaskReading

SQUARES = np.kron(np.arange(1, 5).reshape(2, 2), np.pad(np.ones((20, 20)), 6)).astype(np.uint8)


@pytest.fixture
def coding_of(save, tmp_path, rng):
    """The coding of some masks, whose images are bright where ``shown``."""

    def coding_of(masks, shown=SQUARES > 0, **settings):
        for n, mask in enumerate(masks):
            save(f"images/{n}.png", (rng.normal(70, 10, shown.shape) + 100 * shown).astype(np.uint8))
            save(f"masks/{n}.png", mask)
        reading = MaskReading(**settings)
        return read_dataset(list_masked(tmp_path / "images", tmp_path / "masks", reading), reading).coding

    return coding_of


def numbered(*values):
    return np.uint8([0, *values])[SQUARES]


@pytest.mark.parametrize("width", [2, 4, 9])
def test_strokes_are_asked_about_however_much_they_cover(coding_of, width):
    shown = np.tile(np.arange(64) // 16 % 2, (64, 1))
    inside = np.abs(np.arange(64) % 16 - 8) < width / 2
    strokes = np.uint8((shown + 1) * inside)
    with pytest.raises(InputError, match=r"scribbles.*--ignore 0.*--ignore none"):
        coding_of([strokes], shown)
    assert coding_of([strokes], shown, ignore=0).classes == ("1", "2")
    with pytest.raises(InputError, match=r"scribbles.*--ignore 255"):
        coding_of([np.uint8([[255, 255, 255], [255, 0, 0], [0, 0, 255]])[strokes]], shown)


@pytest.mark.parametrize(
    "masks",
    [
        [numbered(1, 2, 0, 0), numbered(0, 0, 2, 1)],
        [numbered(1, 2, 3, 4), numbered(1, 0, 0, 0)],
        [numbered(1, 2, 0, 0), numbered(3, 4, 5, 0)],
        [numbered(n, 0, 0, 0) for n in (1, 2, 3)],
        [np.pad(np.uint8([[1, 2, 3]]).repeat(16, 0).repeat(16, 1), ((24, 24), (8, 8)))],
        [np.uint8([[0, 0, 0], [9, 200, 0], [200, 0, 9]])[numbered(1, 2, 0, 0)]],
    ],
    ids=["two", "four", "numbered on", "one a mask", "touching", "coloured"],
)
def test_a_few_numbered_objects_are_asked_about(coding_of, masks):
    with pytest.raises(InputError, match=r"one object.*--classes background=0 object=rest"):
        coding_of(masks)


@pytest.mark.parametrize(
    "masks",
    [
        [numbered(1, 2, 2, 1)],
        [numbered(1, 1, 1, 1), numbered(2, 2, 2, 2)],
        [np.pad(np.pad(np.full((10, 10), 2, np.uint8), 10, constant_values=1), 17)],
        [np.uint8([0, 1, 2, 0]).repeat(16)[:, None].repeat(64, 1)],
    ],
    ids=["several pieces", "one class a mask", "a part inside another", "layers"],
)
def test_classes_that_follow_the_image_are_not_asked_about(coding_of, masks):
    assert coding_of(masks, masks[0] > 0).classes == ("0", "1", "2")


def test_masks_that_write_the_same_classes_in_two_ways_are_asked_about(coding_of):
    with pytest.raises(InputError, match="Some masks hold 1, 2 and others 127, 255"):
        coding_of([numbered(1, 2, 2, 1), numbered(127, 255, 255, 127)])


def test_estimates_of_one_colour_are_asked_about(coding_of):
    masks = [np.uint8([[0, 0, 0], [0, green, 0]])[numbered(1, 1, 1, 1)] for green in (192, 200)]
    with pytest.raises(InputError, match="Some masks hold #00c000 and others #00c800"):
        coding_of(masks)


def test_strokes_may_touch_or_lie_in_different_images(coding_of):
    shown = SQUARES > 0
    painted = np.uint8(2 - shown) * (np.arange(64) < 28)
    for masks in ([painted], [painted * (painted == value) for value in (1, 2)]):
        with pytest.raises(InputError, match="scribbles"):
            coding_of(masks, shown)
