"""Boosting and the paper's segmenter, beside the usual way to compute each."""

from functools import partial
from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import AdaBoostClassifier

from benchmarks.harness import Rows, duration, ratio, table, timed
from benchmarks.machine import flops
from benchmarks.segmentation_data import load
from msmodels import MSSLSegmenter, StumpBoostClassifier
from msmodels.boosting.adaboost import _recount
from msmodels.boosting.trees import Trees
from msmodels.stacking.filter_bank import FilterBank
from msmodels.threads import thread_count

ROUNDS = 100
_TIMED_ROUNDS = 2


def _adaboost_seconds(rows: np.ndarray, labels: np.ndarray) -> float:
    fit = partial(AdaBoostClassifier(n_estimators=_TIMED_ROUNDS).fit, rows, labels)
    return timed(fit).seconds * ROUNDS / _TIMED_ROUNDS


@table("kernels-boosting")
def boosting(data: Path) -> Rows:
    """Boosting.

    The table holds 75 filter responses at the 375,000 pixels of half the horses, as distinct floats. Times
    include binning. scikit-learn's are extrapolated from 2 rounds. Its horse fit is 51 first classifiers on
    colours, shared between the cores, and one second classifier on such a table, with no time for context.
    """
    images, masks, _ = load(data, "horses-150", "train")
    planes = [
        FilterBank()(np.moveaxis(image / np.float32(255), -1, 0)[:, None], None)[:75] for image in images
    ]
    rows = np.hstack([own.reshape(75, -1)[:, ::2] for own in planes]).T
    rows = np.ascontiguousarray(rows + np.random.default_rng(0).random(rows.shape, np.float32))
    colours, labels = (np.reshape(part, (2 * len(rows), -1))[::2] for part in (images, masks))
    labels = labels.ravel()

    ours = timed(partial(StumpBoostClassifier(ROUNDS).fit, rows, labels), 4)
    stumps = LGBMClassifier(n_estimators=ROUNDS, num_leaves=2, verbose=-1)
    second = _adaboost_seconds(rows, labels)
    paper = timed(partial(MSSLSegmenter.paper().fit, images, masks), 3)
    firsts = (len(images) + 1) * _adaboost_seconds(colours, labels) / thread_count()
    for work, own, peer, seconds in [
        ("100 stumps, 375,000 × 75", ours, "LightGBM", timed(partial(stumps.fit, rows, labels), 2).seconds),
        ("100 stumps, 375,000 × 75", ours, "scikit-learn", second),
        ("The paper's horse fit", paper, "scikit-learn", firsts + second),
    ]:
        yield {"Work": work, "Time, memory": str(own), "Peer": peer, "Its time": duration(seconds)} | {
            "Speed": ratio(seconds, own.seconds)
        }


@table("kernels-pixels")
def pixels(data: Path) -> Rows:
    """The segmenter's kernels.

    One core, on random bytes. A tree costs each pixel one load of its leaf and one of its number, and 3/32 of
    an instruction for each level; a stump's histogram costs two loads and a store for each value. The limit
    is the matrix product's rate of instructions.
    """
    random, count = np.random.default_rng(0), 2**14
    rows, leaves = (
        random.integers(256, size=(128, count), dtype=np.uint8),
        random.random((160, 64, 1), np.float32),
    )
    trees = Trees(random.integers(128, size=(160, 6), dtype=np.int32), rows[:6, :160].T.copy(), leaves)
    rate = 160 * count / timed(partial(trees.margins, rows), 50).seconds
    yield {"Kernel": "Oblivious trees of depth 6", "Rate": f"{rate / 1e9:.1f} G leaves/s"} | {
        "Of the limit": f"{16 * rate * (2 + 6 * 3 / 32) / flops():.0%}"
    }
    members, weights, histogram = np.arange(count, dtype=np.uint32), np.ones(count), np.empty((128, 256))
    rate = rows.size / timed(partial(_recount, rows.T.copy(), members, weights, histogram), 50).seconds
    yield {"Kernel": "Stumps' histograms", "Rate": f"{rate / 1e9:.1f} G values/s"} | {
        "Of the limit": f"{16 * rate * 3 / flops():.0%}"
    }
