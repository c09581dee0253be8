"""What a score says of itself: whether its images were new to the model, its range, and what it covers."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

from msmodels import DissimilarityClassifier, InputError, MSSLSegmenter, load
from msmodels.flows.classifier import train_classifier
from msmodels.flows.classifier_settings import ClassifierSettings
from msmodels.flows.evaluate import evaluate
from msmodels.flows.model_settings import EvaluateSettings
from msmodels.flows.segmenter import train_segmenter
from msmodels.flows.segmenter_settings import SegmenterSettings
from msmodels.reading.labels import list_labelled
from msmodels.reading.settings import LabelReading
from msmodels.tasks.hold_out import hold_out, keep_apart
from msmodels.tasks.ingest import ingest_listed
from msmodels.tasks.prediction.evaluate import find_seen
from tests.model_file.specimens import RELEASED
from tests.toy_data import write_discs, write_stripes


def pixels(path):
    return np.asarray(Image.open(path))


def ingested(folder, tile=None):
    reading = LabelReading(tile=tile)
    return ingest_listed.function(list_labelled(folder, reading), reading).images


def write_mirrored(source, target):
    for path in list(source.glob("*/*.png")):
        (target / path.parent.name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.fliplr(pixels(path))).save(
            target / path.parent.name / f"m{path.stem}.jpg", quality=95
        )
    return target


def evaluated(model, data, out, **others):
    summary = evaluate(EvaluateSettings(model=model, data=data, out=out, **others)).summary
    said = summary + (out / "report.html").read_text("utf-8")
    splits = set(pd.read_parquet(out / "metrics.parquet")["split"])
    assert bool(re.search("held.out", said, re.IGNORECASE)) == (splits == {"test"})
    return summary, splits


def overall(folder):
    metrics = pd.read_parquet(folder / "metrics.parquet").query("`class`.isna()")
    return metrics.query("method == 'model'").set_index("metric")["value"], metrics.query(
        "method == 'each-in-turn'"
    )["value"]


@pytest.fixture(scope="module")
def stripes(tmp_path_factory):
    """Images, and beside them a model that Python fitted on their tiles."""
    folder = write_stripes(tmp_path_factory.mktemp("scores") / "train", range(3))
    paths = sorted(folder.glob("*/*.png"))
    classifier = DissimilarityClassifier("pixels", tile="2x2")
    classifier.fit(list(map(pixels, paths)), [path.parent.name for path in paths]).save(
        folder.parent / "m.msm"
    )
    return folder


@pytest.mark.parametrize("tile", [None, "2x2"])
def test_copies_stay_on_one_side_of_the_holdout(tmp_path, tile):
    images = ingested(write_mirrored(write_stripes(tmp_path, range(4)), tmp_path), tile)
    assert images.table["group"].nunique() == 8
    split = hold_out.function(images, 0.25)
    train, test = (
        set(side.table["source"].str.replace(r"m|\..*", "", regex=True)) for side in (split.train, split.test)
    )
    assert train.isdisjoint(test)


@pytest.mark.parametrize(("trained", "tested"), [(None, None), ("2x2", None), (None, "2x2"), ("2x2", "3x3")])
def test_a_test_set_loses_copies_of_training_images_however_either_is_tiled(
    stripes, tmp_path, trained, tested
):
    write_stripes(write_mirrored(stripes, tmp_path), [9])
    split = keep_apart.function(ingested(stripes, trained), ingested(tmp_path, tested))
    assert set(split.test.table["source"]) == {"narrow/9.png", "wide/9.png"}


def test_a_model_file_alone_recognises_its_training_images(stripes, tmp_path, prefect_api):
    model = stripes.parent / "m.msm"
    assert load(model).trained_on_.has_digests(ingested(stripes, "2x2").table["digest"]).all()
    summary, splits = evaluated(model, write_mirrored(stripes, tmp_path / "copies"), tmp_path / "out")
    assert splits == {"training"}
    assert "trained on narrow/m0.jpg" in summary
    new = write_stripes(tmp_path / "new", [8, 9], classes=("Narrow", "WIDE"))
    assert evaluated(model, new, tmp_path / "out")[1] == {"test"}
    assert set(pd.read_parquet(tmp_path / "out/predictions.parquet")["label"]) == {"narrow", "wide"}


def test_one_training_image_among_a_hundred_new_ones_is_left_out(stripes, tmp_path):
    shutil.copy(stripes / "wide/0.png", write_stripes(tmp_path, range(10, 60)) / "wide")
    seen = find_seen.function(ingested(tmp_path), load(stripes.parent / "m.msm").trained_on_)
    assert (seen.names, len(seen.scored)) == (["wide/0.png"], 100)


def test_a_model_that_cannot_know_does_not_say_held_out(tmp_path, prefect_api):
    released = next(path for path in RELEASED.glob("format-1/*.msm") if isinstance(load(path), MSSLSegmenter))
    images, masks = write_discs(tmp_path, [0, 1])
    model = shutil.copy(released, tmp_path / "model.msm")
    assert evaluated(model, images, tmp_path / "out", masks=masks)[1] == {"unverified"}


def test_images_of_another_depth_are_refused_by_name(stripes, tmp_path, prefect_api):
    for path in stripes.glob("*/0.png"):
        (tmp_path / "deep" / path.parent.name).mkdir(parents=True)
        tifffile.imwrite(
            tmp_path / "deep" / path.parent.name / "0.tif", pixels(path).astype(np.uint16) * 16 + 7
        )
    with pytest.raises(InputError, match=r"wide.0\.tif"):
        evaluated(stripes.parent / "m.msm", tmp_path / "deep", tmp_path / "out")
    with pytest.raises(InputError, match=r"wide.0\.tif"):
        train_classifier(ClassifierSettings(data=stripes, test=tmp_path / "deep", out=tmp_path / "run"))


@pytest.mark.integration
def test_two_images_with_strokes_are_scored_in_turn(tmp_path, prefect_api):
    images, masks = write_discs(tmp_path, [0, 1])
    for path in masks.iterdir():
        strokes = np.zeros((32, 32), np.uint8)
        strokes[::8] = 1 + pixels(path)[::8] // 255
        Image.fromarray(strokes).save(path)
    model = {"method": "paper", "stages": 1, "trees": 2}
    settings = SegmenterSettings(
        images=images, masks=masks, out=tmp_path / "run", model=model, reading={"ignore": "0"}
    )
    summary = train_segmenter(settings).summary
    scores, turns = overall(tmp_path / "run")
    assert len(turns) == 2
    assert scores["overlap"] == pytest.approx(turns.mean())
    assert scores["overlap_low"] <= turns.min() <= turns.max() <= scores["overlap_high"]
    assert f"{scores['overlap_low']:.3f} to {scores['overlap_high']:.3f}" in summary
    assert "covers only 256 labelled pixels, 12% of" in summary


@pytest.mark.integration
def test_few_groups_are_classified_in_turn(tmp_path, prefect_api):
    data, out = write_stripes(tmp_path / "data", range(2)), tmp_path / "run"
    reading, method = {"groups": r"\d+\.png", "tile": "1x2"}, {"descriptors": ["pixels"]}
    summary = train_classifier(ClassifierSettings(data=data, out=out, reading=reading, method=method)).summary
    scores, turns = overall(out)
    assert "of 8 held-out images in 2 groups" in summary
    assert len(turns) == 2
    assert scores["accuracy"] == pytest.approx(turns.mean())
    assert scores["accuracy_high"] - scores["accuracy_low"] > 0.6
