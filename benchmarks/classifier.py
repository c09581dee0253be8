"""The default classifier: its accuracy and speed beside classical peers, and its other promises."""

import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from joblib import parallel_config
from threadpoolctl import threadpool_limits

import msmodels
from benchmarks.classification_data import Labelled, load, splits
from benchmarks.harness import Installation, Rows, duration, growth, ratio, table

LEFT_OUT_CLASSES = 20

_UNRELATED = "astronaut brick camera checkerboard chelsea coffee coins grass gravel page rocket text"
_ONE_KIND = {"mpeg7": ["outline"], "mnist": ["layout"]}


def _fitted(train: Labelled, **settings: Any) -> Any:
    return msmodels.DissimilarityClassifier(**settings).fit(train.images, train.labels)


def _accuracy(classifier: Any, test: Labelled, shift: Any = None) -> float:
    return float(np.mean(classifier.predict(test.images, shift) == test.labels))


def _scored(train: Labelled, test: Labelled, **settings: Any) -> tuple[Any, float]:
    classifier = _fitted(train, **settings)
    return classifier, _accuracy(classifier, test)


def _on_one_thread(work: Callable[[], Any]) -> tuple[Any, float]:
    """The result and its CPU seconds."""
    with parallel_config(backend="sequential"), threadpool_limits(1):
        start = time.process_time()
        return work(), time.process_time() - start


@table("classifier-accuracy")
def accuracy(data: Path) -> Rows:
    """The default classifier beside classical peers.

    Accuracy is the mean of 5 random splits, with this many training and test images a class: brodatz 3 + 6
    tiles, mpeg7 10 + 10, mnist 100 + 300 and pictures 5 + 25. Colon (150 + 60), steel (5 + 50) and eurosat
    (10 + 60) keep their given splits. Pictures are crops of 11 that scikit-image ships, with simulated
    changes of magnification (0.6 to 1.7), exposure, gamma, shading and tint. "Turned" gives the test images
    a quarter turn. Times are CPU seconds on one thread, for fit plus predict on the first split, from decoded
    images. The defaults were developed on all seven sets. HOG looks at one kind of evidence and our default
    at four, so two more rows name the one `descriptors` that suits the data.
    """
    from benchmarks.classifier_peers import HOG, LBP

    for name in ("brodatz", "colon", "steel", "eurosat", "pictures", *_ONE_KIND):
        parts, known = list(splits(data, name)), {}
        peer, few = HOG if name in _ONE_KIND else LBP, parts[0][0][::20]
        _fitted(few).predict(few.images)  # Loads the kernels.
        theirs = [_on_one_thread(partial(peer.accuracy, *split, known)) for split in parts]
        for choice in ("default", *_ONE_KIND.get(name, ())):
            ours = [_on_one_thread(partial(_scored, *split, descriptors=choice, n_jobs=1)) for split in parts]
            row = {
                "Data": name if choice == "default" else f"{name}, `{choice}` alone",
                "Accuracy": np.mean([accuracy for (_, accuracy), _ in ours]),
                "With shift=0": "",
                "Turned": "",
                "Peer": peer.name,
                "Its accuracy": np.mean([accuracy for accuracy, _ in theirs]),
                "Time": duration(ours[0][1]),
                "Its time": duration(theirs[0][1]),
                "Speed": ratio(theirs[0][1], ours[0][1]),
            }
            if peer is LBP:
                runs = [
                    (classifier, test) for ((classifier, _), _), (_, test) in zip(ours, parts, strict=True)
                ]
                row["With shift=0"] = np.mean([_accuracy(one, test, shift=0) for one, test in runs])
                row["Turned"] = np.mean([_accuracy(one, test.turned()) for one, test in runs])
            yield row


@table("classifier-shifting")
def shifting(data: Path) -> Rows:
    """Textures at another magnification.

    Accuracy on the 5 Brodatz splits, with only the test tiles rescaled. The errors that rescaling adds are
    counted from the original tiles without shifting.
    """
    factors, runs = (1, 0.5, 0.7, 1.4), []
    for train, test in splits(data, "brodatz"):
        classifier = _fitted(train)
        runs.append(
            [
                [_accuracy(classifier, part, shift) for shift in (0, "auto")]
                for part in map(test.rescaled, factors)
            ]
        )
    means = np.mean(runs, axis=0)
    for factor, (fixed, shifted) in zip(factors, means, strict=True):
        removed = f"{(shifted - fixed) / (means[0, 0] - fixed):.0%}" if factor != 1 else ""
        yield {"Size": f"{factor}×", "shift=0": fixed, "Default": shifted, "Added errors removed": removed}


@table("classifier-trust")
def trust(data: Path) -> Rows:
    """Calibration, novelty and miss rate.

    Means of the 5 splits. Calibration error is in 15 bins, on the test images of known classes. For Brodatz,
    20 random classes are left out of training, and novelty has to tell their test tiles from the others. For
    digits, the classifier is asked to miss 1% of eights, the least that 100 of them can promise.
    """
    from sklearn.metrics import roc_auc_score

    from msmodels.evaluation.classification import calibration_error

    def miscalibration(found: Any, truth: np.ndarray, rows: Any) -> float:
        return calibration_error(found.probabilities.max(axis=1)[rows], (found.labels == truth)[rows])

    runs = []
    for seed, (textures, digits) in enumerate(
        zip(splits(data, "brodatz"), splits(data, "mnist"), strict=True)
    ):
        train, test = textures
        left_out = np.random.default_rng(seed).choice(
            np.unique(train.labels), LEFT_OUT_CLASSES, replace=False
        )
        found = _fitted(train[~np.isin(train.labels, left_out)]).assess(test.images)
        new = np.isin(test.labels, left_out)
        run = {
            "brodatz: calibration error": miscalibration(found, test.labels, ~new),
            "brodatz: AUROC of novelty": roc_auc_score(new, found.novelty),
            "brodatz: new classes flagged": found.novel[new].mean(),
            "brodatz: known classes flagged": found.novel[~new].mean(),
        }
        train, test = digits
        found = _fitted(train, positive=8, miss_rate=0.01).assess(test.images)
        run["mnist: calibration error"] = miscalibration(found, test.labels, slice(None))
        run["mnist: eights missed"] = np.mean(found.labels[test.labels == 8] != 8)
        runs.append(run)
    for measure, value in pd.DataFrame(runs).mean().items():
        yield {"Measure": measure, "Value": value}


@table("classifier-novelty")
def novelty(data: Path) -> Rows:
    """New classes and unrelated pictures.

    Each class is left out in turn, and the first few training images of the others train. The shares are of
    the test images, and of 12 of scikit-image's pictures, resized to the same size. The last column is
    the share of test images whose `novelty_conclusive` is true.
    """
    import skimage.data

    pictures = [np.atleast_3d(getattr(skimage.data, name)()) for name in _UNRELATED.split()]
    for name, count in (("steel", 5), ("steel", 1), ("steel", 25), ("eurosat", 5), ("colon", 5)):
        train, test = next(splits(data, name))
        if name == "steel":
            more = load(data, "steel/more")
            train = Labelled(train.images + more.images, np.r_[train.labels, more.labels])
        classes, size, runs = np.unique(train.labels), test.images[0].shape[1::-1], []
        unrelated = [cv2.resize(picture, size, interpolation=cv2.INTER_AREA) for picture in pictures]
        for left_out in classes:
            rows = [np.flatnonzero(train.labels == label)[:count] for label in classes if label != left_out]
            classifier = _fitted(train[np.concatenate(rows)])
            found, new = classifier.assess(test.images), test.labels == left_out
            runs.append(
                {
                    "New class flagged": found.novel[new].mean(),
                    "Known classes flagged": found.novel[~new].mean(),
                    "Pictures flagged": classifier.assess(unrelated).novel.mean(),
                    "Conclusive": found.novelty_conclusive.mean(),
                }
            )
        yield {"Data": name, "Images a class": count, **pd.DataFrame(runs).mean()}


@table("classifier-digits")
def all_digits(data: Path) -> Rows:
    """All of MNIST through the flow.

    `msmodels train classifier` on the 60,000 training digits, scored on the 10,000, with an empty cache. Time
    and memory cover the whole command, with its report and any temporary Prefect server.
    """
    train, test = (data / "mnist" / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        run = Installation(Path(folder)).run("train", "classifier", train, "--test", test, "--out", out)
        scores = pd.read_parquet(out / "metrics.parquet").query("method == 'model' and metric == 'accuracy'")
        stages = pd.DataFrame(json.loads((out / "manifest.json").read_text("utf-8"))["stages"])
    slowest = (
        f"{stage.name} {duration(stage.seconds)}" for stage in stages.nlargest(4, "seconds").itertuples()
    )
    yield {
        "Accuracy": f"{scores['value'].item():.4f}",
        "Time": run.time,
        "Memory": run.memory,
        "Slowest stages": ", ".join(slowest),
    }


@table("scaling-classifier")
def scaling(data: Path) -> Rows:
    """How the classifier's time grows with its input, and falls with a second core.

    The larger input is ten times the smaller. Training holds the prototypes at 300, as it does at 3,000 for
    larger sets. Cores are compared on the larger input, with OpenCV's own threads off for one core.
    """
    digits, tiles = load(data, "mnist"), load(data, "brodatz")
    on_tiles, on_digits = _fitted(tiles[::3]), _fitted(digits[:3000])
    large = [np.tile(image, (2, 5, 1)) for image in tiles.images[:200]]

    def predicting(classifier: Any) -> Any:
        return lambda images, n_jobs: classifier.set_params(n_jobs=n_jobs).predict(images)

    def training(part: Labelled, n_jobs: int) -> Any:
        return _fitted(part, max_prototypes=300, n_jobs=n_jobs)

    jobs = {
        "Train on 1,000 digits": (training, digits[:1000], digits[:10_000]),
        "Train on 99 texture tiles": (training, tiles[:99], tiles[:990]),
        "Predict 1,000 digits": (predicting(on_digits), digits.images[-1000:], digits.images[-10_000:]),
        "Predict 200 tiles, then 2,000": (predicting(on_tiles), tiles.images[:200], tiles.images[:200] * 10),
        "Predict 200 tiles, then of ten times the area": (predicting(on_tiles), tiles.images[:200], large),
    }
    for name, (work, small, big) in jobs.items():
        yield {"Work": name, **growth(work, small, big)}
