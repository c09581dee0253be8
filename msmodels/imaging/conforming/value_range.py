"""The range of values that a model was trained on, and whether a new image lies on the same scale.

A file does not say how many of its 16 bits the camera used. Another bit depth multiplies every value,
the background's too, by 4 or more. A weak signal or an empty field leaves the background where it was,
and a dark frame shows nothing but noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.normalization import rounded_window, thinned
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import as_pixels, full_scale, holds, mapped
from msmodels.model_file.records import record

_OTHER_SCALE = 3
"""Two bits are a factor of 4, and images of one kind differ a little among themselves."""
_OTHER_SCALE_WITHOUT_BACKGROUND = 8
_SAME_BACKGROUND = 1.5
_LARGEST_RATIO = 512
_BRIGHTEST_FRACTION = 4
"""Floats may overshoot 1, as after sharpening, but past this they are counts."""
_CAMERA_BITS = (8, 10, 12, 14)
_SAMPLED_PIXELS = 2**16
_BLOCK = 4
_CONTENT_TO_NOISE = 12
"""White noise alone spans about 7 standard deviations."""
_OUTLIERS = 0.0005


class Levels(NamedTuple):
    """One image's values, as shares of white unless it holds floats. ``floor`` is the tenth percentile."""

    dtype: str
    floor: float
    middle: float
    top: float
    has_content: bool
    """Whether there is more in it than noise."""
    two_level: bool
    """Whether it is only black and white, which looks the same on any scale."""

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Levels":
        sample = thinned(pixels, _SAMPLED_PIXELS) / np.float64(full_scale(pixels.dtype))
        floors, middles, tops = np.quantile(
            sample.reshape(-1, sample.shape[-1]), [0.1, 0.5, 1 - _OUTLIERS], axis=0
        )
        levels = float(floors.mean()), float(middles.mean()), float(tops.max())
        return cls(pixels.dtype.name, *levels, _has_content(sample), _is_two_level(pixels))

    @classmethod
    def for_training(cls, pixels: np.ndarray) -> "Levels":
        """Of 8-bit images only the highest value matters, which is far quicker to find."""
        if pixels.dtype != np.uint8:
            return cls.of(pixels)
        return cls("uint8", 0.0, 0.0, int(pixels.max()) / 255, True, _is_two_level(pixels))

    @property
    def contrast(self) -> float:
        return (self.top - self.floor) / self.top if self.top > 0 else 0.0

    @property
    def fills_a_bit_depth(self) -> bool:
        """Whether the values span just what a camera of 10 to 14 bits can give, as no dark frame's do."""
        return self.contrast > 3 / 4 and any(
            0.98 < self.top * 65535 / 2**bits < 1 for bits in _CAMERA_BITS[1:]
        )


@record("input.value-range")
@dataclass(frozen=True)
class ValueRange:
    """``floors`` and ``tops`` hold the least, median and greatest of the training images' `Levels`."""

    window: tuple[float, float]
    eight_bit: bool
    floors: tuple[float, float, float]
    tops: tuple[float, float, float]
    least_contrast: float

    @classmethod
    def fit(cls, levels: Sequence[Levels]) -> "ValueRange":
        shown = [each for each in levels if each.has_content] or levels
        floors, tops = [each.floor for each in levels], [each.top for each in shown]
        return cls(
            rounded_window(min(floors), max(each.top for each in levels)),
            all(each.dtype == "uint8" for each in levels),
            (min(floors), median(floors), max(floors)),
            (min(tops), median(tops), max(each.top for each in levels)),
            min(each.contrast for each in shown),
        )

    def conform(self, pixels: np.ndarray, full_range: bool) -> np.ndarray:
        """Canonical pixels on this scale. With ``full_range``, low values are known to mean darkness."""
        if not full_range:
            pixels = self._undo_cast(pixels)
        if self.eight_bit and pixels.dtype == np.uint8:
            return pixels
        levels = Levels.of(pixels)
        if pixels.dtype == np.uint8 and levels.two_level:
            return pixels
        if not full_range and self.has_fewer_bits(levels):
            advice = (
                "If its camera has fewer bits, say how many with --bit-depth, or pass --bit-depth 16 if it "
                "really is that dark."
            )
        elif self._is_brighter(levels) or self._is_outside(levels):
            advice = "Give it in the bit depth of the training images: the original, not an export."
        else:
            return pixels
        white = 255 if self.eight_bit else 1 if pixels.dtype.kind == "f" else 65535
        raise InputError(
            f"The image's values run {_span(levels.floor, levels.top, full_scale(pixels.dtype))} "
            f"({pixels.dtype}), but the training images' {_span(self.floors[1], self.tops[1], white)}"
            f"{' (uint8)' * self.eight_bit}. {advice}"
        )

    def in_training_depth(self, pixels: np.ndarray) -> np.ndarray:
        """Undo `with_bit_depth` as far as the training images left their highest bits unused.

        Their depth was never stated. It is the one that holds them and gives this image their background.
        """
        if self.eight_bit or pixels.dtype != np.uint16:
            return pixels
        floor, usual = Levels.of(pixels).floor, self.floors[1]
        shares = ((2**bits - 1) / 65535 for bits in _CAMERA_BITS)
        share = next((each for each in shares if _is_near(floor * each, usual) and self.tops[2] <= each), 1)
        return pixels if share == 1 else mapped(lambda part: np.rint(part * share), pixels, np.uint16)

    def has_fewer_bits(self, levels: Levels) -> bool:
        """Whether an image looks like a training image divided by 4 or more."""
        lowest, typical, highest = self.tops
        has_signal = levels.has_content or levels.fills_a_bit_depth
        if not has_signal or not 0 < levels.top < highest / _OTHER_SCALE:
            return False
        if self.eight_bit:
            return levels.dtype == "uint16" and levels.top < 1 / 4
        if levels.top * _LARGEST_RATIO < lowest or levels.contrast < self.least_contrast / 2:
            return False
        if self.floors[1] <= 0:
            return levels.top < lowest / _OTHER_SCALE_WITHOUT_BACKGROUND
        floor, top = levels.floor * _OTHER_SCALE, levels.top * _OTHER_SCALE
        return (top < lowest and floor < self.floors[1]) or (top < typical and floor < self.floors[0])

    def _is_brighter(self, levels: Levels) -> bool:
        floor, top = levels.floor / _OTHER_SCALE, levels.top / _OTHER_SCALE
        if self.floors[1] <= 0:
            return 0 < self.tops[2] < top
        return (top > self.tops[2] and floor > self.floors[1]) or (
            top > self.tops[1] and floor > self.floors[2]
        )

    def _is_outside(self, levels: Levels) -> bool:
        """Whether normalising would clip most of an image, or both its ends, as with a narrow band."""
        if self.eight_bit and levels.floor < -0.1:  # Such as floats from -1 to 1.
            return True
        low, high = self.window
        low, high = 2 * low - high, 2 * high - low
        stretched = levels.floor < low and levels.top > high
        return stretched or levels.middle > high or (levels.has_content and levels.middle < low)

    def _undo_cast(self, pixels: np.ndarray) -> np.ndarray:
        """A cast keeps the numbers and changes their meaning: 200 is bright in uint8 and dark in uint16."""
        low, high = self.window
        if high > _BRIGHTEST_FRACTION:
            # Counts of 0 and 1 are canonical as black and white, and must stay dark.
            at_face_value = pixels.dtype.kind == "f" or (high != 255 and _is_two_level(pixels))
            return pixels if at_face_value else pixels.astype(np.float32)
        if pixels.dtype == np.uint16:
            return pixels.astype(np.uint8) if self.eight_bit and pixels.max() < 256 else pixels
        if pixels.dtype == np.uint8 or low < 0 or high > 1:
            return pixels
        brightest = np.quantile(thinned(pixels), 1 - _OUTLIERS)
        if not _BRIGHTEST_FRACTION < brightest <= 65535:
            return pixels
        scale = np.float32(255 if self.eight_bit and brightest < 256 else 65535)
        return as_pixels(mapped(lambda part: part / scale, pixels, np.float32), keep_channels=True)


def on_another_scale(levels: Sequence[Levels], full_range: Sequence[bool]) -> tuple[list[int], str]:
    """The positions of the training images that cannot share a scale with the others, and the reason."""
    counts = [at for at, each in enumerate(levels) if each.top > _BRIGHTEST_FRACTION]
    shares = [each for each in levels if each.dtype != "float32" and not each.two_level]
    if counts and shares:
        return counts, (
            "hold floats or signed integers that go far past 1, and the others are 8-bit, 16-bit or 0-1 "
            "floats, so their brightness cannot be compared. Save all in one type."
        )
    advice = (
        "seem to use fewer bits than the others, and a model would learn that difference. Save all in one "
        "bit depth. If they really are that dark, pass --bit-depth 16."
    )
    unknown = {
        at: each
        for at, each in enumerate(levels)
        if each.dtype == "uint16" and each.has_content and not full_range[at]
    }
    if unknown and (bytes_ := [each for each in shares if each.dtype == "uint8"]):
        reference = ValueRange.fit(bytes_)
        if dark := [at for at, each in unknown.items() if reference.has_fewer_bits(each)]:
            return dark, advice
    for bits in _CAMERA_BITS:
        dark = [at for at, each in unknown.items() if each.top < 2**bits / 65535]
        bright = [each for each in unknown.values() if each.top >= 2**bits / 65535]
        if dark and bright:
            reference = ValueRange.fit(bright)
            if all(reference.has_fewer_bits(unknown[at]) for at in dark):
                return dark, advice
    return [], ""


def _is_near(value: float, usual: float) -> bool:
    return usual / _SAME_BACKGROUND < value < usual * _SAME_BACKGROUND


def _span(low: float, high: float, white: int) -> str:
    digits = ".4g" if white == 1 else ".0f"
    return f"from about {low * white:{digits}} to {high * white:{digits}}"


def _is_two_level(pixels: np.ndarray) -> bool:
    white = full_scale(pixels.dtype)
    return pixels.flat[0] in (0, white) and holds(lambda part: (part == 0) | (part == white), pixels)


def _has_content(values: np.ndarray) -> bool:
    """Whether the means of small blocks vary far more than noise in the pixels would make them."""
    rows, columns = (side // _BLOCK for side in values.shape[-3:-1])
    if min(rows, columns) < 2:
        return bool(np.ptp(values))
    channels = values.shape[-1]
    blocks = values[..., : rows * _BLOCK, : columns * _BLOCK, :].reshape(
        -1, _BLOCK, columns, _BLOCK, channels
    )
    means = blocks.mean(axis=(1, 3)).reshape(-1, channels)
    spans = np.ptp(np.quantile(means, [_OUTLIERS, 1 - _OUTLIERS], axis=0), axis=0)
    # The mean absolute difference of two normal values is 1.13 standard deviations.
    noise = np.abs(np.diff(values, axis=-2)).reshape(-1, channels).mean(axis=0) / 1.13
    return bool((spans > _CONTENT_TO_NOISE * noise / _BLOCK).any())


def with_bit_depth(picture: Picture, bits: int) -> Picture:
    """Counts of so many bits, stretched so that the highest possible one is white."""
    pixels, white = picture.pixels, 2**bits - 1
    if pixels.dtype == np.uint8 or picture.full_range:
        return picture
    if pixels.min() < 0 or pixels.max() > white:
        raise InputError(
            f"The values run from {pixels.min():g} to {pixels.max():g}, which {bits} bits cannot hold. "
            "Check --bit-depth."
        )
    stretched = mapped(lambda part: np.rint(part * (65535 / white)), pixels, np.uint16)
    return replace(picture, pixels=as_pixels(stretched, keep_channels=True), full_range=True, bit_depth=bits)
