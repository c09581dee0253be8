"""Folders that the first release's ``retrain`` wrote, with ``--settle 0 --min-holdout 1``.

``classifier`` has versions of 8 and 12 pairs of stripes, and is rolled back to the first. ``segmenter`` has
versions of 24 and 30 discs, with ``--stages 1 --trees 10``.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.integration.machines import model_bytes
from tests.toy_data import write_discs, write_stripes

pytestmark = pytest.mark.integration

OPTIONS = ("--settle", 0, "--min-holdout", 1)


@pytest.fixture(autouse=True)
def _released_folders(tmp_path):
    shutil.unpack_archive(
        Path(__file__).with_name("released") / "retrained-format-1.tar.xz", tmp_path, filter="data"
    )


def test_a_classifiers_folder_keeps_its_rollback_its_numbers_and_its_holdout(command, tmp_path):
    folder, data = tmp_path / "classifier", write_stripes(tmp_path / "data", range(12))
    retrain = ("retrain", "classifier", data, "--out", folder, *OPTIONS)
    assert "version 2, which was rolled back" in command(*retrain)

    write_stripes(data, range(100, 160), classes=("wide", "narrow"))
    assert "Version 3 is set aside. On the established holdout" in command(*retrain)

    for path in data.glob("*/1??.png"):
        path.unlink()
    write_stripes(data, range(12, 16))
    assert "Version 4 is promoted" in command(*retrain)

    command("rollback", folder)
    assert model_bytes(folder) == model_bytes(folder / "versions/0001")


def test_a_segmenters_folder_keeps_its_holdout_and_its_earlier_version(command, tmp_path):
    folder, (images, masks) = tmp_path / "segmenter", write_discs(tmp_path / "data", range(150))
    retrain = ("retrain", "segmenter", images, masks, "--out", folder, *OPTIONS, "--stages", 1, "--trees", 10)
    for number in range(30, 150):
        Image.fromarray(~np.array(Image.open(masks / f"{number}.png"))).save(masks / f"{number}.png")
    assert "Version 3 is set aside. On the established holdout" in command(*retrain)

    write_discs(tmp_path / "data", range(30, 150))
    assert "Version 4 is promoted" in command(*retrain)

    command("rollback", folder, "--to", 1)
    assert model_bytes(folder) == model_bytes(folder / "versions/0001")
