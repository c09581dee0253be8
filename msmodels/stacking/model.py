"""All that a segmenter has learned."""

from dataclasses import dataclass, replace

import numpy as np

from msmodels.imaging.normalization import Normalization
from msmodels.model_file.records import record
from msmodels.stacking.backbone.probe import Probe
from msmodels.stacking.cascade import Cascade
from msmodels.stacking.features import PixelFeatures
from msmodels.stacking.geometry import Geometry, Spacing
from msmodels.stacking.lighting import Exposure, gain
from msmodels.stacking.score_sources import ScoreSource
from msmodels.stacking.tiling.tiled_image import TiledImage


@record("segmenter.model")
@dataclass(frozen=True)
class Model:
    """The first cascade ignores the frame. A second, if there is one, relies on it.

    For each cascade, ``overlaps`` holds its out-of-fold IoU after every stage that was tried, and
    ``confidences`` the IoU that its last stage's probabilities predicted for each training image.

    ``framed_alike`` says that the classes lie in like places in the training images, so that an image's size
    is evidence of the size of its objects. ``shift_rule`` is 1 in the models of format 1; see `ShiftSearch`.
    """

    normalization: Normalization
    features: tuple[PixelFeatures, ...]
    geometry: Geometry
    cascades: tuple[Cascade, ...]
    overlaps: tuple[tuple[float, ...], ...]
    confidences: tuple[np.ndarray, ...]
    positive: int | None
    exposure: Exposure | None = None
    probe: Probe | None = None
    framed_alike: bool = False
    shift_rule: int = 1

    @property
    def score_sources(self) -> tuple[ScoreSource, ...]:
        return (self.probe,) if self.probe else ()

    def tiled(self, pixels: np.ndarray, spacing: Spacing, n_jobs: int | None) -> TiledImage:
        """A new image's canonical pixels, as the cascades take them."""
        image = TiledImage(pixels, self.normalization, self.features, self.geometry.depth_spacing_of(spacing))
        scores = tuple(source.class_scores(image, n_jobs) for source in self.score_sources)
        return replace(image, class_scores=scores, gain=gain(image, self.exposure))
