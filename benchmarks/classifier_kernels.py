"""The classifier's descriptors, distances and learners, each beside the usual way to compute it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numba
import numpy as np

from benchmarks.classification_data import load
from benchmarks.harness import Rows, ratio, table, timed
from benchmarks.machine import flops
from msmodels.descriptors.catalogue import chosen_descriptors
from msmodels.descriptors.filter_histograms import (
    ELONGATION,
    KNEE,
    ORIENTATIONS,
    LaplacianHistograms,
    LeungMalik,
)
from msmodels.dissimilarity.features import describe
from msmodels.dissimilarity.space import Space
from msmodels.dissimilarity.weighing import LEARNERS
from msmodels.distances.cyclic_edit import GAP_COST, cyclic_edit_distances
from msmodels.distances.vectors import cityblock, euclidean
from msmodels.imaging.normalization import Normalization
from msmodels.threads import serial_blas, thread_map

Work = Callable[[], object]


def _beside(name: str, ours: Work, peer: str, theirs: Work, repeats: int = 3) -> tuple[dict[str, Any], float]:
    """A table's row, and our seconds."""
    own, other = timed(ours, repeats + 1), timed(theirs, repeats)
    row = {"Work": name, "Time, memory": str(own), "Peer": peer, "Its time": other.time}
    return row | {"Speed": ratio(other.seconds, own.seconds)}, own.seconds


def _leung_malik_filters(sigma: float) -> Iterator[np.ndarray]:
    reach = round(3 * ELONGATION * sigma)
    down, right = np.mgrid[-reach : reach + 1, -reach : reach + 1].astype(np.float32) / sigma
    for angle in np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS:
        across = np.cos(angle) * right + np.sin(angle) * down
        bell = np.exp(-(across**2 + ((np.cos(angle) * down - np.sin(angle) * right) / ELONGATION) ** 2) / 2)
        yield from (factor * bell / bell.sum() for factor in (across**2 - 1, across))
    yield from _round_filters(sigma)


def _round_filters(sigma: float) -> list[np.ndarray]:
    """A Gaussian and its Laplacian."""
    reach = round(3 * sigma)
    square = (np.mgrid[-reach : reach + 1, -reach : reach + 1] ** 2).sum(axis=0) / sigma**2
    bell = np.exp(-square / 2)
    return [factor * bell / bell.sum() for factor in (1, square - 2)]


def _filtered_histograms(filters: Sequence[np.ndarray], image: np.ndarray) -> list[np.ndarray]:
    responses = (cv2.filter2D(image / np.float32(255), -1, weights) for weights in filters)
    return [cv2.calcHist([one / (np.abs(one) + KNEE)], [0], None, [16], [-1, 1]) for one in responses]


@table("kernels-descriptors")
def descriptors(data: Path) -> Rows:
    """Descriptors.

    Both sides use every core, on 213 × 213 Brodatz tiles, on digits or on MPEG-7 silhouettes. The peers'
    filters are built beforehand. LBP and HOG are the peers' whole features, and cover one scale or three.
    """
    from benchmarks.classifier_peers import HOG, LBP

    tiles, digits, shapes = load(data, "brodatz")[:64], load(data, "mnist")[:2000], load(data, "mpeg7")[::4]

    def ours(choice: Any, images: list[np.ndarray]) -> Work:
        return partial(describe, images, chosen_descriptors(choice), Normalization.fit(images))

    banks = {
        "Leung-Malik, 21 scales": (
            "leung-malik",
            [f for s in LeungMalik.scales for f in _leung_malik_filters(s)],
        ),
        "Laplacian, 30 scales": ("laplacian", [_round_filters(s)[1] for s in LaplacianHistograms.scales]),
    }
    for name, (choice, bank) in banks.items():
        filtered = partial(_filtered_histograms, [weights.astype(np.float32) for weights in bank])
        images = tiles.images[:22]
        theirs = partial(thread_map, filtered, images)
        yield _beside(f"{name}, 22 tiles", ours(choice, images), "cv2.filter2D", theirs, 1)[0]
    for name, choice, part, peer in [
        ("The textures at 6 scales, 64 tiles", "texture", tiles, LBP),
        ("All defaults, 64 tiles", "default", tiles, LBP),
        ("Two layouts at 2 scales, 2,000 digits", "layout", digits, HOG),
        ("Outline at 5 scales, 350 silhouettes", "outline", shapes, HOG),
    ]:
        title = f"scikit-image's {peer.name[:3]}"
        yield _beside(name, ours(choice, part.images), title, partial(peer.features, part), 2)[0]


@numba.njit
def _plain_cyclic_edit(queries: np.ndarray, references: np.ndarray) -> np.ndarray:
    n, m = queries.shape[1], references.shape[1]
    distances, row = np.full((len(queries), len(references)), np.inf), np.empty(m + 1, np.int64)
    for q, r in np.ndindex(distances.shape):
        for start in range(n):
            for j in range(m + 1):
                row[j] = GAP_COST * j
            for i in range(n):
                angle, diagonal, row[0] = queries[q, (start + i) % n], row[0], GAP_COST * (i + 1)
                for j in range(m):
                    best = min(diagonal + abs(angle - references[r, j]), min(row[j], row[j + 1]) + GAP_COST)
                    diagonal, row[j + 1] = row[j + 1], best
            distances[q, r] = min(distances[q, r], row[m])
    return distances


@table("kernels-distances")
def distances(data: Path) -> Rows:
    """Distances.

    One core on each side, on random vectors and strings. The limit is the rate of OpenBLAS's matrix product,
    in which one instruction does 16 operations. An L1 term takes three instructions for 8 values, and a cell
    of the edit table seven for 16, so those two are held against that rate of instructions. They can pass
    it, since the processor has more units that add than units that multiply.
    """
    from scipy.spatial.distance import cdist
    from sklearn.metrics.pairwise import euclidean_distances

    random = np.random.default_rng(0)
    vectors, angles = random.random((2, 2000, 224), np.float32), random.integers(-90, 90, (2, 128, 32))
    terms, cells = 2000**2 * 224, 128**2 * 32**3
    cases: list[tuple[str, Any, str, Any, np.ndarray, int, str, float]] = [
        (
            "L1",
            cityblock,
            "scipy's cdist",
            partial(cdist, metric="cityblock"),
            vectors,
            terms,
            "terms",
            3 / 8,
        ),
        ("Euclidean", euclidean, "scikit-learn", euclidean_distances, vectors, terms, "terms", 1 / 8),
        (
            "Cyclic edit",
            cyclic_edit_distances,
            "Plain numba",
            _plain_cyclic_edit,
            angles,
            cells,
            "cells",
            7 / 16,
        ),
    ]
    for name, ours, peer, theirs, inputs, count, unit, instructions in cases:
        np.testing.assert_allclose(ours(*inputs[:, :9]), theirs(*inputs[:, :9]), 1e-4)
        title = f"{name}, {inputs.shape[1]:,}² pairs of length {inputs.shape[2]}"
        with serial_blas():
            row, seconds = _beside(title, partial(ours, *inputs), peer, partial(theirs, *inputs), 2)
        rate = count / seconds
        yield row | {
            "Rate": f"{rate / 1e9:.1f} G {unit}/s",
            "Of the limit": f"{16 * rate * instructions / flops():.0%}",
        }


@table("kernels-learners")
def learners(data: Path) -> Rows:
    """Learners in the dissimilarity space.

    Held-out scores for 800 digits from their Euclidean distances, which is what weighing asks of each matrix.
    One core on each side. The peers are scikit-learn's, under 5-fold `cross_val_predict`.
    """
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.model_selection import cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import SVC

    digits = load(data, "mnist")[:800]
    pixels, labels = np.reshape(digits.images, (800, -1)), digits.labels.astype(int)
    matrix = euclidean(pixels, pixels) / 4000
    peers = {
        "ridge": (KernelRidge(1e-3, kernel="precomputed"), np.exp(-matrix), np.eye(10)[labels]),
        "svm": (SVC(kernel="linear"), matrix, labels),
        "lda": (make_pipeline(PCA(60), LinearDiscriminantAnalysis()), matrix, labels),
    }
    for name, peer in peers.items():
        ours = partial(LEARNERS[name].held_out_scores, Space.square(matrix, labels))
        with serial_blas():
            yield _beside(name, ours, "scikit-learn", partial(cross_val_predict, *peer))[0]
