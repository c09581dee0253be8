"""The real window under Xvfb. The scripts in ``window`` are its user."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import msmodels
from tests.toy_strokes import disc

pytestmark = pytest.mark.integration


@pytest.fixture
def images(tmp_path):
    (tmp_path / "images").mkdir()
    return tmp_path / "images"


@pytest.fixture
def in_window(machine, tmp_path):
    """Runs a script, and returns what it printed. Its browser prints the address that it is given."""

    def run(script):
        words = "-a", "-s", "-screen 0 1400x900x24", sys.executable, Path(__file__).parent / "window" / script
        homes = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CACHE_HOME"), str(tmp_path / "napari"))
        return machine.finish(machine.start(shutil.which("xvfb-run"), *words, BROWSER="echo %s", **homes))

    return run


def test_from_opening_the_window_to_a_trained_model(images, in_window, tmp_path):
    for number in range(3):
        Image.fromarray(disc(number)[0]).save(images / f"{number}.png")
    printed = in_window("paint_and_train.py")
    assert (tmp_path / "painted/model/report.html").as_uri() in printed
    assert "Traceback" not in printed
    model, (image, truth) = msmodels.load(tmp_path / "painted/model"), disc(9)
    assert model.coding_.classes == ("background", "disc")
    assert np.mean(model.predict([image])[0] == truth) > 0.9


def test_the_plugin_paints_a_volume(images, in_window, tmp_path):
    volume = np.stack([disc(number)[0] for number in range(5)])
    tifffile.imwrite(images / "stack.tif", volume, imagej=True, metadata={"axes": "ZYX"})
    assert "Traceback" not in in_window("plugin_on_a_volume.py")
    strokes = tifffile.imread(tmp_path / "painted/masks/stack.tif")
    assert strokes.max(axis=(1, 2)).tolist() == [0, 2, 0, 0, 0]


def test_without_a_display_the_command_says_what_to_do(images, machine, tmp_path):
    Image.fromarray(disc(0)[0]).save(images / "0.png")
    no_display = dict.fromkeys(("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    assert "Run it on a desktop" in machine.run("paint", images, "--out", "painted", code=1, **no_display)
    assert not (tmp_path / "painted").exists()
