"""What training leaves behind, and how it is applied to an image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from msmodels.model_file.records import record
from msmodels.pretrained.probe import Probe
from msmodels.reading.normalization import Normalization
from msmodels.stacking.cascade import Cascade
from msmodels.stacking.features import PixelFeatures
from msmodels.stacking.geometry import Geometry
from msmodels.stacking.learners import Stumps
from msmodels.stacking.scene import Scene
from msmodels.stacking.shifting import resized_maps, shifted_scales, shrunk, size_factor
from msmodels.stacking.training import Plan, Track, conclude


@record("segmenter.model")
@dataclass(frozen=True)
class Model:
    """The first cascade ignores the frame. A second, if there is one, relies on it.

    ``overlaps`` holds each cascade's out-of-fold overlap after every stage that was tried.
    """

    normalization: Normalization
    features: tuple[PixelFeatures, ...]
    geometry: Geometry
    cascades: tuple[Cascade, ...]
    overlaps: tuple[tuple[float, ...], ...]
    positive: int | None
    probe: Probe | None = None

    @classmethod
    def assemble(
        cls,
        plan: Plan,
        tracks: Sequence[Track],
        normalization: Normalization,
        geometry: Geometry,
        probe: Probe | None = None,
    ) -> "Model":
        kept = conclude(plan, tracks)
        cascades = tuple(track.cascade for track in kept)
        overlaps = tuple(tuple(trial.overlap for trial in track.trials) for track in kept)
        return cls(normalization, plan.recipe.features, geometry, cascades, overlaps, plan.positive, probe)

    def shifted_maps(
        self,
        scene: Scene,
        shifts: Sequence[float],
        ladder: Sequence[float] | None,
        n_stages: int | None,
        n_jobs: int | None,
    ) -> Iterator[np.ndarray]:
        """The likelihood maps after ``n_stages`` (by default, all of them) at each shift in turn."""
        plain = self.cascades[0]
        scales = plain.context.scales
        if not isinstance(plain.learner, Stumps):
            for shift in shifts:
                resized = shrunk(scene, size_factor(scales, shift), n_jobs).with_planes()
                cascade = self.cascades[-1] if self.geometry.frames_like(resized.shape) else plain
                maps = cascade.likelihood_maps(resized, n_jobs, stop=n_stages)
                yield resized_maps(maps, scene.shape, n_jobs)
            return
        scene = scene.with_planes()
        first = plain.likelihood_maps(scene, n_jobs, stop=1)
        for shift in shifts:
            context = replace(plain.context, scales=shifted_scales(scales, shift, ladder))
            yield replace(plain, context=context).likelihood_maps(scene, n_jobs, 1, first, n_stages)
