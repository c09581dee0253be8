"""Probabilities and miss-rate thresholds, both set on the held-out scores of training images."""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from scipy import special

from msmodels.errors import InputError
from msmodels.model_file.records import record

_PRIOR_TEMPERATURE = 5.0


@record("calibration")
@dataclass(frozen=True)
class Calibration:
    """probabilities = softmax(temperature · scores + offsets)."""

    temperature: float
    offsets: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray, sizes: np.ndarray, balanced: bool) -> "Calibration":
        """Minimise the cross-entropy of held-out ``scores``. ``sizes`` counts each class's training images.

        If ``balanced``, every class counts the same, and offsets in proportion to −log size make up for the
        higher scores that common classes get.
        """
        weights = 1 / sizes[labels] if balanced else np.ones(len(labels))
        weights *= len(labels) / max(weights.sum(), 1e-12)
        rarity = np.log(sizes.max() / sizes) * balanced
        # As in Platt's scaling, n images without a mistake justify odds of about n to 1, and no more.
        smoothing = 1 / (len(labels) + 2)
        targets = np.full(scores.shape, smoothing / (len(sizes) - 1))
        targets[np.arange(len(labels)), labels] = 1 - smoothing

        def objective(z: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = _PRIOR_TEMPERATURE * math.exp(z[0]) * scores
            log_probabilities = special.log_softmax(scaled + z[1] * rarity, axis=1)
            by_logits = weights[:, None] * (np.exp(log_probabilities) - targets)
            gradient = np.array([(by_logits * scaled).sum(), (by_logits @ rarity).sum()])
            return -weights @ np.vecdot(log_probabilities, targets) + z @ z / 8, gradient + z / 4

        z = scipy.optimize.minimize(objective, np.zeros(2), jac=True, bounds=[(-15, 5), (0, 10)]).x
        return cls(_PRIOR_TEMPERATURE * math.exp(z[0]), z[1] * rarity)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return special.softmax(self.temperature * scores + self.offsets, axis=1)


@record("held-out-probabilities")
@dataclass(frozen=True)
class HeldOutProbabilities:
    """Each training image's class number, and the probability that it got for that class when held out."""

    labels: np.ndarray
    own: np.ndarray

    @classmethod
    def of(cls, probabilities: np.ndarray, labels: np.ndarray) -> "HeldOutProbabilities":
        return cls(labels, probabilities[np.arange(len(labels)), labels])

    def threshold(self, positive: int, miss_rate: float) -> float:
        return miss_threshold(self.own[self.labels == positive], miss_rate)


def images_needed(miss_rate: float) -> int:
    """The fewest images of a class from which `miss_threshold` can promise this rate."""
    return math.ceil(1 / miss_rate - 1e-9) - 1


def miss_threshold(probabilities: np.ndarray, miss_rate: float) -> float:
    """The probability below which a new image of a class falls at most ``miss_rate`` of the time.

    ``probabilities`` are those that the class's own n images get for it when held out. A new image is as
    likely to fall into any of the n + 1 gaps between them.
    """
    rank = math.floor(miss_rate * (len(probabilities) + 1) + 1e-9)
    if rank < 1:
        lowest = math.ceil(1000 / (len(probabilities) + 1)) / 1000
        raise InputError(
            f"A miss rate of {miss_rate:g} needs {images_needed(miss_rate)} training images of "
            f"the positive class that can be held out, and there are {len(probabilities)}."
            + f" They allow a rate of {lowest:g} or more."
            * (lowest < 1)
        )
    return float(np.sort(probabilities)[rank - 1])
