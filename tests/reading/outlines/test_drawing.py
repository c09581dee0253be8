import pickle
import tracemalloc

import numpy as np
import pytest
from matplotlib.path import Path as Curve
from numpy.testing import assert_array_equal

from msmodels.errors import InputError
from msmodels.reading.outlines.drawing import drawn_on
from msmodels.reading.outlines.outline import Bitmap, Drawing, Outline, rectangle, stroke


@pytest.mark.parametrize("downsample", [1, 3])
def test_a_pixel_is_inside_if_its_centre_is_whatever_region_is_drawn(rng, downsample):
    rings = [rng.uniform(-5, 45, (9, 2)) * downsample for _ in range(3)]
    mask = drawn_on(
        Drawing([Outline("a", [rings[:2]]), Outline("b", [rings[2:]])]), [1, 2], (30, 40), downsample
    )

    centres = (np.indices((30, 40)).reshape(2, -1)[::-1].T + 0.5) * downsample
    first, hole, second = (Curve(ring).contains_points(centres).reshape(30, 40) for ring in rings)
    expected = np.where(second, 2, first ^ hole)
    assert_array_equal(mask, expected)
    assert_array_equal(pickle.loads(pickle.dumps(mask))[7:19, 11:33:2], expected[7:19, 11:33:2])
    assert_array_equal(mask.counts(), np.bincount(expected.ravel()))


def test_outlines_on_a_slide_cost_no_array_of_its_size():
    outlines = [Outline("a", [rectangle(at, at, at + 300, at + 200)]) for at in (100, 20_400, 39_000)]
    tracemalloc.start()
    mask = drawn_on(Drawing(outlines), [1, 1, 2], (40_000, 40_000))
    counts, peak = mask.counts(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert counts.tolist() == [40_000**2 - 180_000, 120_000, 60_000]
    assert mask.boxes()[1] == np.s_[20_400:20_600, 20_400:20_700]
    assert peak < 64e6


def test_a_stroke_covers_the_pixels_within_half_its_width():
    mask = drawn_on(Drawing([Outline("a", stroke(np.array([[5.2, 10.1], [25.2, 10.1]]), 6))]), [1], (20, 30))
    rows, columns = np.indices((20, 30)) + 0.5
    assert_array_equal(mask, np.hypot(rows - 10.1, columns - columns.clip(5.2, 25.2)) < 3)


def test_labels_of_another_size_are_resampled_only_if_the_proportions_agree(rng):
    pixels = rng.random((4, 5)) > 0.5
    drawing = Drawing([Outline("a", bitmap=Bitmap(pixels, 2, 1))], shape=(8, 10))
    assert_array_equal(drawn_on(drawing, [1], (16, 20))[4:12, 2:12], pixels.repeat(2, 0).repeat(2, 1))
    with pytest.raises(InputError, match="for an image of 10×8, but theirs is 30×8"):
        drawn_on(drawing, [1], (8, 30))


@pytest.mark.parametrize(
    ("outline", "problem"),
    [
        (Outline("a", [rectangle(900, 5, 950, 9)]), "outside the image"),
        (Outline("a", [rectangle(1, 1, 5, 5)], plane=3), "in plane 4"),
        (Outline("a", [rectangle(11.571, 8.137, 11.579, 8.139)]), "cover no pixel"),
    ],
)
def test_outlines_for_another_image_or_in_other_units_are_refused(outline, problem):
    with pytest.raises(InputError, match=problem):
        drawn_on(Drawing([outline]), [1], (3, 20, 20))
