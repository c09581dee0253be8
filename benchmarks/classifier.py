"""The default classifier: its accuracy and speed beside classical peers, and its other promises."""

import json
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import msmodels
from benchmarks.classification_data import Labelled, load, splits
from benchmarks.harness import Installation, Rows, duration, growth, ratio, table, timed

LEFT_OUT_CLASSES = 20

_ONE_KIND = {"mpeg7": ["outline"], "mnist": ["layout"]}


def _fitted(train: Labelled, **settings: Any) -> Any:
    return msmodels.DissimilarityClassifier(**settings).fit(train.images, train.labels)


def _accuracy(train: Labelled, test: Labelled, **settings: Any) -> float:
    return _fitted(train, **settings).score(test.images, test.labels)


@table("classifier-accuracy")
def accuracy(data: Path) -> Rows:
    """The default classifier beside classical peers.

    Accuracy is the mean of 5 random splits, with this many training and test images a class: brodatz 3 + 6
    tiles, mpeg7 10 + 10, mnist 100 + 300 and pictures 5 + 25. Colon keeps its given split of 150 + 60.
    Pictures are crops of 11 that scikit-image ships, with simulated changes of magnification (0.6 to 1.7),
    exposure, gamma, shading and tint. Times are fit plus predict on the first split, from decoded images,
    and both sides use every core. The defaults were developed on these five sets. HOG looks at one kind of
    evidence and our default at four, so two more rows name the one `descriptors` that suits the data.
    """
    from benchmarks.classifier_peers import HOG, LBP

    for name, peer in {"brodatz": LBP, "colon": LBP, "pictures": LBP, "mpeg7": HOG, "mnist": HOG}.items():
        parts, known = list(splits(data, name)), {}
        few = parts[0][0][::40]
        peer.accuracy(few, few, {}), _accuracy(few, few)  # Starts the workers and loads the kernels.
        theirs = [timed(partial(peer.accuracy, *split, known)) for split in parts]
        for choice in ("default", *_ONE_KIND.get(name, ())):
            ours = [timed(partial(_accuracy, *split, descriptors=choice)) for split in parts]
            yield {
                "Data": name if choice == "default" else f"{name}, `{choice}` alone",
                "Accuracy": np.mean([run.result for run in ours]),
                "Peer": peer.name,
                "Its accuracy": np.mean([run.result for run in theirs]),
                "Time, memory": str(ours[0]),
                "Its time": theirs[0].time,
                "Speed": ratio(theirs[0].seconds, ours[0].seconds),
            }


@table("classifier-shifting")
def shifting(data: Path) -> Rows:
    """Textures at another magnification.

    Accuracy on the 5 Brodatz splits, with only the test tiles rescaled. The errors that rescaling adds are
    counted from the original tiles without shifting.
    """
    factors, runs = (1, 0.7, 1.4), []
    for train, test in splits(data, "brodatz"):
        classifier = _fitted(train)
        runs.append(
            [
                [np.mean(classifier.predict(part.images, shift) == part.labels) for shift in (0, "auto")]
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
