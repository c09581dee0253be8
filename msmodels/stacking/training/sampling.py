"""The labelled pixels that classifiers are trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.special import entr

from msmodels.model_file.records import record
from msmodels.scale_space.boxes import Shape
from msmodels.stacking.tiling.storage import release

_CHUNK = 2**22
_FRAME_CELLS = 4
_LEAST_INFORMATION = 0.05


@record("segmenter.samples")
@dataclass(frozen=True)
class Samples:
    """Pixels of one or more images. ``weights`` is how many labelled pixels each one stands for."""

    images: np.ndarray
    positions: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    folds: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __getitem__(self, chosen: slice | np.ndarray) -> "Samples":
        return Samples(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def of_image(self, image: int) -> "Samples":
        return self[slice(*np.searchsorted(self.images, [image, image + 1]))]

    def thinned(self, count: int) -> "Samples":
        """At most ``count`` of them, evenly spaced, which stand for the same pixels."""
        step = max(1, -(-len(self.labels) // count))
        return replace(self[::step], weights=self.weights[::step] * step)


def place_matters(samples: Samples, shapes: Sequence[Shape]) -> bool:
    """Whether the rough place of a sample in its flat frame says much about its class.

    If not, the frame could help only by recalling details, as of the slices next to a held-out one.
    """
    planes, heights, widths = np.array(shapes)[samples.images].T
    if planes.max() > 1:
        return False
    rows, columns = np.divmod(samples.positions, widths)
    cells = rows * _FRAME_CELLS // heights * _FRAME_CELLS + columns * _FRAME_CELLS // widths
    joint = np.bincount(
        samples.labels * _FRAME_CELLS**2 + cells,
        samples.weights,
        (samples.labels.max() + 1) * _FRAME_CELLS**2,
    )
    joint = joint.reshape(-1, _FRAME_CELLS**2) / joint.sum()
    unknown = entr(joint.sum(axis=1)).sum()
    return bool(entr(joint).sum() - entr(joint.sum(axis=0)).sum() < (1 - _LEAST_INFORMATION) * unknown)


def quotas(counts: np.ndarray, total: int, balance: float) -> np.ndarray:
    """Split ``total`` among classes in proportion to count ** (1 − balance), as far as their pixels allow."""
    taken = np.zeros_like(counts)
    waiting = [k for k in np.argsort(counts, kind="stable") if counts[k]]
    for position, k in enumerate(waiting):
        claims = counts[waiting[position:]] ** (1.0 - balance)
        taken[k] = min(counts[k], max(1, round((total - taken.sum()) * claims[0] / claims.sum())))
    return taken


def draw_pixels(
    mask: np.ndarray, n_classes: int, total: int, balance: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A stratified sample of a mask of class numbers, in which −1 is unlabelled, without replacement.

    Returns rising positions in the flattened mask, their labels, and how many pixels each stands for.
    """
    flat = mask.reshape(-1)
    starts = range(0, len(flat), _CHUNK)
    counts = np.array([np.bincount(flat[s : s + _CHUNK] + 1, minlength=n_classes + 1)[1:] for s in starts])
    sizes, before = counts.sum(axis=0), counts.cumsum(axis=0) - counts
    taken = quotas(sizes, total, balance)
    found = [np.zeros(0, np.int64)]
    for k in np.flatnonzero(taken):
        ranks = rng.choice(sizes[k], taken[k], replace=False)
        for start, skipped, count in zip(starts, before[:, k], counts[:, k], strict=True):
            here = ranks[(skipped <= ranks) & (ranks < skipped + count)] - skipped
            found.append(start + np.flatnonzero(flat[start : start + _CHUNK] == k)[here])
    positions = np.sort(np.concatenate(found))
    labels = flat[positions].astype(np.int32)
    release(mask)
    return positions, labels, (sizes[labels] / taken[labels]).astype(np.float32)
