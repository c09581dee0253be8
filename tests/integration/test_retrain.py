import shutil
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from msmodels.flows.retrain import retrain_classifier
from msmodels.flows.retrain_settings import RetrainClassifierSettings
from msmodels.tasks.operations.model_registry import ModelRegistry
from tests.integration.machines import model_bytes
from tests.toy_data import write_discs, write_stripes

pytestmark = pytest.mark.integration


@pytest.fixture
def registry(tmp_path):
    return ModelRegistry(tmp_path / "model")


def trained_and_held(registry, version):
    folder = registry.version_folder(version)
    trained = set(pd.read_parquet(folder / "trained.parquet")["name"])
    return trained, set(pd.read_parquet(folder / "images.parquet")["name"]) - trained


def test_a_model_is_replaced_only_by_one_that_is_no_worse_and_can_be_restored(command, registry, tmp_path):
    data = write_stripes(tmp_path / "data", range(8))
    retrain = ("retrain", "classifier", data, "--out", registry.folder, "--min-holdout", 8)

    def outcome():
        printed = command(*retrain, "--settle", 0)
        assert model_bytes(registry.folder) == model_bytes(registry.version_folder(registry.in_use().version))
        return printed

    assert "16 files are still arriving" in command(*retrain, "--settle", 3600)
    assert "Version 1 is promoted" in outcome()
    assert "have not changed" in outcome()

    copy = shutil.copytree(data, tmp_path / "copy")
    assert "same model as version 1, which is in use" in command(
        *retrain[:2], copy, *retrain[3:], "--settle", 0
    )

    write_stripes(data, [8, 9, 10])
    assert "Version 2 is set aside. The holdout is too small to tell" in outcome()

    write_stripes(data, range(11, 24))
    assert "Version 3 is promoted" in outcome()
    (first_trained, first_held), (trained, held) = (
        trained_and_held(registry, 1),
        trained_and_held(registry, 3),
    )
    assert first_trained < trained
    assert set() < first_held < held

    # Someone files every training image under the wrong class.
    for name in trained:
        label, file = name.split("/")
        (data / name).rename(data / {"wide": "narrow", "narrow": "wide"}[label] / f"wrong-{file}")
    assert "worse by more than the tolerance" in outcome()
    assert registry.in_use().version == 3
    report = (registry.folder / "latest.html").read_text("utf-8")
    count = len(held)
    for text in (
        "Version 4: set aside",
        "Recall by class",
        f"version 3 on {count} of the held-out",
        "taken for",
    ):
        assert text in report

    command("rollback", registry.folder)
    assert "have not changed" in outcome()
    assert registry.in_use().version == 1

    first = model_bytes(registry.folder)
    (registry.folder / "history.json").unlink()
    assert "Version 5 is set aside" in outcome()
    assert model_bytes(registry.folder) == model_bytes(registry.version_folder(1)) == first


def test_new_labels_and_lost_classes_replace_no_model_but_a_new_class_may(command, registry, tmp_path):
    data = write_stripes(tmp_path / "data", range(12))
    retrain = ("retrain", "classifier", data, "--out", registry.folder, "--settle", 0, "--min-holdout", 2)
    command(*retrain)

    write_stripes(data, range(100, 160), classes=("wide", "narrow"))
    assert "set aside. On the established holdout" in command(*retrain)
    assert "first check the labels of the added images" in (registry.folder / "latest.html").read_text(
        "utf-8"
    )
    for path in data.glob("*/1??.png"):
        path.unlink()

    everything = write_stripes(tmp_path / "others", range(20, 32), classes=("wide", "narrow"))
    assert "The new labels cannot be checked" in command(*retrain[:2], everything, *retrain[3:])

    (data / "noise").mkdir()
    for number in range(12):
        noise = np.random.default_rng(number).integers(0, 255, (32, 32), np.uint8)
        Image.fromarray(noise).save(data / f"noise/{number}.png")
    assert "Version 4 is promoted" in command(*retrain)

    shutil.rmtree(data / "wide")
    assert "the class wide, which is lost" in command(*retrain)
    assert registry.in_use().version == 4


def test_overlapping_runs_make_one_version(command, registry, tmp_path):
    data = write_stripes(tmp_path / "data", range(8))
    settings = RetrainClassifierSettings(data=data, out=registry.folder, settle=0)
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(copy_context().run, retrain_classifier, settings) for _ in range(2)]
    assert sum("Version 1 is promoted" in run.result() for run in runs) == 1
    assert registry.next_version() == 2
    assert model_bytes(registry.folder) == model_bytes(registry.version_folder(1))


def test_segmenters_are_compared_on_the_same_classes(command, registry, tmp_path):
    images, masks = write_discs(tmp_path / "data", range(12))
    retrain = ("retrain", "segmenter", images, masks, "--out", registry.folder, "--settle", 0, "--stages", 1)
    command(*retrain, "--classes", "ground=0", "disc=255")

    # A new class comes first, so that the numbers of the others change.
    write_discs(tmp_path / "data", range(12, 16))
    for path in masks.iterdir():
        mask = np.array(Image.open(path))
        mask[:2, :2] = 9
        Image.fromarray(mask).save(path)
    classes = ("--classes", "corner=9", "disc=255", "ground=0", "--positive", "disc")
    assert "Version 2 is promoted" in command(*retrain, *classes, "--min-holdout", 1, "--tolerance", 0.1)
    scores = pd.read_parquet(registry.version_folder(2) / "metrics.parquet").set_index("method")["value"]
    assert scores[["new", "current"]].min() > 0.8
    report = (registry.folder / "report.html").read_text("utf-8")
    for text in ("IoU by class", "The worst held-out images", "What to label next", "did not have: 1"):
        assert text in report

    inbox = shutil.copytree(images, tmp_path / "inbox")
    command("score", registry.folder, inbox, "--out", tmp_path / "scores", "--settle", 0)
    history = pd.read_csv(tmp_path / "scores/history.csv")
    assert set(history["version"]) == {2}
    assert all((tmp_path / "scores" / mask).is_file() for mask in history["mask"])


def test_a_stray_mask_value_does_not_hide_a_worse_segmenter(command, registry, tmp_path):
    images, masks = write_discs(tmp_path / "data", range(24))
    retrain = ("retrain", "segmenter", images, masks, "--out", registry.folder, "--settle", 0, "--stages", 1)
    for path in masks.iterdir():
        Image.fromarray(np.array(Image.open(path)) // 255).save(path)
    command(*retrain)

    for name in trained_and_held(registry, 1)[0]:
        path = masks / name
        mask = np.roll(np.array(Image.open(path)), 9, axis=1)
        mask[0, 0] = 2
        Image.fromarray(mask).save(path)
    assert "Version 2 is set aside" in command(*retrain, "--min-holdout", 1)
    scores = pd.read_parquet(registry.version_folder(2) / "metrics.parquet").set_index("method")["value"]
    assert scores["current"] > 0.9 > scores["new"]


def test_a_holdout_that_nobody_has_painted_still_gives_a_report(command, registry, tmp_path):
    images, masks = write_discs(tmp_path / "data", range(24))
    retrain = ("retrain", "segmenter", images, masks, "--out", registry.folder, "--settle", 0, "--stages", 1)
    command(*retrain, "--trees", 4)
    for name in trained_and_held(registry, 1)[1]:
        Image.fromarray(np.full((32, 32), 9, np.uint8)).save(masks / name)
    assert "Version 2 is set aside" in command(*retrain, "--trees", 5, "--ignore", 9)
    assert "No pixel of these images is labelled" in (registry.folder / "latest.html").read_text("utf-8")


def test_a_model_stays_if_it_refuses_the_holdout(command, registry, tmp_path):
    data = write_stripes(tmp_path / "data", range(12))
    retrain = ("retrain", "classifier", data, "--out", registry.folder, "--settle", 0, "--min-holdout", 1)
    command(*retrain)

    for path in data.glob("*/*"):
        Image.fromarray(np.array(Image.open(path), np.uint16) * 16).save(path)
    printed = command(*retrain)
    assert "Version 2 is set aside. The new model cannot be compared with the current one" in printed
    assert "(uint16)" in printed


def test_the_report_lists_files_that_were_left_out(command, registry, tmp_path):
    data = write_stripes(tmp_path / "data", range(6))
    (data / "wide/export.xyz").write_text("Not an image.")
    command("retrain", "classifier", data, "--out", registry.folder, "--settle", 0)
    assert "export.xyz" in (registry.folder / "report.html").read_text(encoding="utf-8")
