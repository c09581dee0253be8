"""What training leaves behind."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from msmodels.imaging.normalization import Normalization
from msmodels.model_file.records import record
from msmodels.stacking.backbone.probe import Probe
from msmodels.stacking.cascade import Cascade
from msmodels.stacking.features import PixelFeatures
from msmodels.stacking.geometry import Geometry, Spacing
from msmodels.stacking.lighting import Exposure, gain
from msmodels.stacking.tiled_image import TiledImage
from msmodels.stacking.training.candidates import CandidateCascade, Plan, conclude


@record("segmenter.model")
@dataclass(frozen=True)
class Model:
    """The first cascade ignores the frame. A second, if there is one, relies on it.

    For each cascade, ``overlaps`` holds its out-of-fold overlap after every stage that was tried, and
    ``confidences`` the overlap that its last stage expected of itself on each training image.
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

    @classmethod
    def assemble(
        cls,
        plan: Plan,
        tracks: Sequence[CandidateCascade],
        normalization: Normalization,
        geometry: Geometry,
        exposure: Exposure | None,
        probe: Probe | None,
    ) -> "Model":
        kept = conclude(plan, tracks)
        return cls(
            normalization,
            plan.recipe.features,
            geometry,
            tuple(track.cascade for track in kept),
            tuple(tuple(trial.overlap for trial in track.trials) for track in kept),
            tuple(track.trials[len(track.cascade.stages) - 1].confidences for track in kept if track.trials),
            plan.positive,
            exposure,
            probe,
        )

    def scene(self, pixels: np.ndarray, spacing: Spacing, n_jobs: int | None) -> TiledImage:
        """A new image's canonical pixels, as the cascades take them."""
        scene = TiledImage.of(
            pixels, self.normalization, self.features, self.geometry.depth_spacing_of(spacing)
        )
        guide = self.probe.guide(scene, n_jobs) if self.probe else None
        return replace(scene, guide=guide, gain=gain(scene, self.exposure))
