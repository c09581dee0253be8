"""Pixel features: what the first classifier sees, and where to plug in your own."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from msmodels.errors import InputError
from msmodels.model_file.records import record

ALIGNMENT = 16
"""Parts of a large image start on rows and columns that are multiples of this."""


class PixelFeatures(ABC):
    """Feature planes that are a pure function of one image.

    Subclass it as a frozen dataclass, decorated with `msmodels.record` so that models can be saved.
    """

    reach: ClassVar[int] = 0
    """How many pixels away a value can look. A large image comes in parts that overlap by this much."""

    costly: ClassVar[bool] = False
    """Whether the planes take so much longer to compute than to read that flows keep them, image by image."""

    @abstractmethod
    def __call__(self, image: np.ndarray, depth_spacing: float | None) -> np.ndarray:
        """Features (count, planes, rows, columns) of a normalised float32 image (channels, planes, ...).

        A flat image has one plane and no ``depth_spacing``; a volume's planes lie that many pixels apart.
        Values are uint8, or any real numbers, which `compand` makes uint8. Fewer rows and columns than the
        image has, such as one value a patch, are stretched over it.
        """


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
    size = np.abs(values)
    return (128.5 + np.copysign(127 * np.sqrt(size / (size + 1)), values)).astype(np.uint8)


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
        planes = compand(planes.astype(np.float32))
    if planes.shape[2:] == (height, width):
        return planes
    stretched = [cv2.resize(plane, (width, height)) for plane in planes.reshape(-1, *planes.shape[2:])]
    return np.reshape(stretched, (-1, depth, height, width))
