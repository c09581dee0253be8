import numpy as np
import pytest
import skimage.measure
from scipy import ndimage
from skimage.segmentation import watershed

from msmodels import split_objects
from msmodels.evaluation.objects import Matching
from msmodels.stacking.objects import numbering
from msmodels.stacking.objects.basins import basins
from msmodels.stacking.objects.splitting import objects_of
from msmodels.stacking.segmentation import Segmentation
from tests.toy_objects import touching


def field(shape, sigma):
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), sigma).astype(np.float32)


def test_basins_are_a_watershed_from_every_peak():
    heights = 1 + field((40, 50), 2)
    inside = heights > 0.97
    theirs = watershed(-heights, mask=inside)
    assert (
        len(set(zip(basins(heights, inside, 2).flat, theirs.flat, strict=True)))
        == len(np.unique(theirs))
        > 10
    )


@pytest.mark.parametrize(
    ("pass_ratio", "least_peak", "count"), [(0.9, 0, 3), (0.7, 0, 2), (0.1, 0, 1), (0.9, 6, 2)]
)
def test_a_peak_needs_a_low_pass_and_height_enough(pass_ratio, least_peak, count):
    heights = np.array([[10, 8, 10, 1, 5]], float)
    assert len(np.unique(basins(heights, heights > 0, pass_ratio, least_peak))) == count


@pytest.mark.parametrize("shape", [(60, 70), (12, 20, 24)])
def test_regions_that_cross_tiles_are_numbered_as_in_the_whole_image(shape, monkeypatch):
    monkeypatch.setattr(numbering, "TILE_PIXELS", 900)
    monkeypatch.setattr(numbering, "MARGIN", 1)
    monkeypatch.setattr(numbering, "VOLUME_MARGIN", 1)
    classes = np.digitize(field(shape, 1), [0.02, 0.15])
    maps = (classes.reshape(-1, *shape[-2:]) == np.arange(3).reshape(3, 1, 1, 1)).astype(np.uint16)
    found = objects_of(Segmentation(maps, np.arange(3), shape, (0.0,)), [1, 2])
    np.testing.assert_array_equal(found, skimage.measure.label(classes))


@pytest.mark.parametrize("shape", [(48, 48), (15, 48, 48)])
def test_touching_balls_are_split_and_specks_dropped(shape):
    _, truth = touching(0, shape)
    mask = truth > 0
    mask[..., 0, 0] = True
    found = split_objects(mask)
    assert found.max() == np.count_nonzero(Matching.of(truth, found).ious > 0.9) == 4
    assert split_objects(mask, min_pixels=1).max() == 5


def test_a_long_object_without_a_neck_stays_whole():
    rows, columns = np.mgrid[-40:40, -40:40]
    assert split_objects(np.hypot((rows + columns) / 4, rows - columns) < 12).max() == 1


def test_tiles_do_not_change_a_split(monkeypatch):
    mask = np.tile(touching(0)[1] > 0, (3, 3))
    whole = split_objects(mask)
    monkeypatch.setattr(numbering, "TILE_PIXELS", 2000)
    monkeypatch.setattr(numbering, "MARGIN", 24)
    np.testing.assert_array_equal(split_objects(mask), whole)
