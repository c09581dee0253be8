import shutil

import numpy as np
import tifffile
from PIL import Image

from msmodels.flows.cli import main
from tests.toy_data import write_discs, write_stripes


def check(*paths):
    return main(["check", *map(str, paths)])


def test_check_shows_what_it_understood(tmp_path, capsys):
    images, masks = write_discs(tmp_path, range(3))
    shutil.copy(images / "0.png", images / "copy.png")
    shutil.copy(masks / "0.png", masks / "copy.png")
    assert check(images, masks) == 0
    shown = capsys.readouterr().out
    assert all(text in shown for text in ("uint8", "32×32", "foreground", "0.png", "4 images, in 3 groups"))


def test_check_lists_every_problem_at_once(tmp_path, capsys):
    images, masks = write_discs(tmp_path, range(5))
    (images / "0.png").write_bytes(b"")
    (images / "1.png").unlink()
    (masks / "2.png").unlink()
    Image.new("L", (50, 10)).save(masks / "3.png")
    assert check(images, masks) == 1
    problems = capsys.readouterr().err
    assert all(f"{number}.png" in problems for number in range(4))
    assert "4.png" not in problems


def test_check_finds_brightnesses_that_cannot_be_compared(tmp_path, capsys):
    write_stripes(tmp_path, range(2))
    tifffile.imwrite(
        tmp_path / "wide/counts.tif", np.asarray(Image.open(tmp_path / "wide/0.png")) * np.float32(1000.5)
    )
    assert check(tmp_path) == 1
    assert "brightness cannot be compared" in capsys.readouterr().err
