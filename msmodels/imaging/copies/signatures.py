"""A few hundred bytes that identify an image, and change little when it is resized or compressed.

A signature holds the phases of some low Fourier coefficients of the image's middle. A phase counts the same
however weak its frequency is, so two pictures of one pattern still differ by their details and their noise.
Frequencies are in cycles across the image, so they do not depend on its size.
"""

from collections.abc import Sequence

import numpy as np

from msmodels.batches import by_stack
from msmodels.imaging.copies.thumbnails import View
from msmodels.threads import serial_blas

WINDOW = 0.88
"""The share of each side that is described. The margin is what a shifted copy may lack."""

COARSE, FINE = 10, 20
"""The highest frequencies that serve to align a copy, and to confirm it."""

_PHASE_STEPS = 64
_NEGLIGIBLE = 1e-6


def _half_ring(above: float, highest: int, step: int = 1) -> np.ndarray:
    """Frequencies as (down, across). The other half of a real image's spectrum mirrors these."""
    grid = np.mgrid[-highest : highest + 1 : step, 0 : highest + 1 : step].reshape(2, -1).T
    radius = np.hypot(*grid.T)
    return grid[(above < radius) & (radius <= highest) & (grid > 0).any(axis=1)]


COARSE_FREQUENCIES = _half_ring(1.5, COARSE)
FREQUENCIES = np.concatenate([COARSE_FREQUENCIES, _half_ring(COARSE, FINE, 2)])

_KEY_FREQUENCIES = _half_ring(1.5, 14)
# Frequencies that flips and turns exchange share a place in the key.
_KEY_PLACES, _KEY_PLACE_OF = np.unique(np.sort(np.abs(_KEY_FREQUENCIES)), axis=0, return_inverse=True)

SIGNATURE = np.dtype(
    [
        # The rows and columns of the image.
        ("shape", "<u4", 2),
        # The strength of each frequency against others as high. No flip, turn or shift changes it much.
        ("key", "i1", len(_KEY_PLACES)),
        # At each of `FREQUENCIES`, in steps from 1 up, or 0 where the image has nothing to measure.
        ("phases", "u1", len(FREQUENCIES)),
    ]
)
"""Model files hold signatures, so this layout and the constants above are part of their format."""

PHASORS = np.append(0, np.exp(2j * np.pi * np.arange(_PHASE_STEPS) / _PHASE_STEPS)).astype(np.complex64)
"""Each stored phase as a complex number."""


def signatures(views: Sequence[View]) -> np.ndarray:
    """A `SIGNATURE` for each thumbnail."""
    with serial_blas():
        found = np.array(by_stack(_signatures, [view.grey for view in views]), SIGNATURE)
    found["shape"] = np.reshape([view.shape for view in views], (-1, 2))
    found["phases"] *= measurable(found["shape"])
    return found


def measurable(shapes: np.ndarray) -> np.ndarray:
    """Which of `FREQUENCIES` images of these shapes have enough pixels for, as (images, frequencies).

    Compression and resizing spoil the finest detail, so that is used only where there is little else.
    """
    cycles_per_pixel = np.where(np.hypot(*FREQUENCIES.T) <= COARSE, 0.45, 0.25)
    down, across = np.abs(FREQUENCIES.T) / (cycles_per_pixel * WINDOW)
    return (down <= shapes[:, :1]) & (across <= shapes[:, 1:])


def centred(stack: np.ndarray) -> np.ndarray:
    """Thumbnails as shares of white, less their means."""
    values = stack / np.float32(255)
    return values - values.mean(axis=(1, 2), keepdims=True)


def waves(side: int, highest: int, shift: np.ndarray | float = 0, zoom: np.ndarray | float = 1) -> np.ndarray:
    """The Fourier basis under a Hann window, as (..., frequencies from 0 to ``highest``, pixels)."""
    places = ((np.arange(side) + 0.5) / side - 0.5) / WINDOW
    places = (places * np.expand_dims(zoom, -1) + np.expand_dims(shift, -1)).astype(np.float32)
    basis = np.empty((*places.shape[:-1], highest + 1, side), np.complex64)
    basis[..., 0, :] = np.cos(np.pi * places) ** 2 * (np.abs(places) < 0.5) * (2 / side / WINDOW)
    step = np.exp(-2j * np.pi * places)
    for frequency in range(highest):
        np.multiply(basis[..., frequency, :], step, out=basis[..., frequency + 1, :])
    return basis


def spectrum(stack: np.ndarray, down: np.ndarray, across: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Coefficients (images, frequencies) of `centred` thumbnails, given the `waves` of each axis."""
    down = np.concatenate([down, down[..., :0:-1, :].conj()], axis=-2)
    return (down @ (stack @ across.swapaxes(-1, -2)))[..., frequencies[:, 0], frequencies[:, 1]]


def _signatures(stack: np.ndarray) -> np.ndarray:
    rows, columns = stack.shape[1:]
    frequencies = np.concatenate([FREQUENCIES, _KEY_FREQUENCIES])
    both = spectrum(centred(stack), waves(rows, FINE), waves(columns, FINE), frequencies)
    kept, for_key = np.split(both, [len(FREQUENCIES)], axis=1)
    steps = np.rint(np.angle(kept) / (2 * np.pi) * _PHASE_STEPS) % _PHASE_STEPS
    found = np.zeros(len(stack), SIGNATURE)
    found["phases"] = (steps + 1) * (np.abs(kept) > _NEGLIGIBLE)
    found["key"] = _keys(np.abs(for_key).astype(float), min(rows, columns))
    return found


def _keys(strengths: np.ndarray, side: int) -> np.ndarray:
    pooled = [strengths[:, place == _KEY_PLACE_OF].mean(axis=1) for place in range(len(_KEY_PLACES))]
    levels = np.log(np.column_stack(pooled) + _NEGLIGIBLE)
    rings, keys = np.hypot(*_KEY_PLACES.T) // 2, np.zeros(levels.shape)
    for ring in np.unique(rings[rings <= max(2, side / 5)]):
        members = levels[:, rings == ring]
        keys[:, rings == ring] = members - members.mean(axis=1, keepdims=True)
    return np.rint(40 * keys).clip(-127, 127)
