"""The baseline that the stacked-learning paper compares with: a contrast-sensitive CRF on the pixel grid.

The labels y of two classes minimise Σᵢ −log likelihoodᵢ(yᵢ) + w Σᵢⱼ [yᵢ ≠ yⱼ] exp(−β ‖xᵢ − xⱼ‖²), over
4-neighbours i and j, where 1/β is twice the image's mean of ‖xᵢ − xⱼ‖². A minimum cut solves this exactly.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

# The solver takes whole-number capacities.
_STEPS_PER_NAT = 64


def crf_labels(image: np.ndarray, log_odds: np.ndarray, weight: float) -> np.ndarray:
    """True where the object is. ``image`` is (rows, columns, channels) and ``log_odds`` (rows, columns)."""
    count = log_odds.size
    source, sink, pixels = count, count + 1, np.arange(count)
    first, second, similarity = neighbours(image)
    odds = log_odds.ravel()
    tails = np.concatenate([first, second, np.where(odds > 0, source, pixels)])
    heads = np.concatenate([second, first, np.where(odds > 0, pixels, sink)])
    costs = np.concatenate([weight * similarity, weight * similarity, np.abs(odds)])
    capacities = csr_array(
        (np.rint(costs * _STEPS_PER_NAT).astype(np.int32), (tails, heads)), (sink + 1, sink + 1)
    )
    spare = (capacities - maximum_flow(capacities, source, sink).flow) > 0
    reached = np.zeros(sink + 1, bool)
    reached[breadth_first_order(spare, source, return_predecessors=False)] = True
    return reached[:count].reshape(log_odds.shape)


def neighbours(image: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of adjacent pixels, as two flat positions and the factor exp(−β ‖xᵢ − xⱼ‖²)."""
    grid = np.arange(image.shape[0] * image.shape[1]).reshape(image.shape[:2])
    first = np.concatenate([grid[:, :-1].ravel(), grid[:-1].ravel()])
    second = np.concatenate([grid[:, 1:].ravel(), grid[1:].ravel()])
    colours = image.reshape(grid.size, -1)
    contrast = np.square(colours[first] - colours[second]).sum(axis=1)
    return first, second, np.exp(-contrast / (2 * contrast.mean() or 1))
