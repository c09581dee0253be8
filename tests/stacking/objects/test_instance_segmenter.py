import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.segmentation import find_boundaries

from msmodels import InputError, InstanceSegmenter, load
from msmodels.stacking.objects import numbering
from msmodels.stacking.objects.parts import CORE, parts_of
from msmodels.stacking.objects.separation import PartMaps, Separation, fit_separation
from tests.toy_objects import QUICK, many_touching, touching


@pytest.fixture(scope="module")
def model():
    return InstanceSegmenter(**QUICK).fit(*many_touching(range(3)))


def test_touching_objects_are_told_apart_also_after_saving(model, tmp_path):
    images, masks = many_touching([10, 11])
    assert ndimage.label(masks[0])[1] == 2
    assert model.score(images, masks) == 1
    assert model.predict_proba(images[:1])[0].shape == (48, 48, 2)
    model.save(tmp_path / "model.msm")
    np.testing.assert_array_equal(load(tmp_path / "model.msm").predict(images), model.predict(images))


def test_tiles_do_not_change_the_objects(model, monkeypatch):
    image = np.tile(touching(10)[0], (2, 2))
    (whole,) = model.predict([image])
    monkeypatch.setattr(numbering, "TILE_PIXELS", 1000)
    monkeypatch.setattr(numbering, "MARGIN", 24)
    assert whole.max() == 16
    np.testing.assert_array_equal(model.predict([image])[0], whole)


def test_a_shift_finds_larger_objects(model):
    image, mask = touching(10, (96, 96), radius=12)
    assert model.score([image], [mask], shift=1) == 1


def test_partly_labelled_masks_do_whatever_their_numbers():
    images, masks = many_touching(range(3))
    for mask, part in zip(masks, (np.s_[:24], np.s_[24:], np.s_[:, :8]), strict=True):
        mask *= 1000
        mask[part] = -1
    assert InstanceSegmenter(**QUICK).fit(images, masks).score(*many_touching([10])) == 1


@pytest.mark.integration
def test_grains_need_no_background():
    def grains(number):
        seeds = np.random.default_rng(number).uniform(0, 64, (8, 2))
        mask = KDTree(seeds).query(np.moveaxis(np.indices((64, 64)), 0, -1))[1] + 1
        return np.where(find_boundaries(mask), 40, 150 + 10 * mask).astype(np.uint8), mask

    images, masks = zip(*map(grains, range(4)), strict=True)
    model = InstanceSegmenter(**QUICK).fit(images[:3], masks[:3])
    assert model.score(images[3:], masks[3:]) == 1
    assert model.predict(images[3:])[0].all()


@pytest.mark.integration
def test_volumes_are_divided_into_solid_objects():
    shape = (14, 48, 48)
    model = InstanceSegmenter(**QUICK).fit(*many_touching(range(3), shape=shape))
    assert model.score(*many_touching([10], shape=shape)) == 1


def test_masks_without_objects_are_refused():
    images, masks = many_touching([0])
    with pytest.raises(InputError, match="no object"):
        InstanceSegmenter().fit(images, [0 * masks[0]])


def test_every_object_has_one_core_that_touches_no_other():
    objects = np.zeros((30, 60), int)
    objects[2:22, 2:22] = objects[2:22, 30:50] = objects[11, 22:30] = 1  # Two squares, joined by a thread.
    objects[22:28, 2:50] = 2
    cores, count = ndimage.label(parts_of(objects) == CORE, np.ones((3, 3)))
    assert count == 2
    assert [set(objects[cores == number]) for number in (1, 2)] == [{1}, {2}]


def test_the_rules_follow_the_out_of_fold_maps():
    """The cores are too faint for the usual rules."""
    truth = touching(0)[1][None]
    maps = PartMaps(np.float32(truth > 0), np.float32(0.4) * (parts_of(truth[0]) == CORE)[None], None)
    separation, score = fit_separation([maps], [truth])
    assert separation.least_peak < 0.4 < Separation().least_peak
    assert score == 1
