"""Objects, as the commands learn, measure, classify and score them."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from skimage.measure import regionprops

from msmodels import DissimilarityClassifier, InstanceSegmenter, MSSLSegmenter, load
from msmodels.flows.cli import main
from msmodels.model_file.records import flatten
from msmodels.reading.images import read_image
from tests.toy_objects import QUICK, many_touching, touching, write_touching

FLAGS = "--instances --network-steps 0 --trees 16 --samples-per-image 1500 --orientation any --shift 0"


def command(*words):
    return main(list(map(str, words)))


@pytest.fixture(scope="module")
def segmenter(tmp_path_factory):
    """Its background is the class 1, and is not named."""
    images, masks = many_touching(range(3))
    path = tmp_path_factory.mktemp("models") / "segmenter.msm"
    MSSLSegmenter(n_stages=1, **QUICK).fit(images, [1 + (mask > 0) for mask in masks]).save(path)
    return path


@pytest.mark.parametrize(
    "stored",
    [lambda image: image, lambda image: image * np.uint16(257), lambda image: np.float32(image) / 255],
    ids=["8 bits", "16 bits", "floats"],
)
def test_split_objects_are_numbered_and_measured_in_the_files_own_values(segmenter, tmp_path, stored):
    image, out = stored(touching(10)[0]), tmp_path / "out"
    tifffile.imwrite(tmp_path / "a.tif", image)

    words = ("--split", "--overlays", "--outlines", "--pixel-size", "2um", "--out", out)
    assert command("predict", segmenter, tmp_path / "a.tif", *words) == 0

    table, regions = (
        pd.read_csv(out / "objects.csv"),
        regionprops(tifffile.imread(out / "objects/a.tif"), image),
    )
    assert table["id"].tolist() == [region.label for region in regions] == [1, 2, 3, 4]
    np.testing.assert_allclose(
        table["intensity_mean"], [region.intensity_mean for region in regions], rtol=1e-6
    )
    np.testing.assert_allclose(table["perimeter"], [2 * region.perimeter for region in regions], rtol=1e-6)
    summary = pd.read_csv(out / "summary.csv")[["class", "count", "area", "unit"]]
    assert summary.values.tolist() == [[2, 4, 4 * sum(region.area for region in regions), "µm"]]
    assert len(json.loads((out / "outlines/a.geojson").read_text())["features"]) == 4


@pytest.mark.parametrize("calibration", [(), ("--pixel-size", "0.5um")])
def test_a_classifier_of_sorted_crops_labels_each_object(segmenter, tmp_path, calibration):
    images, _ = write_touching(tmp_path / "old", [10, 11])
    assert (
        command("predict", segmenter, images, "--split", "--crops", *calibration, "--out", tmp_path / "a")
        == 0
    )
    files = sorted(tmp_path.glob("a/crops/*"))
    kinds = ["bright" if file.stem[-1] in "12" else "dim" for file in files]
    crops = list(map(read_image, files))
    assert {crop.spacing for crop in crops} == {(0.5, 0.5) if calibration else None}
    DissimilarityClassifier().fit(crops, kinds).save(tmp_path / "kinds.msm")

    images, _ = write_touching(tmp_path / "new", [12])
    Image.new("L", (48, 48), 30).save(images / "empty.png")
    words = ("--split", "--classify", tmp_path / "kinds.msm", *calibration, "--out", tmp_path / "b")
    assert command("predict", segmenter, images, *words) == 0

    assert pd.read_csv(tmp_path / "b/objects.csv")["label"].tolist() == ["bright", "bright", "dim", "dim"]
    assert pd.read_csv(tmp_path / "b/predictions.csv")["n(label=dim)"].tolist() == [2, 0]


def test_only_a_classifier_can_classify(segmenter, tmp_path, capsys):
    images, _ = write_touching(tmp_path, [10])
    assert command("predict", segmenter, images, "--classify", segmenter, "--out", tmp_path / "out") == 1
    assert "needs a classifier" in capsys.readouterr().err


@pytest.mark.integration
def test_a_model_of_numbered_objects_is_trained_scored_and_applied(tmp_path):
    train, test = write_touching(tmp_path / "train", range(3)), write_touching(tmp_path / "test", [10, 11])
    run = tmp_path / "run"
    assert command("train", "segmenter", *train, "--test", *test, *FLAGS.split(), "--out", run) == 0

    fitted, trained = InstanceSegmenter(**QUICK).fit(*many_touching(range(3))), load(run)
    arrays = [], []
    assert flatten(trained.model_, arrays[0]) == flatten(fitted.model_, arrays[1])
    assert all(map(np.array_equal, *arrays))
    assert trained.separation_ == fitted.separation_

    # Two objects of one mask become one, which the model then seems to split.
    mask = np.uint8([0, 1, 1, 3, 4])[touching(10)[1]]
    Image.fromarray(mask).save(test[1] / "10.png")
    assert command("evaluate", run, *test, "--out", tmp_path / "scores") == 0
    before, after = (
        pd.read_parquet(folder / "metrics.parquet").query("method == 'model'").set_index("metric")["value"]
        for folder in (run, tmp_path / "scores")
    )
    assert (before["object_f1"], before["counting_error"]) == (1, 0)
    assert (after["split_objects"], after["counting_error"]) == (1, pytest.approx(1 / 7))
    assert "10.png: row" in (tmp_path / "scores/report.html").read_text()

    assert command("score", run, test[0], "--settle", 0, "--out", tmp_path / "history") == 0
    masks = pd.read_csv(tmp_path / "history/history.csv")["mask"]
    assert [tifffile.imread(tmp_path / "history" / mask).max() for mask in masks] == [4, 4]


@pytest.mark.integration
def test_retraining_sets_aside_a_model_that_merges_objects(tmp_path, capsys):
    train, test = write_touching(tmp_path / "train", range(3)), write_touching(tmp_path / "test", [10, 11])
    words = ("retrain", "segmenter", *train, "--test", *test, *FLAGS.split(), "--out", tmp_path / "model")
    words += ("--settle", 0, "--min-holdout", 2)
    assert command(*words) == 0
    first = shutil.copy(tmp_path / "model/model.msm", tmp_path)
    for path in train[1].iterdir():
        Image.fromarray(np.uint8(255) * (np.asarray(Image.open(path)) > 0)).save(path)

    assert command(*words) == 0

    assert "set aside" in capsys.readouterr().out
    assert load(tmp_path / "model").separation_ == load(first).separation_
