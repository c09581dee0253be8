"""A descriptor of altered copies of an image, which serve as further training images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from msmodels.descriptors.descriptor import Batch, Descriptor, shared
from msmodels.descriptors.pyramid import STEP
from msmodels.model_file.records import record
from msmodels.scale_space.resampling import resized

COPIES = 4

_CROP = 5 / 8


@record("augmented")
@dataclass(frozen=True)
class Augmented(Descriptor):
    """The vectors of four copies, end to end: two opposite corners, and the image at two other sizes."""

    descriptor: Descriptor

    @property
    def name(self) -> str:
        return f"Augmented{self.descriptor.name}"

    @property
    def scales(self) -> tuple[float, ...]:  # type: ignore[override]
        return self.descriptor.scales

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate(list(map(self.descriptor.describe_batch, shared(images, _copies))), axis=-1)


def _copies(images: Sequence[np.ndarray]) -> list[Batch]:
    return list(map(Batch, zip(*map(_altered, images), strict=True)))


def _altered(image: np.ndarray) -> list[np.ndarray]:
    """The enlarged copy shows the middle, so that no copy has more pixels than the image."""
    shape = np.array(image.shape[:2])
    height, width = np.ceil(shape * _CROP).astype(int)
    smaller = np.ceil(shape / STEP).astype(int)
    top, left = (shape - smaller) // 2
    middle = image[top : top + smaller[0], left : left + smaller[1]]
    corners = image[:height, :width].copy(), image[-height:, -width:].copy()
    return [*corners, resized(image, smaller.tolist()), resized(middle, shape.tolist())]
