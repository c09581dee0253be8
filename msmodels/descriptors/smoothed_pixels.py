"""The pixels themselves at each scale: the paper's descriptor for digits."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from msmodels.descriptors.descriptor import Descriptor, grey
from msmodels.descriptors.filter_histograms import geometric_scales
from msmodels.distances.vectors import euclidean
from msmodels.model_file.records import record
from msmodels.scale_space.gaussian import gaussian


@record("smoothed-pixels")
@dataclass(frozen=True)
class SmoothedPixels(Descriptor):
    """The image, brought to ``side`` × ``side`` pixels and blurred, compared by Euclidean distance.

    Scale 0 is the image unsmoothed.
    """

    scales: tuple[float, ...] = (0.0, *geometric_scales(0.5, 16, 10))
    side: int = 28

    directed = True

    def __post_init__(self) -> None:
        self.check_range("scales", 0, 256)
        self.check_range("side", 1, 1024)

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        size = self.side, self.side
        squares = np.array([cv2.resize(grey(image), size, interpolation=cv2.INTER_AREA) for image in images])
        blurred = [gaussian(squares, scale) if scale else squares for scale in self.scales]
        return np.stack(blurred, axis=1).reshape(len(images), len(self.scales), -1)

    def distance(self, queries: np.ndarray, references: np.ndarray) -> np.ndarray:
        return euclidean(queries, references)
