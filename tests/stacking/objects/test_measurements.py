import numpy as np
import pytest
import skimage.measure
from scipy import ndimage

from msmodels import InputError, Picture, measure
from msmodels.stacking.context.maps import CERTAIN
from msmodels.stacking.objects import measure_objects, measurements, moments
from msmodels.stacking.segmentation import Segmentation


def blobs(shape):
    """Ragged objects with holes and single pixels, under numbers with gaps."""
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 1.2)
    return 7 * skimage.measure.label(field > 0.6 * field.std(), connectivity=1)


@pytest.mark.parametrize(("shape", "spacing"), [((70, 61), (0.5, 0.5)), ((9, 22, 19), (2.0, 1.0, 0.5))])
def test_objects_are_measured_as_scikit_image_measures_them(shape, spacing, monkeypatch):
    monkeypatch.setattr(moments, "_STRIP_PIXELS", 150)
    objects = blobs(shape)
    image = np.random.default_rng(1).integers(33000, 36000, (*shape, 2), np.uint16)

    table = measure(objects, Picture(image, channel_names=("DAPI", "GFP")), spacing)

    regions = skimage.measure.regionprops(objects, image, spacing=spacing)
    assert len(regions) > 5
    axes, flat = ["plane", "row", "column"][-len(shape) :], len(shape) == 2
    expected = {
        "id": lambda region: region.label,
        "pixels": lambda region: region.num_pixels,
        "area" if flat else "volume": lambda region: region.area,
        "equivalent_diameter": lambda region: region.equivalent_diameter_area,
        "axis_major_length": lambda region: region.axis_major_length,
        "on_border": lambda region: ((region.coords == 0) | (region.coords == np.subtract(shape, 1))).any(),
        "intensity_mean(DAPI)": lambda region: region.intensity_mean[0],
        "intensity_std(GFP)": lambda region: region.intensity_std[1],
        "intensity_min(GFP)": lambda region: region.intensity_min[1],
        "intensity_max(DAPI)": lambda region: region.intensity_max[0],
    }
    for name, of_region in expected.items():
        np.testing.assert_allclose(table[name], list(map(of_region, regions)), atol=1e-6, err_msg=name)
    np.testing.assert_allclose(table[axes].to_numpy() * spacing, [region.centroid for region in regions])
    ends = [f"{axis}_{end}" for end in ("start", "stop") for axis in axes]
    np.testing.assert_array_equal(table[ends], [region.bbox for region in regions])
    # scikit-image has no hull for a solid object whose pixels lie in one plane.
    solid = [flat or np.linalg.matrix_rank(each.coords - each.coords[0]) == 3 for each in regions]
    for name in ["solidity", "axis_minor_length", *["perimeter", "eccentricity"] * flat]:
        theirs = [getattr(region, name) for region, own in zip(regions, solid, strict=True) if own]
        np.testing.assert_allclose(table[name][solid], theirs, atol=1e-6, err_msg=name)


def test_a_box_has_about_the_surface_of_its_faces():
    (area,) = measure(np.pad(np.ones((20, 30, 40), int), 1), spacing=(2, 1, 1))["surface_area"]
    assert area == pytest.approx(2 * (40 * 30 + 40 * 40 + 30 * 40), rel=0.04)


def test_what_cannot_be_measured_is_left_empty(monkeypatch):
    objects = np.kron([[1, 1, 2]], np.ones((4, 4), int))
    assert measure(objects, spacing=(1, 2))["perimeter"].isna().all()
    monkeypatch.setattr(measurements, "LARGEST_BOX", 20)
    assert measure(objects)[["pixels", "solidity"]].fillna(-1).values.tolist() == [[32, -1], [16, 1]]


def test_an_empty_image_has_the_columns_of_any_other():
    image = np.ones((5, 5, 3), np.uint8)
    empty = measure(np.zeros((5, 5), int), image)
    assert empty.empty
    assert list(empty) == list(measure(np.ones((5, 5), int), image))
    assert "intensity_mean(red)" in empty


@pytest.mark.parametrize(
    ("objects", "image", "message"),
    [
        (np.ones((4, 4), bool), None, "not numbered"),
        (np.full((4, 4), 0.5), None, "whole numbers"),
        (np.ones((4, 4), int), np.ones((3, 4, 4)), "Channels come last"),
    ],
)
def test_other_arrays_are_refused(objects, image, message):
    with pytest.raises(InputError, match=message):
        measure(objects, image)


def test_a_segmentation_gives_each_region_its_class_and_confidence():
    likelihoods = (
        np.random.default_rng(0).uniform(0.01, 1, (3, 1, 30, 41)) ** np.c_[[0.2, 1, 1]][..., None, None]
    )
    found = Segmentation(np.rint(likelihoods * CERTAIN).astype(np.uint16), np.arange(3), (30, 41), (0.0,))

    table = measure_objects(found, {1: "nucleus", 2: "cell"}).query("`class` == 'cell'")

    regions = skimage.measure.regionprops(
        skimage.measure.label(found.numbers == 2), found.probabilities[..., 2]
    )
    assert table["area"].tolist() == [region.area for region in regions]
    np.testing.assert_allclose(table["confidence"], [region.intensity_mean for region in regions], rtol=1e-5)
