"""Objects: how well they are separated and classified, beside Cellpose, and in an image of 100,000."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import skimage.io
import skimage.measure
import tifffile

from benchmarks.harness import Installation, Rows, duration, ratio, table, timed
from benchmarks.object_data import SIMULATED, numbered
from benchmarks.segmentation_data import Part, load, stroked
from msmodels import DissimilarityClassifier, InstanceSegmenter, MSSLSegmenter, split_objects
from msmodels.evaluation.objects import Matching, object_metrics
from msmodels.flows.cli import main
from msmodels.reading.images import read_image

_CELLPOSE_SECONDS = {"dsb": (200, 600)}


def _scores(test: Part, found: Sequence[np.ndarray]) -> dict[str, float]:
    metrics = object_metrics(
        np.array([Matching.of(*pair).counts for pair in zip(test.masks, found, strict=True)])
    )
    titles = {"Object F1": "object_f1", "Mean F1": "mean_object_f1", "Counting error": "counting_error"}
    return {title: metrics[name] for title, name in titles.items()}


def _cellpose_results(data: Path, name: str) -> list[Path]:
    folder = Path(os.environ.get("CELLPOSE_RESULTS") or tempfile.mkdtemp()) / name
    files = [folder / f"{seconds}.npz" for seconds in _CELLPOSE_SECONDS.get(name, ())]
    if (python := os.environ.get("CELLPOSE_PYTHON")) and not all(map(Path.exists, files)):
        script = Path(__file__).with_name("_cellpose.py")
        subprocess.run([python, script, data / name, folder, *(file.stem for file in files)], check=True)
    return list(filter(Path.exists, files))


@table("objects-accuracy")
def accuracy(data: Path) -> Rows:
    """Objects learned from numbered masks, beside Cellpose.

    The scores are [those of the report](objects.md#scores). hela trains on its two early frames, and its
    masks leave out most nuclei on the border. The particles are simulated lobed shapes 10 to 60 pixels
    across, and the worms bent rods. Cellpose 3.1 trains from scratch on dsb with its default crops and rate,
    in one run whose rate is lowered at the end; it is far from converged by then. It needs an environment of
    its own, whose Python `CELLPOSE_PYTHON` names, and `CELLPOSE_RESULTS` names a folder that keeps its
    results. Times are CPU seconds on one thread, and prediction covers all the test images.
    """
    few = numbered(data, "worms", "train")
    InstanceSegmenter(n_estimators=8, network_steps=2).fit(
        few.images[:1], few.masks[:1]
    )  # Loads the kernels.
    for name in ("dsb", "monuseg", "hela", *SIMULATED):
        train, test = numbered(data, name, "train"), numbered(data, name, "test")
        fit = timed(partial(InstanceSegmenter(n_jobs=1).fit, train.images, train.masks))
        found = timed(partial(fit.result.predict, test.images))
        ours = {"Training": fit.cpu_seconds, "Prediction": found.cpu_seconds}
        times = {part: duration(seconds) for part, seconds in ours.items()}
        yield {"Data": name, "Method": "Ours", **_scores(test, found.result), **times}
        for file in _cellpose_results(data, name):
            with np.load(file) as peer:
                scores = _scores(test, [peer[f"arr_{number}"] for number in range(len(test.images))])
                theirs = {part: float(peer[part.lower()]) for part in ours}
            times = {
                part: f"{duration(theirs[part])}, {ratio(theirs[part], ours[part])} ours" for part in ours
            }
            yield {"Data": name, "Method": "Cellpose", **scores, **times}


@table("objects-split")
def split(data: Path) -> Rows:
    """Objects from strokes alone.

    The default segmenter learns from simulated strokes over 1% of the training images. The cells hold object
    F1. The test part of hela is its two crowded frames.
    """
    train, test = numbered(data, "hela", "train"), numbered(data, "hela", "test")
    strokes = stroked(Part(train.images, [np.int8(mask > 0) for mask in train.masks]))
    model = MSSLSegmenter().fit(strokes.images, strokes.masks)
    maps = [own[..., 1] for own in model.predict_proba(test.images)]
    ways = {
        "`--objects`": [skimage.measure.label(own > 0.5) for own in maps],
        "`--split`": list(map(split_objects, maps)),
    }
    yield {"Data": "hela"} | {way: _scores(test, found)["Object F1"] for way, found in ways.items()}


@table("objects-classify")
def classify(data: Path) -> Rows:
    """Types of white blood cell.

    A small segmenter finds the cells. The crop of each training image's largest object goes to
    the folder of that image's type, and a test image takes the label of its largest object.
    """
    root, train = data / "blood", load(data, "blood", "train")
    types = pd.read_csv(root / "types.csv", index_col="path")["label"]
    known, unknown = (types[types.index.str.startswith(part)].sort_index() for part in ("train", "test"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        segmenter = MSSLSegmenter(network_steps=0, n_estimators=30, samples_per_image=1500, shift=0)
        segmenter.fit(train.images, [mask > 0 for mask in train.masks]).save(folder / "cells.msm")

        def largest(part: str, *flags: str | Path) -> pd.DataFrame:
            words = folder / "cells.msm", root / part / "images", "--min-pixels", 500, "--out", folder / part
            main(["predict", *map(str, (*words, *flags))])
            objects = pd.read_csv(folder / part / "objects.csv").sort_values("pixels")
            return objects.groupby(objects["path"].map(_stem)).last()

        ids = largest("train", "--crops")["id"]
        crops = [
            read_image(folder / f"train/crops/{stem}_{ids[stem]}.png") for stem in known.index.map(_stem)
        ]
        DissimilarityClassifier().fit(crops, known.tolist()).save(folder / "types.msm")
        labels = largest("test", "--classify", folder / "types.msm")["label"].reindex(
            unknown.index.map(_stem)
        )
    images = [[skimage.io.imread(root / path) for path in own.index] for own in (known, unknown)]
    whole = DissimilarityClassifier().fit(images[0], known.tolist())
    yield {
        "The commonest type": float(unknown.value_counts(normalize=True).max()),
        "A classifier of whole images": whole.score(images[1], unknown.tolist()),
        "`--classify`": float(np.mean(labels.to_numpy() == unknown.to_numpy())),
    }


def _stem(path: str) -> str:
    return Path(path).stem


@table("objects-large")
def large(data: Path) -> Rows:
    """`predict` on an image of 10,000 × 10,000 pixels.

    It repeats a simulated image of particles. The instance segmenter has one stage of 20 trees and no
    network, so that more of the work is on the objects. Time is CPU time.
    """
    images, masks = (
        [cv2.resize(own, (208, 208), interpolation=cv2.INTER_NEAREST_EXACT) for own in arrays]
        for arrays in numbered(data, "particles", "train")[:2]
    )
    model = InstanceSegmenter(network_steps=0, n_stages=1, n_estimators=20, shift=0).fit(
        images[1:], masks[1:]
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model.save(folder / "model.msm")
        tifffile.imwrite(folder / "large.tif", np.tile(images[0], (49, 49))[:10_000, :10_000])
        run = Installation(folder).run(
            "predict", folder / "model.msm", folder / "large.tif", "--out", folder / "out"
        )
        count = pd.read_csv(folder / "out/summary.csv")["count"].sum()
    yield {"Objects": f"{count:,}", "Time": duration(run.cpu_seconds), "Memory": run.memory}
