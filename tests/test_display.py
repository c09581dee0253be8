import numpy as np
import pytest

from msmodels import InputError, show

GREY = np.tile(np.arange(40, dtype=np.uint8), (40, 1))
LEFT = np.tile(np.arange(40) < 20, (40, 1))


def tinted_columns(picture):
    """Where it is blue, as shares of its width."""
    red, _, blue = np.asarray(picture, int).transpose(2, 0, 1)
    return np.flatnonzero((blue - red > 30).any(axis=0)) / picture.width


def test_a_mask_is_drawn_where_it_is_and_each_key_has_a_column():
    assert not len(tinted_columns(show([GREY], titles=["$\\frac$"])))
    assert tinted_columns(show([GREY], [LEFT]))[[0, -1]] == pytest.approx([0, 0.5], abs=0.05)
    beside = show([GREY], {"none": [LEFT - 1], "right": [~LEFT]})
    assert tinted_columns(beside)[[0, -1]] == pytest.approx([5 / 6, 1], abs=0.03)


def test_a_volume_shows_its_middle_plane():
    masks = np.stack([~LEFT, LEFT, ~LEFT])
    assert tinted_columns(show([np.stack([GREY] * 3)], [masks])).max() < 0.52


def test_no_images_are_no_error_since_a_model_may_make_no_mistakes():
    assert np.asarray(show([], titles=[])).min() < 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([GREY], "Give a list of images"),
        ([[GREY], [LEFT, LEFT]], "1 images and 2 masks"),
        ([[GREY], [LEFT[:5]]], r"Image 0: .*\(5, 40\)"),
        ([[GREY] * 121], "120 fit"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        show(*arguments)
