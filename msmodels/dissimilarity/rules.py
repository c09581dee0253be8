"""The six rules that combine the matrices of several scales into one (Eq. 3).

A stack has the shape (queries, references, scales). Labels are class numbers from 0.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from msmodels.dissimilarity.space import Learner, Space, held_out_accuracy, testable
from msmodels.errors import InputError
from msmodels.model_file.records import record
from msmodels.threads import thread_map

RULES = ("a", "b", "c", "d", "e", "f")


@record("combination")
@dataclass(frozen=True)
class Combination:
    """Σ weightᵢ Dⁱ / maximumᵢ, or under rule f the largest of those terms."""

    rule: str
    weights: np.ndarray
    maxima: np.ndarray

    def __call__(self, stack: np.ndarray) -> np.ndarray:
        """(queries, references, scales) to (queries, references)."""
        return self.of((index, stack[..., index]) for index in self.used)

    @property
    def used(self) -> np.ndarray:
        """The scales that have any weight."""
        return np.flatnonzero(self.weights)

    def of(self, matrices: Iterable[tuple[int, np.ndarray]]) -> np.ndarray:
        """Combine (scale index, matrix) pairs one at a time, so that the stack need not be in memory."""
        factors = (self.weights / self.maxima).astype(np.float32)
        terms = (np.multiply(matrix, factors[index], dtype=np.float32) for index, matrix in matrices)
        merge = np.maximum if self.rule == "f" else np.add
        combined = next(terms)
        for term in terms:
            merge(combined, term, out=combined)
        return combined


def stack_maxima(stack: np.ndarray) -> np.ndarray:
    """What each scale's matrix is divided by: its maximum, or 1 if it is all zero."""
    maxima = stack.max(axis=(0, 1)).astype(float)
    return np.where(maxima > 0, maxima, 1.0)


def scale_accuracies(
    stack: np.ndarray,
    labels: np.ndarray,
    learner: Learner,
    groups: np.ndarray | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> np.ndarray:
    """The cross-validated accuracy of each scale alone, from a square stack."""
    maxima = stack_maxima(stack).astype(np.float32)

    def accuracy(index: int) -> float:
        space = Space.square(stack[..., index] / maxima[index], labels, groups)
        return held_out_accuracy(learner.held_out_scores(space, seed), labels, space.groups)

    return np.array(thread_map(accuracy, range(stack.shape[-1]), n_jobs))


def relative_accuracies(
    accuracies: np.ndarray, labels: np.ndarray, groups: np.ndarray | None = None
) -> np.ndarray:
    """α = max(accuracy − chance, 0), where chance is the accuracy of guessing the commonest class."""
    scored = labels[testable(labels, np.arange(len(labels)) if groups is None else groups)]
    chance = np.bincount(scored).max() / len(scored) if len(scored) else 0
    return np.maximum(accuracies - chance, 0)


def rule_weights(
    rule: str, scales: Sequence[float] | np.ndarray, alpha: np.ndarray | None = None
) -> np.ndarray:
    """The weight of each scale σ: 1 (a and f), 1/σ (b), 1/σ² (c), α (d) or α⁴ (e).

    σ = 0, an unsmoothed image, counts as half the smallest other σ. If every α is zero, all weigh 1.
    """
    sigma = np.asarray(scales, float)
    match rule:
        case "a" | "f":
            return np.ones(len(sigma))
        case "b" | "c":
            smallest = sigma[sigma > 0].min() if sigma.any() else 2
            return np.where(sigma > 0, sigma, smallest / 2) ** (-1 if rule == "b" else -2)
        case "d" | "e" if alpha is not None:
            return alpha ** (1 if rule == "d" else 4) if alpha.any() else np.ones(len(sigma))
    raise InputError(f"The rule is {rule!r}. Expected one of {', '.join(RULES)}, with α for d and e.")
