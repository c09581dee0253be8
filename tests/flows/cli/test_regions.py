"""``predict --region`` and ``--outlines``, and images with a blank border."""

import json
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from msmodels import DissimilarityClassifier, MSSLSegmenter, load
from msmodels.flows.cli import main
from msmodels.reading.datasets import read_dataset
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import MaskReading
from msmodels.stacking import windows
from msmodels.stacking.model import Model
from tests.toy_data import write_discs, write_stripes


def pixels(path):
    return np.asarray(Image.open(path))


def command(*words):
    return main(list(map(str, words)))


def write_box(path, left, top, right, bottom):
    ring = [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}}))
    return path


def fitted(images, masks):
    return MSSLSegmenter(n_estimators=10, n_stages=2, shift=0, network_steps=0).fit(images, masks)


@pytest.fixture(scope="module")
def discs(tmp_path_factory):
    folders = write_discs(tmp_path_factory.mktemp("discs"), range(3))
    return [[pixels(path) for path in sorted(folder.iterdir())] for folder in folders]


@pytest.fixture(scope="module")
def segmenter(tmp_path_factory, discs):
    fitted(*discs).save(path := tmp_path_factory.mktemp("models") / "segmenter.msm")
    return path


def test_a_black_border_changes_neither_training_nor_prediction(segmenter, discs):
    clean, image = load(segmenter), discs[0][0]
    bordered = fitted(*([np.pad(each, 3) for each in side] for side in discs))
    expected = clean.predict_proba([image])[0]
    assert_array_equal(bordered.predict_proba([image])[0], expected)
    found = clean.segment(np.pad(image, 20))
    assert_array_equal(found.probabilities[20:-20, 20:-20], expected)
    assert_array_equal(found.labels, np.pad(clean.predict([image])[0], 20))


def test_an_overlay_shows_a_border_as_black(segmenter, discs, tmp_path):
    Image.fromarray(np.pad(discs[0][0], 4)).save(tmp_path / "a.png")
    assert command("predict", segmenter, tmp_path / "a.png", "--overlays", "--out", tmp_path / "out") == 0
    drawn = pixels(tmp_path / "out/overlays/a.png")
    assert drawn.any()
    assert_array_equal(drawn, np.pad(drawn[4:-4, 4:-4], ((4, 4), (4, 4), (0, 0))))


def test_files_with_a_border_give_the_data_set_of_those_without(tmp_path):
    folders, reading = write_discs(tmp_path, [0]), MaskReading()
    clean = read_dataset(list_masked(*folders, reading), reading)
    for folder in folders:
        Image.fromarray(np.pad(pixels(folder / "0.png"), 2)).save(folder / "0.png")
    bordered = read_dataset(list_masked(*folders, reading), reading)
    assert_array_equal(bordered.images, clean.images)
    assert_array_equal(bordered.masks, clean.masks)
    assert "Blank border or corner left out: 0.png." in bordered.notes


@pytest.mark.integration
def test_only_the_region_is_segmented_measured_and_outlined(segmenter, tmp_path, capsys):
    images, _ = write_discs(tmp_path, [7, 8])
    expected = load(segmenter).predict([pixels(images / "7.png")])[0]
    middle = int(np.median(np.nonzero(expected)[1]))
    expected[:, middle:] = 0
    write_box(tmp_path / "regions/7.geojson", 0, 0, middle, len(expected))
    out, extras = tmp_path / "out", ("--objects", "--outlines", "--overlays")

    assert command("predict", segmenter, images, "--region", tmp_path / "regions", "--out", out, *extras) == 1

    assert "8.png: No file of --region has this image's name" in capsys.readouterr().err
    assert_array_equal(pixels(out / "masks/7.png"), expected)
    assert pd.read_csv(out / "objects.csv")["pixels"].sum() == np.count_nonzero(expected) > 0
    reading = MaskReading(outside="background")
    outlined = read_dataset(list_masked(images / "7.png", out / "outlines/7.zip", reading), reading)
    assert_array_equal(outlined.masks[0], expected > 0)


def test_a_large_image_is_segmented_only_around_its_region(segmenter, discs, monkeypatch):
    monkeypatch.setattr(windows, "_MOST_PIXELS_WHOLE", 0)
    model = load(segmenter)
    model.model_ = replace(model.model_, cascades=model.model_.cascades[:1])
    image = np.tile(discs[0][0], (1, 1024 // discs[0][0].shape[1]))
    region = np.zeros(image.shape, bool)
    region[:, :60] = region[5:, -60:] = True
    with patch.object(Model, "tiled", autospec=True, side_effect=Model.tiled) as tiled:
        found = model.segment(image, region=region).labels
    assert sum(call.args[1].size for call in tiled.call_args_list) < 0.6 * image.size
    assert found.any()
    assert (found != model.segment(image).labels * region).mean() < 1e-3


@pytest.mark.integration
def test_a_map_covers_only_the_region_that_a_small_mask_gives(tmp_path, capsys):
    paths = sorted(write_stripes(tmp_path / "tiles", range(3)).glob("*/*"))
    tiles = list(map(pixels, paths))
    DissimilarityClassifier().fit(tiles, [path.parent.name for path in paths]).save(tmp_path / "model.msm")
    Image.fromarray(np.block([[tiles[0]] * 2 + [tiles[-1]] * 2] * 2)).save(tmp_path / "mosaic.png")
    Image.fromarray(np.uint8([[255, 0, 0, 0]] * 2)).save(tmp_path / "tissue.png")
    words = ("predict", tmp_path / "model.msm", tmp_path / "mosaic.png", "--region", tmp_path / "tissue.png")

    assert command(*words, "--out", tmp_path / "out") == 1
    assert "--region needs --map" in capsys.readouterr().err
    assert command(*words, "--out", tmp_path / "out", "--map", "--outlines") == 0

    areas = pd.read_csv(tmp_path / "out/areas.csv").set_index("label")["pixels"]
    assert areas[paths[0].parent.name] == 2 * tiles[0].size
    assert pd.read_csv(tmp_path / "out/tiles.csv")["left"].max() < tiles[0].shape[1]
    (feature,) = json.loads((tmp_path / "out/outlines/mosaic.geojson").read_text())["features"]
    assert feature["properties"]["classification"]["name"] == paths[0].parent.name
