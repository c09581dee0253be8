"""Scaling pixels by the range of brightness (the window) and to the channels that a model trained on."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.pixels import full_scale
from msmodels.model_file.records import record

LUMA = (0.299, 0.587, 0.114)
BACKDROP = 0.5
"""What shows through transparency: mid-grey, against which both black and white drawings survive."""

_SAMPLED_PIXELS = 1 << 18
_PIXELS_PER_OUTLIER = 2000
_CLIP = (-1, 2)
_TINT = 4
_LARGEST = 1e30


@record("normalization")
@dataclass(frozen=True)
class Normalization:
    """Maps channel c of canonical pixels to ``(value - low[c]) / (high[c] - low[c])``, clipped to [-1, 2].

    One window serves every image, so an empty field stays empty. Grey is repeated to fill a colour model's
    channels; colour becomes luma (Rec. 601) for a grey model. Grey images beside faintly tinted ones make
    a grey model.
    """

    channels: int
    low: tuple[float, ...]
    high: tuple[float, ...]
    eight_bit: bool = False
    """Whether every training image had 8 bits."""

    def __post_init__(self) -> None:
        if not len(self.low) == len(self.high) == self.channels > 0:
            raise ValueError("a normalization needs one window for each channel")
        windows = zip(self.low, self.high, strict=True)
        if not all(-4 * _LARGEST < low < high - 1e-37 < 4 * _LARGEST for low, high in windows):
            raise ValueError("a normalization's windows must be finite and not empty")

    @classmethod
    def fit(cls, images: Iterable[np.ndarray]) -> "Normalization":
        """The window that holds all but the hot and dead pixels of every image, rounded outwards."""
        extremes: dict[int, np.ndarray] = {}
        eight_bit, coloured = True, False
        for pixels in images:
            eight_bit &= pixels.dtype == np.uint8
            coloured = coloured or _is_coloured(pixels)
            if pixels.shape[-1] in extremes and _lies_within(pixels, extremes[pixels.shape[-1]]):
                continue
            found = _extremes(pixels)
            if np.abs(found).max() > _LARGEST:
                raise InputError(
                    f"An image holds values beyond ±{_LARGEST:g}, which probably mark missing data. "
                    "Replace them with its background's value."
                )
            known = extremes.setdefault(pixels.shape[-1], found)
            np.minimum(known[0], found[0], out=known[0])
            np.maximum(known[1], found[1], out=known[1])
        channels = 1 if 1 in extremes and not coloured else _common_channels(set(extremes))
        lows = np.min([np.broadcast_to(pair[0, :channels], channels) for pair in extremes.values()], axis=0)
        highs = np.max([np.broadcast_to(pair[1, :channels], channels) for pair in extremes.values()], axis=0)
        # Colours keep their hue only under a common window; stains of very different strength need their own.
        if channels == 3 and (eight_bit or 8 * (highs - lows).min() >= highs.max() - lows.min()):
            lows[:], highs[:] = lows.min(), highs.max()
        low, high = zip(*map(rounded_window, lows.tolist(), highs.tolist()), strict=True)
        return cls(channels, low, high, eight_bit)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """Canonical pixels, or any crop of them, as ``float32`` with ``channels`` channels."""
        values = np.divide(pixels, np.float32(full_scale(pixels.dtype)), dtype=np.float32, order="C")
        if values.shape[-1] == 4 != self.channels:
            colour, alpha = values[..., :3], values[..., 3:]
            values = colour * alpha + BACKDROP * (1 - alpha)
        if values.shape[-1] == 3 and self.channels == 1:
            values = sum(weight * values[..., c : c + 1] for c, weight in enumerate(LUMA))
        if values.shape[-1] != self.channels:
            values = values.repeat(self.channels, axis=-1)
        if pixels.dtype.kind == "u" and not any(self.low) and set(self.high) == {1}:
            return values
        values -= np.array(self.low, np.float32)
        values /= np.subtract(self.high, self.low).astype(np.float32)
        return values.clip(*_CLIP, out=values)


def thinned(pixels: np.ndarray, count: int = _SAMPLED_PIXELS) -> np.ndarray:
    """A regular sample of about ``count`` of the pixels."""
    step = math.ceil(math.sqrt(math.prod(pixels.shape[:-1]) / count))
    return pixels[..., ::step, ::step, :]


def _is_coloured(pixels: np.ndarray) -> bool:
    """Whether there is more colour than the tint that a coarse palette or a JPEG gives to grey."""
    if pixels.shape[-1] != 3 or pixels.dtype != np.uint8:
        return pixels.shape[-1] > 1
    return bool(np.ptp(thinned(pixels), axis=-1).max() > _TINT)


def _lies_within(pixels: np.ndarray, extremes: np.ndarray) -> bool:
    """Whether an image cannot widen any channel's extremes. This is far quicker than finding its own."""
    sample, scale = thinned(pixels), full_scale(pixels.dtype)
    return bool(
        extremes[0].max() <= float(sample.min()) / scale and float(sample.max()) / scale <= extremes[1].min()
    )


def _extremes(pixels: np.ndarray) -> np.ndarray:
    """Each channel's lowest and highest value, outliers aside, (2, channels)."""
    sample = thinned(pixels).reshape(-1, pixels.shape[-1])
    outliers = len(sample) // _PIXELS_PER_OUTLIER
    ranks = [outliers, len(sample) - 1 - outliers]
    if pixels.dtype.kind == "u":  # Counting beats sorting.
        ends = [np.bincount(channel).cumsum().searchsorted(ranks, "right") for channel in sample.T]
    else:
        ends = [np.sort(channel)[ranks] for channel in sample.T]
    return np.array(ends, np.float64).T / full_scale(pixels.dtype)


def _common_channels(counts: set[int]) -> int:
    """Grey mixes with anything, and four channels beside three are colour with transparency."""
    if not counts:
        raise InputError("There are no images.")
    if counts - {1} == {3, 4}:
        return 3
    if len(counts - {1}) > 1:
        listed = " and ".join(map(str, sorted(counts - {1})))
        raise InputError(f"Some images have {listed} channels. All need the same channels, or just one.")
    return max(counts)


def rounded_window(low: float, high: float) -> tuple[float, float]:
    """A coarse window around the values, so that a few more images rarely move it and cached work stays."""
    for scale in (1.0, 255.0, 65535.0):
        if 0 <= low <= high <= scale and (high - low >= scale / 3 or high == low):
            return 0.0, scale
    if high == low:
        return low, low + abs(low)
    step = 2.0 ** math.floor(math.log2(high - low)) / 4
    return math.floor(low / step) * step, math.ceil(high / step) * step
