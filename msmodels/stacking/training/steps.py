"""The steps that train a segmenter, and what they hand each other. `pipeline` gives their order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from msmodels.boosting.trees import Trees
from msmodels.imaging.image_set import ImageSet
from msmodels.model_file.records import record
from msmodels.reading.masks.coding import MaskCoding
from msmodels.runner import InMemory, Lazy
from msmodels.stacking.backbone.patches import Patches
from msmodels.stacking.backbone.probe import Probe
from msmodels.stacking.backbone.probing import fill, fit_probe
from msmodels.stacking.config import SegmenterConfig
from msmodels.stacking.features import PixelFeatures
from msmodels.stacking.geometry import Geometry
from msmodels.stacking.lighting import Exposure, for_training
from msmodels.stacking.model import Model
from msmodels.stacking.tiling.storage import allocate_each
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.stacking.training.candidates import (
    CandidateCascade,
    Plan,
    add_stage,
    draw_samples,
    first_candidates,
    fit_folds,
    next_tables,
)
from msmodels.stacking.training.masks import class_numbers
from msmodels.stacking.training.orientation import is_upright
from msmodels.stacking.training.sampling import Samples, place_matters
from msmodels.stacking.unet.scores import NetworkScores
from msmodels.threads import thread_map

if TYPE_CHECKING:
    from msmodels.stacking.segmenter import MSSLSegmenter

_FEATURE_BYTES = 2**30
_LEAST_LABELLED = 0.25
_LEAST_FRAMES = 10  # In fewer images, things may lie in the same place by chance.

Fits = list[list[Trees]]
"""For each candidate, a classifier without each of some folds."""


@record("training-state")
@dataclass(frozen=True)
class TrainingState:
    """Candidates of ``depth`` stages, what `choose_views` found, and any ``network`` that votes."""

    candidates: Lazy[tuple[CandidateCascade, ...]]
    upright: bool
    framed_alike: bool
    depth: int = 0
    network: Lazy[NetworkScores] | None = None


@record("image-preparation")
@dataclass(frozen=True)
class Preparation:
    """All that a training image's features depend on. Only the ``network`` depends on the masks."""

    features: tuple[PixelFeatures, ...]
    geometry: Geometry
    exposure: Exposure | None
    noisy: bool
    network: Lazy[NetworkScores] | None = None

    @property
    def all_features(self) -> tuple[PixelFeatures, ...]:
        return (*self.features, self.network.load()) if self.network else self.features

    def image(self, images: ImageSet, row: int) -> TiledImage:
        """An image with its gain and its added noise, but not yet its features."""
        assert images.normalization is not None, "the images are normalised first"
        depth_spacing = self.geometry.depth_spacing_of(images.spacing(row))
        image = TiledImage(images.images[row], images.normalization, self.all_features, depth_spacing)
        return for_training(image, self.exposure, self.noisy)

    def plain_image(self, images: ImageSet, row: int) -> TiledImage:
        """The same without the noise."""
        return replace(self, noisy=False).image(images, row)


@record("sampled-pixels")
@dataclass(frozen=True)
class Sampled:
    """The training pixels of all the images, and what was decided from them."""

    plan: Plan
    preparation: Preparation
    samples: Lazy[Samples]


@record("pixel-batch")
@dataclass(frozen=True)
class Batch:
    """Consecutive training images from the number ``first``, and what the stages so far have made of them.

    ``maps`` holds each image's out-of-fold likelihoods, (candidates, classes, planes, rows, columns).
    ``tables`` holds each candidate's features at the batch's samples, (features, samples).
    """

    source: ImageSet
    first: int
    described: tuple[Lazy[TiledImage], ...]
    class_scores: tuple[tuple[Lazy[np.ndarray], ...], ...] = ()
    maps: tuple[Lazy[np.ndarray], ...] = ()
    tables: tuple[Lazy[np.ndarray], ...] = ()

    def __len__(self) -> int:
        return len(self.described)

    @classmethod
    def consecutive(
        cls, sources: Sequence[ImageSet], described: Sequence[tuple[Lazy[TiledImage], ...]]
    ) -> list[Batch]:
        firsts = accumulate(map(len, described), initial=0)
        return list(map(cls, sources, firsts, described))

    def image(self, row: int) -> TiledImage:
        image, scores = self.described[row].load(), tuple(own[row].load() for own in self.class_scores)
        return replace(image, class_scores=scores) if scores else image

    def with_class_scores(self, scores: Sequence[Lazy[np.ndarray]]) -> Batch:
        """With one more source, whose ``scores`` are those of all the training images."""
        own = tuple(scores[self.first : self.first + len(self)])
        return replace(self, class_scores=(*self.class_scores, own))


def present_classes(images: ImageSet) -> np.ndarray:
    """The classes that the masks hold, which may be fewer than their coding has."""
    return images.classes[images.class_sizes > 0]


def training_mask(images: ImageSet, row: int) -> np.ndarray:
    """An image's mask as positions in the `present_classes`, (planes, rows, columns)."""
    mask, present = images.masks[row], np.flatnonzero(images.class_sizes)
    numbers = mask if len(present) == len(images.class_sizes) else class_numbers(mask, present)
    return numbers.reshape(-1, *mask.shape[-2:])


def sample_pixels(
    images: ImageSet, config: SegmenterConfig, positive: int | None, n_jobs: int | None = None
) -> Sampled:
    """Assign the images to folds, and draw a stratified sample from each mask."""
    assert images.normalization is not None, "the images are normalised first"
    plan = Plan.make(config, images.class_sizes[images.class_sizes > 0], positive, images.groups)
    if (labelled := int(images.class_sizes.sum())) < _LEAST_LABELLED * images.sizes.sum():
        plan = plan.for_strokes(labelled)
    geometry = Geometry.of(images.grids, [images.spacing(row) for row in range(len(images))])
    drawn = thread_map(lambda i: draw_samples(plan, i, training_mask(images, i)), range(len(images)), n_jobs)
    samples = Samples.joined(drawn)
    plain = (TiledImage(pixels, images.normalization, ()) for pixels in images.images)
    exposure = Exposure.fit(plain, samples) if config.tuned and not images.has_windows else None
    return Sampled(plan, Preparation(config.features, geometry, exposure, config.tuned), InMemory(samples))


def choose_views(images: ImageSet, sampled: Sampled, n_jobs: int | None = None) -> TrainingState:
    """Find whether the images are upright, and whether a pixel's place in the frame is worth trying."""
    plan, samples = sampled.plan, sampled.samples.load()
    upright = is_upright(plan, partial(sampled.preparation.plain_image, images), samples, n_jobs)
    enough = plan.config.tuned and not plan.within_image and len(images) >= _LEAST_FRAMES
    framed = (
        enough
        and not images.has_windows
        and place_matters(samples, [(1, *grid)[-3:] for grid in images.grids])
    )
    return TrainingState(InMemory(first_candidates(plan, upright, framed)), upright, framed)


def describe_pixels(
    images: ImageSet, preparation: Preparation, n_jobs: int | None = None
) -> tuple[Lazy[TiledImage], ...]:
    """Compute the features of as many images as the budget allows. The others compute them at each stage."""
    rows = range(len(images))
    plain = thread_map(lambda row: preparation.image(images, row), rows, n_jobs)
    count = sum(map(len, plain[0].planes((slice(0, 1),) * 3)[0]))
    kept = np.cumsum([count * math.prod(image.shape) for image in plain]) <= _FEATURE_BYTES
    return tuple(
        thread_map(lambda i: InMemory(plain[i].with_planes() if kept[i] else plain[i]), rows, n_jobs)
    )


def run_backbone(batch: Batch, patches: Patches, n_jobs: int | None = None) -> list[Lazy[np.ndarray]]:
    """The pretrained network's vector for each patch of each image."""
    images = list(map(batch.image, range(len(batch))))
    tokens = allocate_each([(*patches.grid(image.shape), patches.length) for image in images], np.float16)
    return thread_map(
        lambda i: InMemory(fill(tokens[i], patches, images[i], n_jobs)), range(len(batch)), n_jobs
    )


def probe_backbone(
    tokens: Sequence[Lazy[np.ndarray]],
    images: ImageSet,
    sampled: Sampled,
    patches: Patches,
    n_jobs: int | None = None,
) -> tuple[Probe, list[Lazy[np.ndarray]]]:
    """Fit the probe, and give each image class scores from one that has not seen its fold."""
    masks = [training_mask(images, row) for row in range(len(images))]
    probe, scores = fit_probe(patches, sampled.plan, [own.load() for own in tokens], masks, n_jobs)
    return probe, list(map(InMemory, scores))


def add_context(batch: Batch, sampled: Sampled, state: TrainingState, n_jobs: int | None = None) -> Batch:
    """Apply each candidate's newest stage to the images it has not seen, and read the next one's features."""
    plan, samples, candidates = sampled.plan, sampled.samples.load(), state.candidates.load()
    shapes = [(len(candidates), plan.n_classes, *(1, *grid)[-3:]) for grid in batch.source.grids]
    maps = allocate_each(shapes, np.uint16) if state.depth else []

    def tables_of(row: int) -> list[np.ndarray]:
        number, earlier = batch.first + row, batch.maps[row].load() if batch.maps else None
        positions, later = samples.of_image(number).positions, maps[row] if maps else None
        return next_tables(plan, candidates, number, batch.image(row), positions, earlier, later, n_jobs)

    tables = thread_map(
        np.hstack, zip(*thread_map(tables_of, range(len(batch)), n_jobs), strict=True), n_jobs
    )
    return replace(batch, maps=tuple(map(InMemory, maps)), tables=tuple(map(InMemory, tables)))


def fit_classifiers(
    folds: range, batches: Sequence[Batch], sampled: Sampled, depth: int, n_jobs: int | None = None
) -> Lazy[Fits]:
    """For each candidate, fit stage number ``depth`` without each of these folds."""
    return InMemory(fit_folds(sampled.plan, depth, _tables(batches), sampled.samples.load(), folds, n_jobs))


def score_stage(
    fits: Sequence[Lazy[Fits]],
    batches: Sequence[Batch],
    sampled: Sampled,
    state: TrainingState,
    n_jobs: int | None = None,
) -> TrainingState:
    """Add the new stage to each candidate, with the thresholds that do best out of fold."""
    by_candidate = zip(*(block.load() for block in fits), strict=True)
    joined = ([trees for block in blocks for trees in block] for blocks in by_candidate)
    candidates = add_stage(
        sampled.plan, state.candidates.load(), _tables(batches), joined, sampled.samples.load(), n_jobs
    )
    return replace(state, candidates=InMemory(candidates), depth=state.depth + 1)


def assemble(
    segmenter: MSSLSegmenter,
    images: ImageSet,
    sampled: Sampled,
    state: TrainingState,
    probe: Probe | None,
    coding: MaskCoding | None,
    n_jobs: int | None = None,
) -> Lazy[MSSLSegmenter]:
    """Set the segmenter's learned attributes."""
    assert images.normalization is not None, "the images are normalised first"
    plan, kept = sampled.plan, state.candidates.load()
    segmenter.model_ = Model(
        images.normalization,
        replace(sampled.preparation, network=state.network).all_features,
        sampled.preparation.geometry,
        tuple(each.finished for each in kept),
        tuple(tuple(score.overlap for score in each.scores) for each in kept),
        tuple(each.scores[-1].confidences for each in kept if each.scores),
        plan.positive,
        sampled.preparation.exposure,
        probe,
        state.framed_alike,
        shift_rule=2,
    )
    segmenter.classes_, segmenter.coding_ = present_classes(images), coding
    segmenter.input_, segmenter.trained_on_ = images.input_spec(), images.as_seen(n_jobs)
    return InMemory(segmenter)


def _tables(batches: Sequence[Batch]) -> list[np.ndarray]:
    """Each candidate's features at all the samples."""
    by_candidate = zip(*(batch.tables for batch in batches), strict=True)
    return [
        parts[0].load() if len(parts) == 1 else np.hstack([part.load() for part in parts])
        for parts in by_candidate
    ]
