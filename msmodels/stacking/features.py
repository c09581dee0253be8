"""Pixel features: what the first classifier sees, and where to plug in your own."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import cv2
import numpy as np

from msmodels.compiled import kernel
from msmodels.errors import InputError
from msmodels.model_file.records import record

ALIGNMENT = 16
"""Parts of a large image start on rows and columns that are multiples of this."""


@dataclass(frozen=True)
class PlaneSelection:
    """How classifiers read some of a source's ``planes``.

    Only the first so many ``stages`` do, and only cascades that are ``upright`` or only the others, where
    these are given. With a ``distance`` the planes are read on a 3×3 lattice of that step.
    """

    planes: slice = field(default_factory=lambda: slice(None))
    stages: int | None = None
    upright: bool | None = None
    distance: int = 0

    def serves(self, stage: int, upright: bool) -> bool:
        """Whether a cascade reads the planes at a ``stage``, counted from 0."""
        return (self.stages is None or stage < self.stages) and self.upright in (None, upright)

    def precedes(self, other: "PlaneSelection") -> bool:
        """Whether both read at the pixel itself, and the other's planes follow on from these."""
        plain = not (self.distance or other.distance or self.planes.step or other.planes.step)
        return plain and self.planes.stop is not None and self.planes.stop == other.planes.start


class PixelFeatures(ABC):
    """Feature planes that are a pure function of one image.

    Subclass it as a frozen dataclass, decorated with `msmodels.record` so that models can be saved.

    Attributes
    ----------
    reach : int
        How many pixels away a value can look. A large image comes in parts that overlap by this much.
    reach_in_planes : int or None
        How many planes of a volume it can look through, if that is less than ``reach`` implies.
    costly : bool
        Whether the planes take so much longer to compute than to read that flows keep them, image by image.
    """

    reach: ClassVar[int] = 0
    reach_in_planes: ClassVar[int | None] = None
    costly: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, image: np.ndarray, depth_spacing: float | None) -> np.ndarray:
        """Compute the features of one image.

        Parameters
        ----------
        image : float32 array of shape (channels, planes, rows, columns)
            It is normalised. A flat image has one plane.
        depth_spacing : float or None
            How many pixels apart a volume's planes lie. A flat image has None.

        Returns
        -------
        array of shape (count, planes, rows, columns)
            Values are uint8, or any real numbers, which `compand` makes uint8. Fewer rows and columns than
            the image has, such as one value a patch, are stretched over it.
        """

    def selections(self, channels: int, volume: bool) -> tuple[PlaneSelection, ...]:
        """By default every stage reads every plane, at the pixel itself."""
        return (PlaneSelection(),)


@record("features.channels")
@dataclass(frozen=True)
class Channels(PixelFeatures):
    """The pixel's own values, as in the paper."""

    def __call__(self, image: np.ndarray, depth_spacing: float | None) -> np.ndarray:
        return as_bytes(image)


def as_bytes(values: np.ndarray) -> np.ndarray:
    """Values from 0 to 1 as uint8. Others saturate."""
    rows = values.reshape(-1, values.shape[-1])
    return cv2.convertScaleAbs(np.maximum(rows, 0), alpha=255).reshape(values.shape)


def compand(values: np.ndarray) -> np.ndarray:
    """Any real numbers as uint8, in order: 128 + 127 sign(v) √(|v| / (|v| + 1)). Steps are finest near 0."""
    result = np.empty(values.shape, np.uint8)
    _compand(np.ascontiguousarray(values, np.float32).reshape(-1), result.reshape(-1))
    return result


def expand(values: np.ndarray) -> np.ndarray:
    """The real numbers that `compand` turns into these bytes."""
    roots = np.clip((values - 128.0) / 127, -0.999, 0.999)
    return roots * np.abs(roots) / (1 - roots**2)


def shares_as_bytes(values: np.ndarray, whole: float = 1.0) -> np.ndarray:
    """Shares p of a ``whole`` as uint8, in order: 127.5 (1 + √p − √(1 − p)). It is finest at 0 and 1."""
    result = np.empty(values.shape, np.uint8)
    _shares(np.ascontiguousarray(values, np.float32).reshape(-1), 1 / whole, result.reshape(-1))
    return result


def feature_planes(source: PixelFeatures, image: np.ndarray, depth_spacing: float | None) -> np.ndarray:
    """What ``source`` returns, as uint8 on the image's own grid."""
    planes = np.asarray(source(image, depth_spacing))
    depth, height, width = image.shape[1:]
    if planes.ndim != 4 or planes.shape[1] != depth or not planes.size:
        raise InputError(
            f"{source!r} returned the shape {planes.shape}, not (count, {depth}, rows, columns)."
        )
    if planes.dtype != np.uint8:
        if not np.isfinite(planes).all():
            raise InputError(f"{source!r} returned NaN or infinite values.")
        planes = compand(planes)
    if planes.shape[2:] == (height, width):
        return planes
    stretched = [cv2.resize(plane, (width, height)) for plane in planes.reshape(-1, *planes.shape[2:])]
    return np.reshape(stretched, (-1, depth, height, width))


@kernel
def _compand(values: np.ndarray, result: np.ndarray) -> None:
    for i in range(len(values)):
        size = abs(values[i])
        root = np.float32(127) * math.sqrt(size / (size + np.float32(1)))
        result[i] = np.int32(np.float32(128.5) + math.copysign(root, values[i]))


@kernel
def _shares(values: np.ndarray, scale: float, result: np.ndarray) -> None:
    for i in range(len(values)):
        share = min(max(values[i] * np.float32(scale), np.float32(0)), np.float32(1))
        result[i] = np.int32(
            np.float32(128) + np.float32(127.5) * (math.sqrt(share) - math.sqrt(np.float32(1) - share))
        )
