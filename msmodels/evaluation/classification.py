"""Scores for a classifier's verdicts on held-out images. Classes are matched by name."""

import numpy as np
import pandas as pd

CONFIDENCE_BINS = 15


def confusion(truth: np.ndarray, predicted: np.ndarray) -> pd.DataFrame:
    """Counts with a row for each true class and a column for each predicted one, over the classes of both."""
    classes, numbers = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, tuple(numbers.reshape(2, -1)), 1)
    return pd.DataFrame(counts, classes, classes)


def class_scores(counts: pd.DataFrame) -> pd.DataFrame:
    """Each class's images, recall and precision. A share of no images is NaN."""
    right, images = pd.Series(np.diag(counts), counts.index), counts.sum(axis=1)
    return pd.DataFrame({"images": images, "recall": right / images, "precision": right / counts.sum()})


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """Expected calibration error: |mean confidence − accuracy| in 15 equal bins, weighted by their counts."""
    bins = np.minimum(confidence * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    """The 95% interval of a share measured on ``count`` independent images."""
    z = 1.96
    centre, reach = (
        share + z**2 / (2 * count),
        z * np.sqrt((share * (1 - share) + z**2 / (4 * count)) / count),
    )
    return max(0.0, (centre - reach) / (1 + z**2 / count)), min(1.0, (centre + reach) / (1 + z**2 / count))
