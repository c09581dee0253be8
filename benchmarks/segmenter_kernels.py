"""Boosting and the paper's segmenter, beside the usual way to compute each."""

from functools import partial
from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import AdaBoostClassifier

from benchmarks.harness import Rows, duration, ratio, table, timed
from benchmarks.segmentation_data import load
from msmodels import MSSLSegmenter, StumpBoostClassifier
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
