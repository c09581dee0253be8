"""From opening ``images`` to a trained model. The discs lie about the middle of each 64 × 64 image."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from user import run_paint


def saved(name):
    path = Path("painted/masks", name)
    return np.array(Image.open(path)) if path.exists() else np.zeros((64, 64))


def script(user):
    panel, canvas = user.panel, user.panel.canvas
    user.wait_for("Paint a stroke of each class")
    assert not panel.accept.isEnabled()
    user.rename(1, "disc")
    user.drag((32, 26), (32, 38))
    user.choose(0)
    user.drag((5, 5), (5, 58), (58, 58))
    user.wait_until(lambda: saved("0.png")[5, 30] == 1 and saved("0.png")[32, 32] == 2)
    user.wait_for("The full model")
    assert canvas.prediction.data[[30, 50], [30, 5]].tolist() == [2, 1]

    user.drag((58, 5), (58, 20))
    user.wait_until(lambda: saved("0.png")[58, 10])
    user.undo()
    user.wait_until(lambda: not saved("0.png")[58, 10])

    user.click(panel.next)
    user.wait_until(lambda: canvas.image.index == 1 and canvas.shown)
    user.undo()
    user.click(panel.objects)
    user.wait_until(lambda: panel.count.text() == "Objects in this image: 1")
    assert not canvas.image.strokes.any()
    user.click(panel.accept)
    user.wait_until(lambda: saved("1.png").all())
    user.undo()
    user.wait_until(lambda: not saved("1.png").any())

    user.click(panel.where_next)
    user.wait_for("yellow dot")
    user.screenshot("window.png")
    assert not canvas.image.strokes[*canvas.marker.data[0].astype(int)]

    user.click(panel.train)
    user.wait_until(panel.train.isEnabled)


sys.exit(run_paint(["images", "--out", "painted", "--network-steps", "0"], script))
