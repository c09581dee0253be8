"""Draw the README's picture from the demo's folder: ``python docs/draw_demo.py msmodels-demo``."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from msmodels import load
from msmodels.stacking.overlays import overlay
from msmodels.tasks.demo_pictures import SCENES

PANEL = (240, 192)


def panel(pixels: np.ndarray) -> np.ndarray:
    return np.asarray(ImageOps.expand(Image.fromarray(pixels).resize(PANEL), 2, "white"))


if __name__ == "__main__":
    demo = Path(sys.argv[1])
    segmenter = load(demo / "segmenter/model.msm")
    # Every other scene has the ground that is in the public domain.
    scenes = [np.asarray(Image.open(path)) for path in sorted(demo.glob(f"{SCENES}/test/images/*.png"))[1::2]]
    marked = (
        [overlay(scene, segmenter.segment(scene, shift=shift).numbers, 2, 0) for scene in scenes]
        for shift in (0, "auto")
    )
    picture = np.vstack([np.hstack(list(map(panel, row))) for row in (scenes, *marked)])
    Image.fromarray(picture).quantize().save(Path(__file__).with_name("demo.png"), optimize=True)
