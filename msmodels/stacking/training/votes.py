"""The network's share in the final likelihoods.

The few images of one fold choose it badly: the best share for one image can be the worst for the next. So it
leaves its usual value only for a gain that holds from image to image.
"""

import math

import numpy as np
from scipy.special import stdtrit

from msmodels.evaluation.segmentation import overlap
from msmodels.stacking.blend import pooled
from msmodels.stacking.training.sampling import Samples

SCRATCH_VOTE, PRETRAINED_VOTE = 0.25, 0.6
"""The usual shares of a network without a pretrained encoder, and with one."""

_VOTES = np.arange(1, 10) / 10
_CONFIDENCE = 0.95


def best_vote(
    usual: float, trees: np.ndarray, network: np.ndarray, samples: Samples, positive: int | None
) -> float:
    """The share whose gain in IoU is surest, from held-out probabilities (classes, samples)."""
    _, images = np.unique(samples.images, return_inverse=True)
    count, classes = images.max() + 1, len(trees)
    if count < 2:
        return usual

    def overlaps(vote: float) -> np.ndarray:
        """Of all the images, and then without each in turn."""
        found = pooled(trees, network, vote).argmax(axis=0)
        cells = (images * classes + samples.labels) * classes + found
        each = np.bincount(cells, samples.weights, count * classes**2).reshape(count, classes, classes)
        return np.nan_to_num(overlap(each.sum(axis=0) - np.concatenate([0 * each[:1], each]), positive))

    votes = _VOTES[usual / 2 <= _VOTES]  # Even a far weaker network costs little at half its usual share.
    gains = np.array([overlaps(vote) for vote in votes]) - overlaps(usual)
    errors = gains[:, 1:].std(axis=1) * math.sqrt(count - 1)  # The jackknife's.
    surest = gains[:, 0] - stdtrit(count - 1, _CONFIDENCE) * errors
    return float(votes[surest.argmax()]) if surest.max() > 0 else usual
