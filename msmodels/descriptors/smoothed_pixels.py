"""The pixels themselves at each scale: the paper's descriptor for digits."""

from dataclasses import dataclass

import cv2
import numpy as np

from msmodels.descriptors.descriptor import Descriptor, grey
from msmodels.descriptors.filter_histograms import geometric_scales
from msmodels.dissimilarity.distances import euclidean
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

    def __post_init__(self) -> None:
        self.check_range("scales", 0, 256)
        self.check_range("side", 1, 1024)

    def describe(self, image: np.ndarray) -> np.ndarray:
        square = cv2.resize(grey(image), (self.side, self.side), interpolation=cv2.INTER_AREA)
        return np.stack([(gaussian(square, scale) if scale else square).ravel() for scale in self.scales])

    def distance(self, queries: np.ndarray, references: np.ndarray) -> np.ndarray:
        return euclidean(queries, references)
