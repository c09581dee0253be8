"""The steps of training, run in one process."""

import math
from collections.abc import Sequence

import numpy as np

from msmodels.stacking.lighting import Exposure, for_training
from msmodels.stacking.storage import allocate_each
from msmodels.stacking.tiled_image import TiledImage
from msmodels.stacking.training.candidates import (
    CandidateCascade,
    Plan,
    add_stage,
    advance,
    draw_samples,
    first_tracks,
    fit_folds,
    folds_to_fit,
)
from msmodels.stacking.training.sampling import Samples, place_matters
from msmodels.threads import thread_map

_FEATURE_BYTES = 2**30


def fit_cascades(
    plan: Plan, scenes: Sequence[TiledImage], masks: Sequence[np.ndarray], n_jobs: int | None
) -> tuple[tuple[CandidateCascade, ...], Exposure | None]:
    """Train every stage. Memory holds the samples' features, and a bounded share of the rest."""
    images, tuned = range(len(scenes)), plan.recipe.tuned
    drawn = thread_map(lambda i: draw_samples(plan, i, masks[i].reshape(scenes[i].shape)), images, n_jobs)
    samples = Samples.joined(drawn)
    exposure = Exposure.fit(scenes, samples) if tuned else None
    scenes = _described(
        thread_map(lambda scene: for_training(scene, exposure, tuned), scenes, n_jobs), n_jobs
    )
    tracks = first_tracks(plan, place_matters(samples, [scene.shape for scene in scenes]))
    earlier: Sequence[np.ndarray | None] = [None] * len(scenes)
    maps = earlier

    def tables_of(image: int) -> list[np.ndarray]:
        positions = drawn[image].positions
        return advance(plan, tracks, image, scenes[image], positions, earlier[image], maps[image], n_jobs)

    for depth in range(1, plan.recipe.n_stages + 1):
        if not any(track.growing for track in tracks):
            break
        tables = thread_map(np.hstack, zip(*thread_map(tables_of, images, n_jobs), strict=True), n_jobs)
        fits = fit_folds(plan, depth, tables, samples, folds_to_fit(plan, depth), n_jobs)
        tracks = add_stage(plan, tracks, tables, fits, samples, n_jobs)
        shapes = [(len(tracks), plan.n_classes, *scene.shape) for scene in scenes]
        earlier, maps = maps, allocate_each(shapes, np.uint16)
    return tracks, exposure


def _described(scenes: Sequence[TiledImage], n_jobs: int | None) -> list[TiledImage]:
    """The scenes, as many as the budget allows with their features. The others compute them at each stage."""
    count = sum(map(len, scenes[0].planes((slice(0, 1),) * 3)[0]))
    cheap = np.cumsum([count * math.prod(scene.shape) for scene in scenes]) <= _FEATURE_BYTES
    return thread_map(
        lambda i: scenes[i].with_planes() if cheap[i] else scenes[i], range(len(scenes)), n_jobs
    )
