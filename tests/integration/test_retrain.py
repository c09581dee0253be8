import shutil
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from msmodels.flows.retrain import retrain_classifier
from msmodels.flows.retrain_settings import RetrainClassifierSettings
from msmodels.tasks.shelf import Shelf
from tests.integration.machines import model_bytes
from tests.toy_data import write_discs, write_stripes

pytestmark = pytest.mark.integration


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path / "model")


def trained_and_held(shelf, version):
    folder = shelf.version_folder(version)
    trained = set(pd.read_parquet(folder / "trained.parquet")["name"])
    return trained, set(pd.read_parquet(folder / "images.parquet")["name"]) - trained


def test_a_model_is_replaced_only_by_one_that_holds_up_and_can_be_brought_back(command, shelf, tmp_path):
    data = write_stripes(tmp_path / "data", range(8))
    retrain = ("retrain", "classifier", data, "--out", shelf.folder, "--min-holdout", 8)

    def outcome():
        printed = command(*retrain, "--settle", 0)
        assert model_bytes(shelf.folder) == model_bytes(shelf.version_folder(shelf.in_use().version))
        return printed

    assert "16 files are still arriving" in command(*retrain, "--settle", 3600)
    assert "Version 1 is promoted" in outcome()
    assert "have not changed" in outcome()

    (data / "wide/0.png").touch()
    assert "the same model as version 1, which is in use" in outcome()

    write_stripes(data, [8, 9, 10])
    assert "Version 2 is set aside. The holdout is too small to tell" in outcome()

    write_stripes(data, range(11, 24))
    assert "Version 3 is promoted" in outcome()
    (first_trained, first_held), (trained, held) = trained_and_held(shelf, 1), trained_and_held(shelf, 3)
    assert first_trained < trained
    assert set() < first_held < held

    # Someone files every training image under the wrong class.
    for name in trained:
        label, file = name.split("/")
        (data / name).rename(data / {"wide": "narrow", "narrow": "wide"}[label] / f"wrong-{file}")
    assert "worse by more than the tolerance" in outcome()
    assert shelf.in_use().version == 3

    command("rollback", shelf.folder)
    assert "have not changed" in outcome()
    assert shelf.in_use().version == 1


def test_overlapping_runs_make_one_version(command, shelf, tmp_path):
    data = write_stripes(tmp_path / "data", range(8))
    settings = RetrainClassifierSettings(data=data, out=shelf.folder, settle=0)
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(copy_context().run, retrain_classifier, settings) for _ in range(2)]
    assert sum("Version 1 is promoted" in run.result() for run in runs) == 1
    assert shelf.next_version() == 2
    assert model_bytes(shelf.folder) == model_bytes(shelf.version_folder(1))


def test_segmenters_are_compared_by_the_names_of_their_classes(command, shelf, tmp_path):
    images, masks = write_discs(tmp_path / "data", range(12))
    retrain = ("retrain", "segmenter", images, masks, "--out", shelf.folder, "--settle", 0, "--stages", 1)
    command(*retrain, "--classes", "ground=0", "disc=255")

    # A new class comes first, so that the numbers of the others change.
    write_discs(tmp_path / "data", range(12, 16))
    for path in masks.iterdir():
        mask = np.array(Image.open(path))
        mask[:2, :2] = 9
        Image.fromarray(mask).save(path)
    classes = ("--classes", "corner=9", "disc=255", "ground=0", "--positive", "disc")
    assert "Version 2 is promoted" in command(*retrain, *classes, "--min-holdout", 1, "--tolerance", 0.1)
    scores = pd.read_parquet(shelf.version_folder(2) / "metrics.parquet").set_index("method")["value"]
    assert scores[["new", "current"]].min() > 0.8

    inbox = shutil.copytree(images, tmp_path / "inbox")
    command("score", shelf.folder, inbox, "--out", tmp_path / "scores", "--settle", 0)
    history = pd.read_csv(tmp_path / "scores/history.csv")
    assert set(history["version"]) == {2}
    assert all((tmp_path / "scores" / mask).is_file() for mask in history["mask"])
