"""Scores for a classifier's predictions on held-out images. Classes are matched by name."""

import numpy as np
import pandas as pd

CONFIDENCE_BINS = 15


def confusion(truth: np.ndarray, predicted: np.ndarray) -> pd.DataFrame:
    """Counts with a row for each true class and a column for each predicted one, over the classes of both."""
    classes = np.union1d(truth, predicted)
    counts = pd.crosstab(truth, predicted).reindex(index=classes, columns=classes, fill_value=0)
    return counts.rename_axis(index=None, columns=None)


def class_scores(counts: pd.DataFrame) -> pd.DataFrame:
    """Each class's images, recall and precision. A share of no images is NaN."""
    right, images = pd.Series(np.diag(counts), counts.index), counts.sum(axis=1)
    return pd.DataFrame({"images": images, "recall": right / images, "precision": right / counts.sum()})


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """Expected calibration error: |mean confidence − accuracy| in 15 equal bins, weighted by their counts."""
    bins = np.minimum(confidence * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def miss_curve(is_positive: np.ndarray, probability: np.ndarray, most_likely: np.ndarray) -> pd.DataFrame:
    """The ``miss_rate`` and ``false_alarm_rate`` at each threshold on the positive class's ``probability``.

    An image whose ``most_likely`` class is the positive one is named so at any threshold. Misses fall from
    row to row.
    """
    from sklearn.metrics import roc_curve

    alarms, hits, _ = roc_curve(is_positive, np.where(most_likely, 2, probability), drop_intermediate=False)
    first = int(most_likely.any())
    return pd.DataFrame({"miss_rate": 1 - hits[first:], "false_alarm_rate": alarms[first:]})
