"""Fitting the probe by ridge regression, and scoring each training image without its own labels.

A fold enters only through sums over its patches, so that every refit without a fold costs one solve.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import linalg

from msmodels.scale_space.boxes import Box, Shape, extent, intersection
from msmodels.scale_space.resampling import resample
from msmodels.stacking.backbone.patches import Patches, windows
from msmodels.stacking.backbone.probe import Probe, in_cells
from msmodels.stacking.tiling.storage import release
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.stacking.training.candidates import Plan
from msmodels.stacking.training.masks import class_sizes
from msmodels.threads import serial_blas, thread_map

CELLS = 3
"""A patch is cut into this many cells a side, since its vector also tells where in it an edge lies."""
PENALTY = 0.01

_LEAST_PENALTY = 1e-4  # Outweighs the rounding of the sums, where the patches are all alike.
_MAX_FOLDS = 4
_WORTHWHILE_ERROR = 1.05  # Deeper blocks are run only if the held-out error is this much larger without them.


def fill(tokens: np.ndarray, patches: Patches, image: TiledImage, n_jobs: int | None) -> np.ndarray:
    """Write an image's vectors to ``tokens``, (planes, rows, columns, length), which may lie on disk."""
    for box, vectors in patches.tokens(image, n_jobs):
        tokens[box] = vectors
        release(tokens)
    return tokens


@serial_blas()
def fit_probe(
    patches: Patches,
    plan: Plan,
    tokens: Sequence[np.ndarray],
    masks: Sequence[np.ndarray],
    n_jobs: int | None,
) -> tuple[Probe, list[np.ndarray]]:
    """The probe of all the masks, and each image's class scores from probes that have not seen its folds."""
    masks = [mask.reshape(-1, *mask.shape[-2:]) for mask in masks]
    parts = [list(_parts(plan, i, mask.shape, tokens[i].shape[:3])) for i, mask in enumerate(masks)]
    # Classes weigh halfway, on a log scale, between their shares and equality.
    balance = np.maximum(class_sizes(masks, plan.n_classes), 1) ** -0.5

    def sums_of(fold: int) -> Sums:
        total = Sums.empty(tokens[0].shape[-1], CELLS**2 * plan.n_classes)
        for own, vectors, mask in zip(parts, tokens, masks, strict=True):
            for box in (box for box, its_fold in own if its_fold == fold):
                total.add(vectors[box], *_targets(mask, vectors.shape[:3], box, balance / balance.max()))
                release(vectors, mask)
        return total

    folds = thread_map(sums_of, range(min(plan.n_folds, _MAX_FOLDS)), n_jobs)
    lengths = np.cumsum(patches.lengths).tolist()
    fits = thread_map(lambda held: Sums.of([f for f in folds if f is not held]).solve(lengths), folds, n_jobs)
    errors = np.sum([list(map(held.error, own)) for held, own in zip(folds, fits, strict=True)], axis=0)
    depth = int(np.argmax(errors <= _WORTHWHILE_ERROR * abs(errors.min())))

    def as_probe(weights: np.ndarray) -> Probe:
        return Probe(
            patches.first(depth + 1), weights.reshape(len(weights), CELLS, CELLS, -1).astype(np.float32)
        )

    probe = as_probe(Sums.of(folds).solve([lengths[depth]])[0])
    without_fold = [as_probe(own[depth]) for own in fits]

    def scores_of(image: int) -> np.ndarray:
        scores = probe.blank(tokens[image].shape[:3])
        for box, fold in parts[image]:
            scores[:, *probe.cells(box)] = without_fold[fold](tokens[image][box])
            release(tokens[image])
        return scores

    return probe, thread_map(scores_of, range(len(masks)), n_jobs)


@dataclass
class Sums:
    """Σ w x xᵀ, Σ w x yᵀ and Σ w |y|² over patches, where x is a 1 and then the patch's vector."""

    squares: np.ndarray
    products: np.ndarray
    energy: float

    @classmethod
    def empty(cls, length: int, outputs: int) -> "Sums":
        return cls(np.zeros((1 + length, 1 + length)), np.zeros((1 + length, outputs)), 0.0)

    @classmethod
    def of(cls, parts: Sequence["Sums"]) -> "Sums":
        squares, products, energies = zip(*((p.squares, p.products, p.energy) for p in parts), strict=True)
        return cls(reduce(np.add, squares), reduce(np.add, products), sum(energies))

    def add(self, vectors: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        """Vectors (..., length), with targets (patches, outputs) and weights (patches)."""
        counted = weights > 0
        roots = np.sqrt(weights[counted, None])
        x = np.hstack([roots, roots * vectors.reshape(len(weights), -1)[counted]])
        y = roots * targets[counted]
        self.squares += x.T @ x
        self.products += x.T @ y
        self.energy += float(np.square(y).sum())

    def solve(self, lengths: Sequence[int]) -> list[np.ndarray]:
        """For each length, ridge weights (1 + length, outputs) for so many leading values, standardised."""
        size = 1 + max(lengths)
        moments, products = (
            sums[:size] / (self.squares[0, 0] or 1) for sums in (self.squares, self.products)
        )
        means = moments[0, 1:size]
        covariance = moments[1:, 1:size] - np.outer(means, means)
        covariance[np.diag_indices(size - 1)] += PENALTY * covariance.diagonal() + _LEAST_PENALTY
        factor, covariation = linalg.cholesky(covariance), products[1:] - np.outer(means, products[0])
        slopes = [linalg.cho_solve((factor[:n, :n], False), covariation[:n]) for n in lengths]
        return [np.vstack([products[0] - means[: len(slope)] @ slope, slope]) for slope in slopes]

    def error(self, weights: np.ndarray) -> float:
        """Σ w |y − weightsᵀ x|²."""
        size = len(weights)
        return self.energy + np.sum(
            weights * (self.squares[:size, :size] @ weights - 2 * self.products[:size])
        )


def _parts(plan: Plan, image: int, shape: Shape, grid: Shape) -> Iterator[tuple[Box, int]]:
    """Boxes of patches that cover an image, each within one window and one fold."""
    for region, fold in plan.regions(image, shape):
        scaled = tuple(
            slice(round(side.start * count / size), round(side.stop * count / size))
            for side, count, size in zip(region, grid, shape, strict=True)
        )
        yield from (
            (box, fold % _MAX_FOLDS) for window in windows(grid) if (box := intersection(scaled, window))
        )


def _targets(mask: np.ndarray, grid: Shape, box: Box, balance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes' shares of each cell, (patches, cells² · classes), and the weight of each patch's labels.

    What is unlabelled in a patch is taken to be like the rest of it, so that strokes are enough.
    """
    (_, rows, columns), classes = extent(box), np.arange(len(balance)).reshape(-1, 1, 1, 1)
    size = (grid[1] * CELLS, grid[2] * CELLS)
    shares = resample(mask[None], size, in_cells(box, CELLS), lambda crop: crop == classes)
    shares = shares.reshape(-1, rows, CELLS, columns, CELLS).transpose(1, 3, 2, 4, 0)
    shares = shares.reshape(rows * columns, CELLS**2, -1)
    weighted = shares * balance.astype(np.float32)
    weights = weighted.sum(axis=2).mean(axis=1)
    weighted /= np.where(weights > 0, weights, 1)[:, None, None]
    labelled = shares.sum(axis=2, keepdims=True)
    targets = weighted * labelled.mean(axis=1, keepdims=True) + (1 - labelled) * weighted.mean(
        1, keepdims=True
    )
    return targets.reshape(len(weights), -1), weights
