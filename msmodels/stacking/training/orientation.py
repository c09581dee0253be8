"""Whether the images have a top and a bottom.

A quick classifier learns from small copies of them. They are upright if it does clearly worse, image after
image, on held-out ones that are given a half turn. Structures that merely tend to lie one way, such as
cracks along a road, look the same after a half turn, and so do not count.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from msmodels.stacking.cascade import Cascade
from msmodels.stacking.filter_bank import FilterBank
from msmodels.stacking.learners import BoostedTrees
from msmodels.stacking.shifting.shifts import shrunk
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.stacking.training.candidates import Plan
from msmodels.stacking.training.sampling import Samples
from msmodels.threads import thread_map

_SIDE = 56  # So small that the layout counts, and the direction of the light on fine texture does not.
_MAX_IMAGES = 32
_MAX_PLANES = 32
_SAMPLES = 30_000
_MAX_TREES = 48
_LEAST_RISE = 0.1  # Of the logarithm of an image's error: the mean, less its standard error.


def is_upright(plan: Plan, images: Callable[[int], TiledImage], samples: Samples, n_jobs: int | None) -> bool:
    """What the settings say, or else the evidence. Strokes, or too few images to hold one out, give none."""
    if plan.config.orientation != "auto" or plan.within_image or plan.from_strokes:
        return plan.config.orientation == "upright"
    errors = _half_turn_errors(plan, images, samples, n_jobs)
    rises = np.log(errors[1] / errors[0])
    return bool(rises.mean() - rises.std(ddof=1) / math.sqrt(len(rises)) > _LEAST_RISE)


def _half_turn_errors(
    plan: Plan, images: Callable[[int], TiledImage], samples: Samples, n_jobs: int | None
) -> np.ndarray:
    """The mean squared error on some held-out images as they are, and after a half turn, (2, images)."""
    by_fold = np.argsort(plan.folds, kind="stable")
    chosen = by_fold[np.linspace(0, len(by_fold) - 1, min(len(by_fold), _MAX_IMAGES), dtype=int)].tolist()
    parts = {number: samples.of_image(number).thinned(_SAMPLES // len(chosen)) for number in chosen}
    learner = BoostedTrees(min(_MAX_TREES, plan.config.learner.n_rounds))
    cascade = Cascade(learner, plan.config.context, plan.n_classes, "upright")
    pairs = thread_map(lambda number: _tables(cascade, images(number), parts[number]), chosen, n_jobs)
    tables, kept = np.concatenate(pairs, axis=-1), Samples.joined(list(parts.values()))
    folds = np.unique(kept.folds).tolist()
    (fits,) = learner.fit([tables[0]], kept, plan.n_classes, folds, 1, plan.config.seed, n_jobs)
    errors = np.empty((2, len(kept.labels)))
    for fold, trees in zip(folds, fits, strict=True):
        held = np.flatnonzero(kept.folds == fold)
        for own, table in zip(errors, tables, strict=True):
            likelihoods = learner.likelihoods(trees.margins(table.take(held, axis=1)))
            own[held] = (1 - likelihoods[kept.labels[held], np.arange(len(held))]) ** 2
    return np.array([[own[kept.images == number].mean() + 1e-3 for number in chosen] for own in errors])


def _tables(cascade: Cascade, image: TiledImage, samples: Samples) -> np.ndarray:
    """The samples' features in a small copy of the image, and in that after a half turn."""
    planes, *points = np.unravel_index(samples.positions, image.shape)
    step = math.ceil(image.shape[0] / _MAX_PLANES)
    small = replace(
        image, pixels=image.pixels[::step] if step > 1 else image.pixels, features=(FilterBank(),)
    )
    small = shrunk(small, max(1, math.sqrt(math.prod(image.shape[1:])) / _SIDE), 1)
    sides = small.shape[1:]
    rows, columns = (at * new // old for at, new, old in zip(points, sides, image.shape[1:], strict=True))
    turned = replace(small, pixels=small.pixels[..., ::-1, ::-1, :])
    places = (planes // step, rows, columns), (planes // step, sides[0] - 1 - rows, sides[1] - 1 - columns)
    return np.array(
        [
            cascade.table(copy, None, np.ravel_multi_index(place, small.shape), 1)
            for copy, place in zip((small, turned), places, strict=True)
        ]
    )
