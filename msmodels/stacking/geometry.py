"""The shape and spacing of the training images, against which a new image is measured."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.conforming.input_spec import SIZE_TOLERANCE
from msmodels.model_file.records import record
from msmodels.scale_space.boxes import Shape

Spacing = Sequence[float] | None
"""The size of a pixel along each axis, in any one unit. The depth's is NaN where it is not known."""

_LARGEST_ENLARGEMENT = 16
_THINNEST, _THICKEST = 0.01, 10_000  # Planes, in pixels.


@record("segmenter.geometry")
@dataclass(frozen=True)
class Geometry:
    """``frames`` holds the distinct (rows, columns).

    ``depth_spacing``, the usual distance between planes in pixels, marks a model of volumes.
    """

    frames: np.ndarray
    depth_spacing: float | None

    def __post_init__(self) -> None:
        if self.depth_spacing is not None:
            check_spacing((self.depth_spacing, 1, 1), 3)

    @classmethod
    def of(cls, shapes: Sequence[Shape], spacings: Sequence[Spacing]) -> "Geometry":
        """``shapes`` are the masks': two axes for flat images and three for volumes."""
        if len({len(shape) for shape in shapes}) > 1:
            raise InputError("Some of the images are volumes and some are flat. Train a model for each kind.")
        known = [check_spacing(spacing, len(shapes[0])) for spacing in spacings if spacing is not None]
        depths = [own[0] / _pixel_size(own) for own in known if not math.isnan(own[0])] or [1]
        return cls(
            np.unique([shape[-2:] for shape in shapes], axis=0),
            float(np.median(depths)) if len(shapes[0]) == 3 else None,
        )

    @property
    def ndim(self) -> int:
        return 2 if self.depth_spacing is None else 3

    @property
    def has_one_size(self) -> bool:
        """Whether all the training images have about the same numbers of rows and columns."""
        return bool((self.frames.max(axis=0) <= SIZE_TOLERANCE * self.frames.min(axis=0)).all())

    def depth_spacing_of(self, spacing: Spacing) -> float | None:
        if spacing is None or self.ndim == 2 or math.isnan(spacing[0]):
            return self.depth_spacing
        return check_spacing(spacing, 3)[0] / _pixel_size(spacing)

    def frames_like(self, shape: Shape) -> bool:
        """Whether some training image has about this many rows and columns."""
        return bool((np.abs(np.log(self.frames / shape[-2:])).max(axis=1) <= math.log(SIZE_TOLERANCE)).any())

    def enlargement(self, shape: Shape) -> float | None:
        """How many times larger than the nearest training frame an image is, if it has its proportions."""
        ratios = np.log(shape[-2:] / self.frames)
        alike = ratios[np.ptp(ratios, axis=1) <= math.log(SIZE_TOLERANCE)].mean(axis=1)
        nearest = min(alike, key=abs, default=math.inf)
        return math.exp(nearest) if abs(nearest) <= math.log(_LARGEST_ENLARGEMENT) else None


def check_spacing(spacing: Sequence[float], ndim: int) -> Sequence[float]:
    no_depth = np.shape(spacing) == (3,) and math.isnan(spacing[0])
    if np.shape(spacing) != (ndim,) or not all(0 < size < math.inf for size in spacing[no_depth:]):
        raise InputError(f"spacing needs {ndim} positive numbers, one for each axis, but it is {spacing!r}.")
    if ndim == 3 and not no_depth and not _THINNEST <= spacing[0] / _pixel_size(spacing) <= _THICKEST:
        raise InputError(f"The spacing {spacing!r} is too uneven. Give all three sizes in one unit.")
    return spacing


def _pixel_size(spacing: Sequence[float]) -> float:
    return math.sqrt(spacing[-2] * spacing[-1])
