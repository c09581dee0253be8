import numpy as np
import pytest
from skimage import measure

from msmodels.stacking import objects
from msmodels.stacking.context.maps import CERTAIN
from msmodels.stacking.segmentation import Segmentation


@pytest.mark.parametrize(("shape", "spacing"), [((30, 41), (0.5, 2.0)), ((4, 12, 9), (10.0, 1.0, 0.5))])
def test_objects_are_measured_as_scikit_image_measures_them(shape, spacing, monkeypatch):
    monkeypatch.setattr(objects, "_STRIP_PIXELS", 50)
    likelihoods = np.random.default_rng(0).uniform(0.01, 1, (3, *shape)) ** np.reshape(
        [0.2, 1, 1], (3,) + (1,) * len(shape)
    )
    maps = np.rint(likelihoods * CERTAIN).astype(np.uint16).reshape(3, -1, *shape[-2:])
    found = Segmentation(maps, np.arange(3), shape, (0.0,))

    table = objects.measure_objects(found, {2: "cell"}, spacing)

    regions = measure.regionprops(measure.label(found.numbers == 2), found.probabilities[..., 2])
    assert len(regions) > 3
    assert set(table["class"]) == {"cell"}
    size = table["area" if len(shape) == 2 else "volume"]
    assert size.tolist() == pytest.approx([region.area * np.prod(spacing) for region in regions])
    centroids = table[["plane", "row", "column"][-len(shape) :]]
    np.testing.assert_allclose(centroids, [region.centroid for region in regions])
    np.testing.assert_allclose(table["confidence"], [region.intensity_mean for region in regions], rtol=1e-5)
    on_border = [((r.coords == 0) | (r.coords == np.subtract(shape, 1))).any() for r in regions]
    assert table["on_border"].tolist() == on_border


def test_an_absent_class_has_no_objects():
    maps = np.array([CERTAIN, 1], np.uint16).reshape(2, 1, 1, 1).repeat(5, axis=3)
    assert objects.measure_objects(Segmentation(maps, np.arange(2), (1, 5), (0.0,)), {1: "cell"}).empty
