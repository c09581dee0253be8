import json

import numpy as np
import pytest
from matplotlib.path import Path as Curve
from roifile import roiread
from skimage.measure import label

from msmodels.reading.outlines import tracing
from msmodels.reading.outlines.writing import write_outlines


def inside(rings, shape):
    """Which pixel centres matplotlib finds inside an odd number of the rings."""
    centres = np.indices(shape).reshape(2, -1)[::-1].T + 0.5
    return np.logical_xor.reduce([Curve(ring).contains_points(centres) for ring in rings]).reshape(shape)


def signed_area(ring):
    x, y = np.transpose(ring)
    return (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def written(folder, labels, names, **options):
    write_outlines(folder, "a", labels, names, **options)
    features = json.loads((folder / "outlines/a.geojson").read_text())["features"]
    return features, roiread(folder / "outlines/a.zip")


def polygons_of(feature):
    geometry = feature["geometry"]
    return [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]


@pytest.mark.parametrize("strip_rows", [1, 5, 100])
def test_each_connected_region_is_one_outline_that_covers_exactly_its_pixels(
    tmp_path, monkeypatch, strip_rows
):
    mask = np.random.default_rng(0).choice(3, (21, 26), p=[0.15, 0.7, 0.15])
    monkeypatch.setattr(tracing, "_STRIP_PIXELS", strip_rows * mask.shape[1])
    names, regions = {1: "tumour", 2: "α/β"}, label(mask, connectivity=1)
    features, rois = written(tmp_path, mask, names)

    assert len(features) == len(rois) == regions.max()
    assert max(len(polygons_of(feature)[0]) for feature in features) > 5
    for feature, roi in zip(features, rois, strict=True):
        (rings,) = polygons_of(feature)
        covered = inside(rings, mask.shape)
        assert np.array_equal(covered, regions == regions[covered][0])
        assert np.array_equal(covered, inside(roi.coordinates(multi=True), mask.shape))
        name = names[mask[covered][0]]
        assert feature["properties"]["classification"]["name"] == roi.properties["class"] == name
        assert signed_area(rings[0]) > 0
        assert sum(map(signed_area, rings)) == covered.sum()
        assert all(len(set(map(tuple, ring))) == len(ring) - 1 for ring in rings)


def test_an_object_in_several_parts_and_strips_is_one_outline_in_each_plane(tmp_path, monkeypatch):
    monkeypatch.setattr(tracing, "_STRIP_PIXELS", 20)
    volume = np.zeros((2, 12, 10), np.uint32)
    volume[0, :2, :3] = volume[0, 9:, 6:] = volume[1, 3:5, 3:5] = 70_000
    volume[0, 2:6, :3], volume[1, 8, 8] = 4, 5
    features, rois = written(tmp_path, volume, {4: "cell", 70_000: "cell"}, objects=True, scale=(2, 3))

    places = [(each["geometry"]["plane"]["z"], int(each["properties"]["name"])) for each in features]
    assert places == [(0, 4), (0, 70_000), (1, 70_000)]
    assert [roi.name for roi in rois] == ["cell-4-1", "cell-70000-1", "cell-70000-2"]
    for (plane, value), feature, roi in zip(places, features, rois, strict=True):
        expected = (volume[plane] == value).repeat(2, axis=0).repeat(3, axis=1)
        rings = [ring for polygon in polygons_of(feature) for ring in polygon]
        assert np.array_equal(inside(rings, expected.shape), expected)
        assert np.array_equal(inside(roi.coordinates(multi=True), expected.shape), expected)
        assert roi.position == plane + 1


def test_a_mask_without_regions_gives_empty_files(tmp_path):
    assert written(tmp_path, np.zeros((4, 4), np.uint8), {1: "cell"}) == ([], [])
