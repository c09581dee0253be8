"""``predict`` and ``evaluate``, as they are typed."""

import errno
import os
import shutil
import subprocess
import sys
from unittest.mock import Mock

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

from msmodels import DissimilarityClassifier, MSSLSegmenter, load
from msmodels.flows.cli import main
from msmodels.imaging import limits
from msmodels.imaging.picture import Picture
from msmodels.reading.images import read_image
from msmodels.tasks.prediction import model as image_model
from msmodels.tasks.prediction import predict
from tests.toy_data import write_discs, write_stripes


def pixels(path):
    return np.asarray(Image.open(path))


def command(*words):
    return main(list(map(str, words)))


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    paths = sorted(
        write_stripes(tmp_path_factory.mktemp("stripes"), range(5), classes=("007", "=A1")).glob("*/*")
    )
    path = tmp_path_factory.mktemp("models") / "classifier.msm"
    DissimilarityClassifier().fit(list(map(pixels, paths)), [p.parent.name for p in paths]).save(path)
    return path


@pytest.fixture(scope="module")
def segmenter(tmp_path_factory):
    folders = write_discs(tmp_path_factory.mktemp("discs"), range(4))
    path = tmp_path_factory.mktemp("models") / "segmenter.msm"
    MSSLSegmenter(n_estimators=10, shift=0).fit(
        *([pixels(p) for p in sorted(f.iterdir())] for f in folders)
    ).save(path)
    return path


def test_a_classifier_finishes_the_others_when_one_input_is_damaged(classifier, tmp_path, capsys):
    write_stripes(tmp_path / "new", [7])
    (tmp_path / "new/torn.png").write_bytes((tmp_path / "new/wide/7.png").read_bytes()[:200])

    assert command("predict", classifier, tmp_path / "new", "--out", tmp_path / "out") == 1

    assert "torn.png" in capsys.readouterr().err
    rows = pd.read_csv(tmp_path / "out/predictions.csv", dtype={"label": str})
    assert list(rows.columns[:4]) == ["path", "label", "p(007)", "p(=A1)"]
    assert rows["label"].fillna("").tolist() == ["007", "", "'=A1"]
    assert (rows["status"] == "ok").tolist() == [True, False, True]
    np.testing.assert_allclose(rows.filter(like="p(").dropna().sum(axis=1), 1, atol=1e-5)


def test_a_segmenter_writes_masks_in_its_own_values_and_the_extras(segmenter, tmp_path):
    images, masks = write_discs(tmp_path, [7])
    tifffile.imwrite(
        tmp_path / "cell.tif",
        pixels(images / "7.png"),
        imagej=True,
        resolution=(2, 2),
        metadata={"unit": "um"},
    )
    extras = ("--probabilities", "--uncertainty", "--overlays", "--objects")
    out = tmp_path / "out"

    assert command("predict", segmenter, tmp_path / "cell.tif", "--out", out, *extras) == 0

    mask = pixels(out / "masks/cell.png")
    assert (mask == pixels(masks / "7.png")).mean() > 0.97
    probabilities = tifffile.imread(out / "probabilities/cell.tif")
    np.testing.assert_array_equal(255 * probabilities.argmax(axis=0), mask)
    gap = np.abs(probabilities[0] - probabilities[1])
    np.testing.assert_allclose(tifffile.imread(out / "uncertainty/cell.tif"), 1 - gap, atol=1e-6)
    tinted = np.ptp(pixels(out / "overlays/cell.png"), axis=-1) > 0
    np.testing.assert_array_equal(tinted, mask > 0)
    objects = pd.read_csv(out / "objects.csv")
    assert objects["area"].sum() == np.count_nonzero(mask) / 4
    assert pd.read_csv(out / "predictions.csv")["n(foreground)"].tolist() == [len(objects)]


def test_a_volume_keeps_its_spacing(tmp_path):
    mask = np.zeros((4, 16, 16), np.uint8)
    mask[1:3, 4:12, 4:10] = 3
    volume = (mask * 50 + np.random.default_rng(0).integers(0, 40, mask.shape)).astype(np.uint8)
    MSSLSegmenter.paper(scales=(1, 2), n_estimators=5).fit(
        [volume, volume[::-1, ::-1]], [mask, mask[::-1, ::-1]]
    ).save(tmp_path / "model.msm")
    metadata = {"axes": "ZYX", "spacing": 5.0, "unit": "nm"}
    tifffile.imwrite(tmp_path / "stack.tif", volume, imagej=True, resolution=(2, 2), metadata=metadata)

    assert (
        command(
            "predict",
            tmp_path,
            tmp_path / "stack.tif",
            "--out",
            tmp_path / "out",
            "--objects",
            "--probabilities",
        )
        == 0
    )

    with tifffile.TiffFile(tmp_path / "out/masks/stack.tif") as written:
        np.testing.assert_array_equal(written.asarray(), mask)
        assert (written.imagej_metadata["spacing"], written.pages[0].resolution) == (5, (2, 2))
    np.testing.assert_array_equal(
        3 * tifffile.imread(tmp_path / "out/probabilities/stack.tif").argmax(axis=1), mask
    )
    assert pd.read_csv(tmp_path / "out/objects.csv")[["volume", "unit"]].values.tolist() == [
        [96 * 1.25, "nm"]
    ]


def test_names_that_collide_get_a_mask_each_and_outputs_are_not_read_back(segmenter, tmp_path):
    images, _ = write_discs(tmp_path / "source", range(3))
    for number, name in enumerate(["x/a.png", "y/a.png", "y/A.bmp"]):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.open(images / f"{number}.png").save(tmp_path / "in" / name)
    for _ in range(2):
        assert command("predict", segmenter, tmp_path / "in", "--out", tmp_path / "in/out") == 0
        written = list((tmp_path / "in/out/masks").iterdir())
        assert len({path.name.casefold() for path in written}) == len({p.read_bytes() for p in written}) == 3


def test_predicting_never_replaces_a_users_own_masks(segmenter, tmp_path, capsys):
    images, masks = write_discs(tmp_path, [1])
    before = (masks / "1.png").read_bytes()
    assert command("predict", segmenter, images, "--out", tmp_path) == 1
    assert "masks/1.png" in capsys.readouterr().err
    assert (masks / "1.png").read_bytes() == before


def test_predicting_needs_neither_prefect_nor_great_expectations(segmenter, tmp_path):
    script = (
        "import sys; from msmodels.flows.cli import main; assert main(sys.argv[1:]) == 0;"
        "assert not {'prefect', 'great_expectations', 'torch'} & set(sys.modules)"
    )
    images, _ = write_discs(tmp_path, [1])
    subprocess.run(
        [sys.executable, "-c", script, "predict", segmenter, images, "--out", tmp_path / "out"], check=True
    )


def test_evaluating_a_classifier_counts_a_new_class_as_wrong(classifier, tmp_path, prefect_api):
    write_stripes(tmp_path / "test", [7, 8], classes=("007", "<b>new"))
    assert command("evaluate", classifier, tmp_path / "test", "--out", tmp_path / "out") == 0
    metrics = pd.read_parquet(tmp_path / "out/metrics.parquet")
    assert metrics.query("metric == 'accuracy'")[["value", "split"]].values.tolist() == [[0.5, "test"]]
    report = (tmp_path / "out/report.html").read_text("utf-8")
    assert "&lt;b&gt;new" in report
    assert "<b>new" not in report


def test_evaluating_a_segmenter_scores_what_predict_writes(segmenter, tmp_path, prefect_api):
    images, masks = write_discs(tmp_path, [7, 8])
    assert command("predict", segmenter, images, "--out", tmp_path / "predicted") == 0
    assert command("evaluate", segmenter, images, masks, "--out", tmp_path / "out") == 0
    ours, truth = (
        np.array([pixels(f / f"{n}.png") > 0 for n in (7, 8)]) for f in (tmp_path / "predicted/masks", masks)
    )
    metrics = pd.read_parquet(tmp_path / "out/metrics.parquet")
    overlap = metrics[metrics["class"].isna()].set_index("metric").at["overlap", "value"]
    assert overlap == pytest.approx((ours & truth).sum() / (ours | truth).sum())


@pytest.mark.integration
def test_a_score_on_training_images_is_not_filed_as_a_test(tmp_path, prefect_api, capsys):
    data = write_stripes(tmp_path / "data", range(3))
    assert command("train", "classifier", data, "--holdout", 0, "--out", tmp_path / "run") == 0
    assert command("evaluate", tmp_path / "run", data, "--out", tmp_path / "out") == 0
    assert "was trained on narrow/0.png" in capsys.readouterr().out
    assert set(pd.read_parquet(tmp_path / "out/metrics.parquet")["split"]) == {"training"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train classifier {0}/nowhere --out {0}/run", "nowhere does not exist"),
        ("train segmenter {0}/images {0}/masks --out {0}/run --holdout 2", "--holdout cannot be '2'"),
        ("train segmenter {0}/images {0}/masks", "--out is required"),
        ("predict {0}/model.msm {0}/images --out {0}/out", "model.msm does not exist"),
        ("predict {0}/images/0.png {0}/images --out {0}/out", "not a model file"),
        ("check {0}/images {0}/masks --tile 8", "--tile cannot be used with MASKS"),
    ],
)
def test_a_mistake_is_named(words, message, tmp_path, capsys):
    write_discs(tmp_path, range(2))
    assert command(*(word.format(tmp_path) for word in words.split())) == 1
    assert message in capsys.readouterr().err


def test_small_objects_can_be_left_out(segmenter, tmp_path):
    images, _ = write_discs(tmp_path, [7])
    for least, found in ((20, 1), (2000, 0)):
        assert (
            command("predict", segmenter, images, "--objects", "--min-pixels", least, "--out", tmp_path / "o")
            == 0
        )
        assert len(pd.read_csv(tmp_path / "o/objects.csv")) == found
        assert pd.read_csv(tmp_path / "o/predictions.csv")["n(foreground)"].item() == found


def test_a_second_prediction_leaves_nothing_stale(segmenter, tmp_path):
    (images, _), out = write_discs(tmp_path, [7, 8]), tmp_path / "out"
    assert command("predict", segmenter, "--objects", "--out", out, images) == 0
    (images / "7.png").write_bytes(b"")
    assert command("predict", segmenter, images, "--out", out) == 1
    assert not (out / "objects.csv").exists()
    assert [path.name for path in out.glob("masks/*")] == ["8.png"]


def results(out):
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in out.glob("[!.]*/*")}


def test_a_second_prediction_removes_the_first_s_files_but_stops_at_a_correction(segmenter, tmp_path, capsys):
    (images, masks), out = write_discs(tmp_path, [7, 8]), tmp_path / "out"
    assert command("predict", segmenter, images, "--out", out, "--overlays", "--probabilities") == 0
    assert command("predict", segmenter, out / "overlays", "--out", out) == 1
    assert "delete its own input" in capsys.readouterr().err
    assert command("predict", segmenter, images / "7.png", "--out", out) == 0
    assert list(results(out)) == ["masks/7.png"]

    shutil.copyfile(masks / "8.png", out / "masks/7.png")
    assert command("predict", segmenter, images, "--out", out) == 1
    assert "masks/7.png, edited" in capsys.readouterr().err
    assert results(out) == {"masks/7.png": (masks / "8.png").read_bytes()}


def on_reading(monkeypatch, name, action):
    read = image_model.ImageModel.read_conformed

    def reading(model, entry, *args):
        if entry.name == name:
            action()
        return read(model, entry, *args)

    monkeypatch.setattr(image_model.ImageModel, "read_conformed", reading)


def test_a_mask_that_is_corrected_during_the_run_is_kept(segmenter, tmp_path, monkeypatch):
    (images, _), out = write_discs(tmp_path, [7]), tmp_path / "out"
    assert command("predict", segmenter, images, "--out", out) == 0
    on_reading(monkeypatch, "7.png", lambda: (out / "masks/7.png").write_bytes(b"corrected"))
    assert command("predict", segmenter, images, "--out", out, "--overlays") == 1
    assert results(out) == {"masks/7.png": b"corrected"}


@pytest.mark.parametrize(
    ("model", "fault", "reason"),
    [
        ("classifier", lambda: np.empty(2**60, np.uint8), "not enough memory"),
        ("classifier", lambda: cv2.resize(np.eye(2), (2**23, 2**23)), "not enough memory"),
        ("segmenter", lambda: 1 / 0, "ZeroDivisionError"),
        ("segmenter", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")), "No space"),
    ],
)
def test_any_failure_of_one_image_is_its_status(model, fault, reason, request, tmp_path, monkeypatch):
    images = write_discs(tmp_path, [7, 8])[0] if model == "segmenter" else write_stripes(tmp_path / "in", [7])
    on_reading(monkeypatch, "7.png" if model == "segmenter" else "narrow/7.png", fault)
    assert command("predict", request.getfixturevalue(model), images, "--out", tmp_path / "out") == 1
    first, second = pd.read_csv(tmp_path / "out/predictions.csv")["status"]
    assert reason in first
    assert second == "ok"


def test_an_image_on_which_the_process_dies_twice_is_passed_over(segmenter, tmp_path, monkeypatch):
    def die():
        """The next run gets the folder as it is at this moment."""
        shutil.copytree(tmp_path / str(run), tmp_path / str(run + 1))
        raise SystemExit

    images, _ = write_discs(tmp_path, [7, 8, 9])
    monkeypatch.setattr(predict, "thread_map", lambda *args: list(map(*args)))
    on_reading(monkeypatch, "8.png", die)
    for run in range(2):
        with pytest.raises(SystemExit):
            command("predict", segmenter, images, "--out", tmp_path / str(run))
    assert command("predict", segmenter, images, "--out", tmp_path / "2") == 1
    statuses = pd.read_csv(tmp_path / "2/predictions.csv")["status"]
    assert statuses.str.contains("killed").tolist() == [False, True, False]
    assert sorted(results(tmp_path / "2")) == ["masks/7.png", "masks/9.png"]


def test_objects_share_one_unit_and_maps_keep_their_own(segmenter, tmp_path):
    (images, _), out = write_discs(tmp_path, [7]), tmp_path / "out"
    for name, size, unit in (("a", 5000, r"\u00C5"), ("b", 500, "nm")):
        calibration = {"imagej": True, "resolution": (1 / size,) * 2, "metadata": {"unit": unit}}
        tifffile.imwrite(images / f"{name}.tif", pixels(images / "7.png"), **calibration)
    assert command("predict", segmenter, images, "--objects", "--uncertainty", "--out", out) == 0
    objects = pd.read_csv(out / "objects.csv").drop_duplicates("path")
    np.testing.assert_allclose(objects["area"] / objects["pixels"], [np.nan, 0.25, 0.25])
    assert objects["unit"].fillna("").tolist() == ["", "µm", "µm"]
    assert read_image(out / "uncertainty/a.tif").unit == "Å"
    assert read_image(out / "masks/a.png").spacing == pytest.approx((0.5, 0.5))


def test_files_that_are_not_predicted_are_named(segmenter, tmp_path, capsys):
    images, _ = write_discs(tmp_path, [7])
    (images / "doses.csv").write_text("a,b")
    assert command("predict", segmenter, images, "--out", tmp_path / "out") == 0
    assert "doses.csv" in capsys.readouterr().out
    (images / "cells.h5").write_bytes(b"\x89HDF\r\n\x1a\n")
    assert command("predict", segmenter, images, "--out", tmp_path / "out") == 1
    assert "Predicted 1 of 2" in capsys.readouterr().err


def test_each_image_is_checked_against_the_model_with_what_the_user_says(tmp_path):
    images, masks = write_discs(tmp_path, range(3))
    truth = [pixels(masks / f"{n}.png") for n in range(3)]
    stains = [np.stack([pixels(images / f"{n}.png"), np.eye(32, dtype=np.uint8)]) for n in range(3)]
    pictures = [Picture(np.moveaxis(each, 0, -1), channel_names=("actin", "dapi")) for each in stains]
    MSSLSegmenter(n_estimators=5, n_stages=1, shift=0).fit(pictures, truth).save(tmp_path / "model.msm")
    tifffile.imwrite(tmp_path / "swapped.tif", stains[0][::-1], photometric="minisblack", metadata=None)
    inputs, out = (images / "0.png", tmp_path / "swapped.tif"), tmp_path / "out"
    said = ("--channel-names", "dapi", "actin", "--pixel-size", "2nm")

    assert command("predict", tmp_path, *inputs, "--out", out, "--objects", *said) == 1

    assert (pd.read_csv(out / "predictions.csv")["status"] == "ok").tolist() == [False, True]
    assert (pixels(out / "masks/swapped.png") == truth[0]).mean() > 0.95
    objects = pd.read_csv(out / "objects.csv")
    assert (objects["area"] == 4 * objects["pixels"]).all()


@pytest.mark.parametrize(("repeats", "reason"), [(8, "One label cannot"), (2, "takes at most")])
def test_an_image_too_large_to_classify_stops_only_itself(repeats, reason, classifier, tmp_path, monkeypatch):
    usual = pixels(write_stripes(tmp_path / "in", [7]) / "wide/7.png")
    Image.fromarray(np.tile(usual, (repeats, repeats))).save(tmp_path / "in/mosaic.png")
    monkeypatch.setattr(limits, "MAX_DESCRIBED_PIXELS", usual.size)
    assert command("predict", classifier, tmp_path / "in", "--out", tmp_path / "out") == 1
    refusal, *others = pd.read_csv(tmp_path / "out/predictions.csv")["status"]
    assert reason in refusal
    assert others == ["ok", "ok"]


def test_a_result_that_is_open_in_another_program_is_named(segmenter, tmp_path, monkeypatch, capsys):
    def replace(source, target, replace=os.replace):
        if out / "masks/7.png" in (source, target):
            raise PermissionError(errno.EACCES, "Access is denied", str(source), None, str(target))
        replace(source, target)

    (images, _), out = write_discs(tmp_path, [7, 8]), tmp_path / "out"
    assert command("predict", segmenter, images, "--out", out) == 0
    before = results(out)
    monkeypatch.setattr(os, "replace", replace)
    assert command("predict", segmenter, images, "--out", out, "--overlays") == 1
    assert f"open in another program): {out / 'masks/7.png'}" in capsys.readouterr().err
    assert results(out) == before


def test_a_map_keeps_its_place_and_has_no_objects_where_it_has_no_data(segmenter, tmp_path):
    (images, masks), out = write_discs(tmp_path, [7]), tmp_path / "out"
    image, disc = pixels(images / "7.png").clip(0, 254), pixels(masks / "7.png") > 0
    missing = disc & (np.arange(32) < np.nonzero(disc)[1].mean())
    place = (33922, "d", 6, (0.0, 0.0, 0.0, 500.0, 700.0, 0.0))
    tags = [place, (33550, "d", 3, (2.0, 2.0, 0.0)), (42113, "s", 0, "255")]
    tifffile.imwrite(tmp_path / "map.tif", np.where(missing, np.uint8(255), image), extratags=tags)

    extras = ("--objects", "--probabilities", "--uncertainty", "--overlays")
    assert command("predict", segmenter, tmp_path / "map.tif", "--out", out, *extras) == 0

    for folder in ("masks", "probabilities", "uncertainty"):
        with tifffile.TiffFile(out / folder / "map.tif") as written:
            assert [page.tags[place[0]].value for page in written.pages] == [place[3]]
    mask = tifffile.imread(out / "masks/map.tif")
    assert not mask[missing].any()
    assert pd.read_csv(out / "objects.csv")["pixels"].sum() == np.count_nonzero(mask) > 0
    np.testing.assert_array_equal(np.isnan(tifffile.imread(out / "probabilities/map.tif")), [missing] * 2)


@pytest.mark.parametrize("background", ["255", "rest"])
@pytest.mark.integration
def test_evaluating_reads_masks_as_it_is_told(background, tmp_path, prefect_api, capsys):
    (images, masks), run = write_discs(tmp_path, range(4)), tmp_path / "run"
    assert command("train", "segmenter", images, masks, "--trees", 10, "--holdout", 0, "--out", run) == 0
    for path in masks.iterdir():
        Image.fromarray(255 - pixels(path)).save(path)
    evaluate = ("evaluate", run, images, masks, "--out", tmp_path / "out", "--classes")
    assert command(*evaluate, "foreground=0", f"background={background}") == 0
    assert pd.read_parquet(tmp_path / "out/metrics.parquet").query("metric == 'overlap'")["value"].min() > 0.7
    assert command(*evaluate, "disc=0", "ground=255") == 1
    assert "must name the model's classes: background, foreground" in capsys.readouterr().err


@pytest.mark.integration
def test_evaluating_a_retrained_model_knows_what_it_was_fitted_on(tmp_path, prefect_api, capsys):
    data, registry = write_stripes(tmp_path / "data", range(6)), tmp_path / "registry"
    assert command("retrain", "classifier", data, "--settle", 0, "--out", registry) == 0
    assert command("evaluate", registry, data, "--out", tmp_path / "out") == 0
    assert "the model was trained on" in capsys.readouterr().out


def test_a_map_has_tiles_areas_a_mask_and_an_overlay(classifier, tmp_path, capsys):
    narrow, wide = map(pixels, sorted(write_stripes(tmp_path / "new", [7]).glob("*/*")))
    Image.fromarray(np.tile(narrow, (8, 8))).save(tmp_path / "large.png")
    out = tmp_path / "out"
    words = ["predict", classifier, tmp_path / "large.png", "--out", out]

    assert command(*words) == 1
    assert "--map" in capsys.readouterr().err
    assert command(*words, "--overlap", 0) == 1
    assert "need --map" in capsys.readouterr().err
    assert command(*words, "--map", "--overlap", 0, "--pixel-size", "2mm") == 0

    tiles, areas = (pd.read_csv(out / name, dtype={"label": str}) for name in ("tiles.csv", "areas.csv"))
    assert {"path", "top", "left", "label", "novel", "p(007)", "p(=A1)"} <= set(tiles)
    assert tiles["label"].tolist() == ["007"] * 64
    assert areas["label"].tolist() == ["007", "'=A1", "(novel)"]
    assert (
        areas["area"].tolist() == (4 * np.bincount(pixels(out / "masks/large.png").ravel(), None, 3)).tolist()
    )
    assert (out / "overlays/large.png").is_file()

    Image.fromarray(wide).save(tmp_path / "small.png")
    assert command("predict", classifier, tmp_path / "small.png", "--overlays", "--out", out) == 0
    written = {path.relative_to(out).as_posix() for path in out.rglob("[!.]*.*")}
    assert written == {"predictions.csv", "overlays/small.png"}


def test_predict_moves_the_miss_rate(classifier, segmenter, tmp_path, capsys):
    images = write_stripes(tmp_path / "new", [7])
    words = [images, "--out", tmp_path / "out", "--miss-rate", 0.2]

    assert command("predict", segmenter, *words) == 1
    assert "for a classifier" in capsys.readouterr().err
    assert command("predict", classifier, *words) == 1
    assert "--positive" in capsys.readouterr().err

    model = load(classifier)
    model.decision_.held_out.own[:] = 0  # Every image then reaches the threshold.
    model.save(tmp_path / "model.msm")
    assert command("predict", tmp_path, *words, "--positive", "007") == 0
    assert pd.read_csv(tmp_path / "out/predictions.csv", dtype=str)["label"].tolist() == ["007", "007"]


@pytest.mark.integration
def test_score_maps_an_inbox_as_predict_does(prefect_api, classifier, tmp_path):
    images = write_stripes(tmp_path / "new", [7])
    assert command("predict", classifier, images, "--map", "--out", tmp_path / "once") == 0
    assert command("score", classifier, images, "--map", "--settle", 0, "--out", tmp_path / "scores") == 0

    for name in ("tiles.csv", "areas.csv"):
        assert (tmp_path / "scores/batches/000001" / name).read_text() == (
            tmp_path / "once" / name
        ).read_text()
    masks = pd.read_csv(tmp_path / "scores/history.csv")["mask"]
    assert [pixels(tmp_path / "scores" / mask).shape for mask in masks] == [(32, 32)] * 2
