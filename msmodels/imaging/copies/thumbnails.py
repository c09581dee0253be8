"""Small grey pictures of an image, from which its copies can be recognised."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from msmodels.batches import batched
from msmodels.imaging.normalization import LUMA
from msmodels.threads import serial_blas, thread_imap

SIDE = 64

_BYTES_AT_ONCE = 2**22


@dataclass(frozen=True)
class View:
    """One small grey picture of an image, in 8-bit steps up to an offset, and the image's own ``shape``."""

    grey: np.ndarray
    shape: tuple[int, int]


Views = tuple[View, ...]


def thumbnails(pixels: np.ndarray) -> Views:
    """One for canonical pixels that are flat, and for a volume one of its mean along each axis."""
    if pixels.ndim == 4:
        return tuple(_thumbnail(pixels.mean(axis=axis, dtype=np.float32)) for axis in range(3))
    return (_thumbnail(pixels),)


def all_thumbnails(images: Iterable[np.ndarray], n_jobs: int | None = None) -> list[Views]:
    """The `thumbnails` of each image."""
    batches = batched(images, lambda image: image.nbytes / _BYTES_AT_ONCE)
    parts = thread_imap(lambda batch: list(map(thumbnails, batch)), batches, n_jobs)
    return [views for part in parts for views in part]


def _thumbnail(pixels: np.ndarray) -> View:
    rows, columns, channels = pixels.shape
    if pixels.dtype == np.uint8 and channels == 1 and max(rows, columns) <= SIDE:
        return View(pixels[..., 0].copy(), (rows, columns))
    mix = np.array(LUMA if channels == 3 else [1 / channels] * channels, np.float32)
    # Subtracting a baseline keeps the precision of a faint picture.
    baseline, down = np.tile(pixels[0, 0].astype(np.float32), columns), _reducer(rows)
    height = 1 + _BYTES_AT_ONCE // baseline.nbytes
    runs = (slice(top, top + height) for top in range(0, rows, height))
    with serial_blas():
        low = sum(down[:, run] @ (pixels[run].reshape(-1, len(baseline)) - baseline) for run in runs)
        grey = np.reshape(low, (-1, columns, channels)) @ mix @ _reducer(columns).T
    if pixels.dtype != np.uint8 and (spread := np.ptp(grey)):
        grey = grey / spread * 255
    return View(grey.astype(np.float16), (rows, columns))


@lru_cache(16)
def _reducer(side: int) -> np.ndarray:
    """The matrix that resamples a side to the thumbnail's, with a Lanczos filter against aliasing."""
    if side <= SIDE:
        return np.eye(side, dtype=np.float32)
    offsets = (np.arange(side) + 0.5) * SIDE / side - 0.5 - np.arange(SIDE)[:, None]
    weights, near = np.zeros(offsets.shape), np.abs(offsets) < 3
    weights[near] = np.sinc(offsets[near]) * np.sinc(offsets[near] / 3)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
