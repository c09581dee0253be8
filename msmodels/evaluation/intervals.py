"""95% intervals for scores, which count a group of images as one observation."""

import numpy as np
from scipy.special import stdtrit

from msmodels.evaluation.segmentation import overlap

Interval = tuple[float, float]


def wilson_interval(share: float, count: float) -> Interval:
    """The interval of a share of ``count`` independent images. SciPy's takes only whole numbers."""
    z = 1.96
    centre, scale = share + z**2 / (2 * count), 1 + z**2 / count
    reach = z * np.sqrt((share * (1 - share) + z**2 / (4 * count)) / count)
    return max(0.0, (centre - reach) / scale), min(1.0, (centre + reach) / scale)


def accuracy_interval(accuracy: float, group_sizes: np.ndarray) -> Interval:
    """Wilson's interval for Kish's effective count, which holds even if a group is right or wrong as one."""
    return wilson_interval(accuracy, group_sizes.sum() ** 2 / (group_sizes**2).sum())


def mean_interval(scores: np.ndarray) -> Interval:
    """Student's interval for the mean of a few scores, widened to hold each of them."""
    scores = scores[np.isfinite(scores)]
    if len(scores) < 2:
        return 0.0, 1.0
    low, high = _student(scores.mean(), scores.var(ddof=1) / len(scores), len(scores))
    return min(low, scores.min()), max(high, scores.max())


def overlap_interval(confusions: np.ndarray, positive: int | None) -> Interval:
    """The jackknife's interval for the IoU that is pooled over (groups, true class, predicted class)."""
    confusions = confusions[confusions.any(axis=(1, 2))]
    total, count = confusions.sum(axis=0), len(confusions)
    without_each = overlap(total - confusions, positive)
    if count < 2 or np.isnan(without_each).any():
        return 0.0, 1.0
    return _student(float(overlap(total, positive)), (count - 1) * without_each.var(), count)


def f1_interval(found: np.ndarray, true: np.ndarray, predicted: np.ndarray) -> Interval:
    """The interval of object F1, from each group's counts. A lone group's objects count as independent."""
    # F1 is 2J / (1 + J), where J is to objects what the IoU is to pixels.
    confusions = np.stack([0 * found, predicted - found, true - found, found], axis=-1).reshape(-1, 2, 2)
    if len(found) == 1 and confusions.any():
        low, high = wilson_interval(found[0] / confusions.sum(), confusions.sum())
    else:
        low, high = overlap_interval(confusions, 1)
    return 2 * low / (1 + low), 2 * high / (1 + high)


def _student(score: float, variance: float, count: int) -> Interval:
    reach = stdtrit(count - 1, 0.975) * np.sqrt(variance)
    return max(0.0, score - reach), min(1.0, score + reach)
