"""Histograms of filter responses: the paper's descriptors for textures and for tissue.

Filters are applied in the frequency domain, to the image mirrored at its edges. A filter of scale σ passes
nothing that a grid of spacing σ cannot hold, so each scale crops the spectrum and is sampled on such a grid.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from msmodels.compiled import kernel
from msmodels.descriptors.descriptor import Descriptor, grey
from msmodels.distances.vectors import cityblock, euclidean
from msmodels.model_file.records import record

Bank = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Frequencies times σ, along rows and along columns, to transfer functions (filters, rows, columns).

A filter's real and imaginary outputs are two responses, which halves the number of transforms.
"""

ELONGATION = 3
ORIENTATIONS = 6
KNEE = 0.04
"""Bins are fixed and equal in r / (|r| + KNEE), so they are finest where most responses r lie."""

_FEWEST_SAMPLES = 40
_NARROW_MARGIN = 36


def geometric_scales(smallest: float, largest: float, count: int) -> tuple[float, ...]:
    """``count`` scales, each the same multiple of the one before."""
    return tuple(np.geomspace(smallest, largest, count).round(6).tolist())


@record("leung-malik")
@dataclass(frozen=True)
class LeungMalik(Descriptor):
    """Histograms of 14 scale-normalised responses, compared by L1.

    They are the second and first derivatives across a 3:1 Gaussian at six orientations, then a Gaussian of
    the image less mid-grey, and its Laplacian.
    """

    scales: tuple[float, ...] = geometric_scales(1, 32, 21)
    bins: int = 16

    def __post_init__(self) -> None:
        self.check_range("scales", 0.1, 4096)
        self.check_range("bins", 1, 1024)

    def describe(self, image: np.ndarray) -> np.ndarray:
        return _histograms(grey(image), self.scales, _leung_malik_bank, ELONGATION, self.bins)

    def distance(self, queries: np.ndarray, references: np.ndarray) -> np.ndarray:
        return cityblock(queries, references)


@record("laplacian-histograms")
@dataclass(frozen=True)
class LaplacianHistograms(Descriptor):
    """The histogram of σ² ∇² of the blurred image, compared by Euclidean distance."""

    scales: tuple[float, ...] = geometric_scales(0.7, 40, 30)
    bins: int = 64

    def __post_init__(self) -> None:
        self.check_range("scales", 0.01, 4096)
        self.check_range("bins", 1, 1024)

    def describe(self, image: np.ndarray) -> np.ndarray:
        return _histograms(grey(image), self.scales, _isotropic_bank, 1, self.bins)[:, self.bins :]

    def distance(self, queries: np.ndarray, references: np.ndarray) -> np.ndarray:
        return euclidean(queries, references)


def _isotropic_bank(down: np.ndarray, right: np.ndarray) -> np.ndarray:
    square = down**2 + right**2
    return (np.exp(-square / 2) * (1 - 1j * square))[None]


def _leung_malik_bank(down: np.ndarray, right: np.ndarray) -> np.ndarray:
    angles = np.arange(ORIENTATIONS, dtype=np.float32)[:, None, None] * (np.pi / ORIENTATIONS)
    across = np.cos(angles) * right + np.sin(angles) * down
    along = np.cos(angles) * down - np.sin(angles) * right
    # With u the frequency across, the second derivative is −u², and i times the first is i·iu.
    oriented = -(across**2 + across) * np.exp(-(across**2 + (ELONGATION * along) ** 2) / 2)
    return np.concatenate([oriented, _isotropic_bank(down, right)])


def _histograms(
    image: np.ndarray, scales: tuple[float, ...], bank: Bank, elongation: int, bins: int
) -> np.ndarray:
    """(scales, responses × bins), in which each response's histogram sums to 1."""
    spectra: dict[int | None, np.ndarray] = {}
    histograms = []
    for scale in scales:
        margin = _NARROW_MARGIN if 3 * elongation * scale <= _NARROW_MARGIN else None
        if margin not in spectra:
            spectra[margin] = fft.fft2(_mirrored(image - np.float32(0.5), margin), norm="forward")
        kept, transfer, inside = _plan(bank, scale, image.shape, spectra[margin].shape)
        responses = fft.ifft2(spectra[margin][kept] * transfer, norm="forward", overwrite_x=True)
        counts = np.zeros((len(responses), 2 * bins), np.int32)
        _count_bins(responses.view(np.float32), *inside, counts)
        histograms.append(counts.ravel() / math.prod(inside))
    return np.array(histograms, np.float32)


def _mirrored(image: np.ndarray, margin: int | None) -> np.ndarray:
    """One period of an extension that mirrors the image for ``margin`` pixels (or for ever) on every side."""
    for axis, size in enumerate(image.shape):
        period = 2 * size if margin is None else min(2 * size, fft.next_fast_len(size + 2 * margin))
        after = (period - size) // 2
        index = np.r_[:size, size - 1 : size - 1 - after : -1, period - size - after - 1 : -1 : -1]
        image = image.take(index, axis)
    return image


@lru_cache(maxsize=32)
def _plan(
    bank: Bank, scale: float, shape: tuple[int, int], periods: tuple[int, int]
) -> tuple[tuple[np.ndarray, ...], np.ndarray, tuple[int, int]]:
    """The part of the spectrum to keep, the filters on it, and how many samples fall inside the image."""
    kept, inside = [], []
    for size, period in zip(shape, periods, strict=True):
        spacing = max(1, min(scale, size / _FEWEST_SAMPLES))
        samples = min(period, fft.next_fast_len(math.ceil(period / spacing)))
        kept.append(np.r_[: (samples + 1) // 2, -(samples // 2) : 0])
        inside.append(round(size * samples / period))
    index = np.ix_(*kept)
    down, right = (
        (2 * np.pi * scale / n * k).astype(np.float32) for k, n in zip(index, periods, strict=True)
    )
    return index, bank(down, right).astype(np.complex64), (inside[0], inside[1])


@kernel
def _count_bins(responses: np.ndarray, rows: int, columns: int, counts: np.ndarray) -> None:
    """``responses`` is (filters, rows or more, 2 × columns or more), real and imaginary parts in turn."""
    bins = counts.shape[1] // 2
    middle, reach, knee = np.float32(bins / 2), np.float32(bins / 2 - 1e-3), np.float32(KNEE)
    found, last = np.empty(2 * columns, np.uint32), np.uint32(bins - 1)  # It catches a NaN.
    for index in range(len(responses)):
        real, imaginary = counts[index, :bins], counts[index, bins:]
        for row in range(rows):
            values = responses[index, row]
            for k in range(2 * columns):
                found[k] = min(
                    np.uint32(np.int32(middle + reach * values[k] / (abs(values[k]) + knee))), last
                )
            for k in range(columns):
                real[found[2 * k]] += 1
                imaginary[found[2 * k + 1]] += 1
