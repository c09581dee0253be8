"""Predicting files with the library alone: ``python -m benchmarks.plain_prediction MODEL IMAGES OUT``."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import msmodels
from msmodels.reading.datasets import read_dataset
from msmodels.reading.finding.listing import list_images
from msmodels.reading.settings import ImageReading


def predict(path: Path, images: Path, out: Path) -> None:
    model, pixels = msmodels.load(path), read_dataset(list_images(images), ImageReading()).images
    out.mkdir(parents=True, exist_ok=True)
    if isinstance(model, msmodels.DissimilarityClassifier):
        np.savetxt(out / "probabilities.csv", model.predict_proba(pixels), "%.7g", ",")
        return
    for number, mask in enumerate(model.predict(pixels)):
        Image.fromarray(mask.astype(np.uint8)).save(out / f"{number}.png", compress_level=3)


if __name__ == "__main__":
    predict(*map(Path, sys.argv[1:]))
