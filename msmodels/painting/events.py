"""What a session tells its window."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from msmodels.imaging.large.lazy import is_lazy
from msmodels.imaging.normalization import thinned
from msmodels.imaging.picture import Picture
from msmodels.stacking.live.views import MOST_PIXELS_WHOLE, View

_SHOWN_PERCENTILES = (0.1, 99.9)
_LARGEST_SINGLE_LEVEL = 4096


@dataclass(frozen=True, eq=False)
class OpenImage:
    """An image, and the ``strokes`` that the window paints in.

    ``levels`` holds its pixels and, if it is large, fewer of them. ``limits`` is each channel's usual range.
    """

    index: int
    picture: Picture
    strokes: np.ndarray
    levels: list[Any]
    limits: list[tuple[float, float]]

    @classmethod
    def of(cls, index: int, picture: Picture, strokes: np.ndarray) -> "OpenImage":
        pixels: Any = picture.pixels
        step = math.ceil(max(strokes.shape[-2:]) / _LARGEST_SINGLE_LEVEL)
        coarse = pixels.overview if is_lazy(pixels) else pixels[..., ::step, ::step, :]
        sample = thinned(coarse).reshape(-1, pixels.shape[-1]).astype(float)
        lows, highs = np.percentile(sample, _SHOWN_PERCENTILES, axis=0).tolist()
        limits = [(low, high if high > low else low + 1) for low, high in zip(lows, highs, strict=True)]
        levels = [pixels] if coarse.shape == pixels.shape else [pixels, coarse]
        return cls(index, picture, strokes, levels, limits)

    @property
    def is_small(self) -> bool:
        """Whether all of it is predicted, whatever is in view."""
        return self.strokes.size <= MOST_PIXELS_WHOLE


@dataclass(frozen=True)
class Opened:
    """The image is ready to be shown. A ``point`` in it is where to paint next."""

    image: OpenImage
    point: tuple[int, ...] | None


@dataclass(frozen=True)
class Prediction:
    """What a model makes of a ``view`` of an image. Its ``classes`` are numbered as strokes are."""

    index: int
    view: View
    model: Literal["quick", "full", "starting"]
    classes: np.ndarray
    uncertainty: np.ndarray
    objects: np.ndarray | None


@dataclass(frozen=True)
class NoPrediction:
    """Why there is none yet."""

    reason: str


@dataclass(frozen=True)
class Fitting:
    """The user has paused, and the fit of the full model has begun."""


@dataclass(frozen=True)
class Trained:
    """The flow has ended, with a ``report`` or a ``problem``."""

    report: Path | None
    problem: str = ""


@dataclass(frozen=True)
class Failed:
    problem: str


Event = Opened | Prediction | NoPrediction | Fitting | Trained | Failed
