"""Images that are read by region: training, resuming, and results in register."""

import json

import cloudpickle
import nibabel
import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from msmodels import DissimilarityClassifier, MSSLSegmenter
from msmodels.dissimilarity.maps import mapping
from msmodels.flows.cli import main
from msmodels.imaging.large import windows
from msmodels.imaging.large.workspace import Workspace, working_in
from msmodels.reading.datasets import read_dataset
from msmodels.reading.images import open_image, read_image, regions
from msmodels.reading.masks import strips
from msmodels.reading.masks.writing import raster_suffix, write_maps
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import ImageReading, MaskReading
from msmodels.stacking.tiling import tiled_image
from msmodels.stacking.tiling.tile_files import TileFiles
from tests.toy_scenes import QUICK, scene, scenes

SLIDE = scene(9, (96, 144))[0]


@pytest.fixture(scope="module")
def segmenter():
    return MSSLSegmenter(**QUICK, network_steps=0, n_stages=2, shift=0).fit(*scenes(range(4)))


@pytest.fixture
def slide(tmp_path, monkeypatch):
    """A pyramid that counts as large, and is segmented in four tiles."""
    monkeypatch.setattr(regions, "MOST_PIXELS_READ_WHOLE", 5000)
    monkeypatch.setattr(tiled_image, "TILE_PIXELS", 3500)
    monkeypatch.setattr(strips, "_SMALLEST_LEVEL", 40)
    with tifffile.TiffWriter(path := tmp_path / "slide.tif", ome=True) as tiff:
        metadata = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
        tiff.write(SLIDE, tile=(32, 32), compression="zlib", subifds=1, metadata=metadata)
        tiff.write(SLIDE[::2, ::2], tile=(32, 32), subfiletype=1)
    return path


def interrupting(monkeypatch, owner, name, after):
    """Count the calls of a method, and interrupt the one that follows so many."""
    original, calls = getattr(owner, name), []

    def counted(*arguments):
        calls.append(arguments)
        if len(calls) == after + 1:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(owner, name, counted)
    return calls


def test_an_interrupted_run_resumes_and_gives_a_pyramid_of_the_mask(segmenter, slide, tmp_path, monkeypatch):
    expected = segmenter.segment(SLIDE).numbers
    segmenter.save(tmp_path / "model.msm")
    command = ["predict", str(tmp_path / "model.msm"), str(slide), "--out", str(tmp_path / "out")]
    calls = interrupting(monkeypatch, tiled_image.TiledImage, "planes", after=7)
    assert main(command) != 0
    assert main(command) == 0
    assert len(calls) == 9
    with tifffile.TiffFile(tmp_path / "out/masks/slide.tif") as tiff:
        levels = [level.asarray() for level in tiff.series[0].levels]
        assert 'PhysicalSizeX="0.5"' in tiff.ome_metadata
    assert [level.shape for level in levels] == [(96, 144), (48, 72), (24, 36)]
    assert_array_equal(levels[0], expected)
    assert_array_equal(levels[2], expected[2::4, 2::4])
    assert not list((tmp_path / "out").glob(".msmodels-attempts"))


@pytest.mark.parametrize("shift", [0, 0.5])
def test_tiles_that_are_sent_to_other_processes_give_the_same_maps(segmenter, slide, tmp_path, shift):
    def spread(function, batches):
        for batch in batches:
            list(map(cloudpickle.loads(cloudpickle.dumps(function)), batch))
        sent.append(sum(map(len, batches)))

    sent = []
    with working_in(Workspace(tmp_path / "work", spread)):
        found = segmenter.segment(slide, shift=shift)
    assert len(sent) == 2 + bool(shift)
    assert_array_equal(found.maps, segmenter.segment(SLIDE, shift=shift).maps)


def test_a_tile_appears_only_once_all_of_it_is_assigned(tmp_path):
    tile = np.s_[0:1, 0:4, 0:5]
    maps = TileFiles(tmp_path, (2, 1, 4, 9), np.uint16, tile, axis=1)
    for _ in range(2):
        maps[:, 0:1, 0:2, 0:5] = 7
    assert not maps.has(tile)
    maps[:, 0:1, 2:4, 0:5] = 8
    assert maps[1, 0, :, 3].tolist() == [7, 7, 8, 8]


def test_an_interrupted_map_resumes(slide, tmp_path, monkeypatch):
    tiles = [scene(number)[0][:24, :24] // (1 + number % 2) for number in range(8)]
    model = DissimilarityClassifier(["colour"], shift=0).fit(tiles, list("abababab"))
    expected = model.map(SLIDE)
    monkeypatch.setattr(mapping, "_TILES_AT_ONCE", 25)
    calls = interrupting(monkeypatch, DissimilarityClassifier, "assess_conformed", after=3)
    model.save(tmp_path / "model.msm")
    command = ["predict", str(tmp_path / "model.msm"), str(slide), "--map", "--out", str(tmp_path / "out")]
    assert main(command) != 0
    assert main(command) == 0
    assert_array_equal(tifffile.imread(tmp_path / "out/masks/slide.tif"), expected.mask)
    assert len(pd.read_csv(tmp_path / "out/tiles.csv")) == len(expected.to_frame())
    assert len(calls) == 5


def test_training_reads_only_around_the_outlines(slide, tmp_path, monkeypatch):
    monkeypatch.setitem(windows._CELLS, 2, ((32, 32), (4, 4)))
    monkeypatch.setattr(regions, "_BLOCK_WIDTH", 32)
    features = [
        {
            "type": "Feature",
            "geometry": {
                "type": "Polygon",
                "coordinates": [[[x, 8], [x + 9, 8], [x + 9, 20], [x, 20], [x, 8]]],
            },
            "properties": {"classification": {"name": name}},
        }
        for name, x in (("gland", 10), ("stroma", 104))
    ]
    (tmp_path / "slide.geojson").write_text(json.dumps(features))
    decoded = interrupting(monkeypatch, regions._Image, "_decoded", after=99)
    reading = MaskReading(outside="unlabelled")
    dataset = read_dataset(list_masked(slide, tmp_path / "slide.geojson", reading), reading)
    assert {(region[0].start, region[1].start) for _, region in decoded} == {(0, 0), (0, 96)}
    assert_array_equal(dataset.images, [SLIDE[4:24, 6:23], SLIDE[4:24, 100:117]])
    for number, mask in enumerate(dataset.masks):
        assert_array_equal(mask, np.pad(np.full((12, 9), number), 4, constant_values=-1))
    assert len(set(dataset.groups)) == 1
    assert all(picture.is_window for picture in dataset.pictures)


def test_a_model_reads_new_files_at_its_own_resolution_and_channels(tmp_path):
    for number, (image, mask) in enumerate(zip(*scenes(range(3)), strict=True)):
        Image.fromarray(image).save(tmp_path / f"{number}.png")
        Image.fromarray(mask.astype(np.uint8)).save(tmp_path / f"{number}_mask.png")
    reading = MaskReading(resolution="1/2", channels=[3, 1])
    dataset = read_dataset(list_masked(tmp_path, tmp_path, reading), reading)
    model = MSSLSegmenter(**QUICK, network_steps=0, n_stages=1, shift=0).fit(dataset.pictures, dataset.masks)
    assert_array_equal(model.segment(tmp_path / "0.png").maps, model.segment(dataset.images[0]).maps)


def written_beside(picture, folder, count=1):
    """Write the first channel as a result of the picture."""
    values, path = picture.pixels[..., 0], folder / f"result{raster_suffix(picture)}"
    planes = values.reshape(-1, *values.shape[-2:]).astype(np.float32)
    write_maps(path, lambda plane, channel, rows: planes[plane, rows] + channel, values.shape, count, picture)
    return path


@pytest.mark.parametrize("factor", [1, 2])
def test_a_nifti_result_lies_where_its_voxels_do(tmp_path, factor):
    affine = np.array([[0, -0.5, 0, 9], [0.5, 0, 0, -4], [0, 0, 3, 1], [0, 0, 0, 1]])
    east = nibabel.affines.apply_affine(affine, np.moveaxis(np.indices((8, 6, 4)), 0, -1)) @ [1, 10, 100]
    nibabel.save(nibabel.Nifti1Image(east, affine), tmp_path / "a.nii")
    result = nibabel.load(
        written_beside(read_image(tmp_path / "a.nii", ImageReading(resolution=f"1/{factor}")), tmp_path, 2)
    )
    places = nibabel.affines.apply_affine(result.affine, np.moveaxis(np.indices(result.shape[:3]), 0, -1))
    assert_allclose(result.get_fdata()[..., 1], places @ [1, 10, 100] + 1, atol=1e-3)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_a_zarr_result_lies_where_its_pixels_do(tmp_path, version, monkeypatch):
    monkeypatch.setattr(strips, "_SMALLEST_LEVEL", 8)
    steps = [{"type": "scale", "scale": [0.5, 0.25]}, {"type": "translation", "translation": [7, 30]}]
    axes = [{"name": name, "type": "space", "unit": "nanometer"} for name in "yx"]
    stated = {
        "multiscales": [{"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": steps}]}]
    }
    group = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=3 if version == "0.5" else 2)
    group.update_attributes({"ome": stated} if version == "0.5" else stated)
    group.create_array("0", data=np.tile(30 + 0.25 * np.arange(32), (20, 1)))
    result = zarr.open_group(
        written_beside(read_image(tmp_path / "a.zarr", ImageReading(resolution="1/2")), tmp_path)
    )
    assert result.metadata.zarr_format == group.metadata.zarr_format
    (multiscale,) = result.attrs.get("ome", result.attrs)["multiscales"]
    assert multiscale["axes"][1:] == axes
    scale, translation = multiscale["datasets"][0]["coordinateTransformations"]
    assert_allclose(result["0"][0, 3], translation["translation"][2] + scale["scale"][2] * np.arange(16))
    assert_array_equal(result["1"][0], result["0"][0, 1::2, 1::2])


def test_a_geotiff_result_at_a_lower_resolution_keeps_its_corner(tmp_path):
    tags = [(33550, "d", 3, (10, 10, 0)), (33922, "d", 6, (4, 8, 0, 500_000, 4_000_000, 0))]
    tifffile.imwrite(tmp_path / "a.tif", SLIDE, extratags=tags)
    path = written_beside(open_image(tmp_path / "a.tif", ImageReading(resolution="1/4")), tmp_path)
    with tifffile.TiffFile(path) as tiff:
        found = [tiff.pages.first.tags[code].value for code in (33550, 33922)]
    assert found == [(40, 40, 0), (1, 2, 0, 500_000, 4_000_000, 0)]
