"""The steps that an instance segmenter adds before and after a segmenter's own, and their order."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import starmap
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from msmodels.errors import InputError
from msmodels.imaging.groups import Column
from msmodels.imaging.image_set import ImageSet, InMemoryImages
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import digest
from msmodels.imaging.samples import Sample, samples_of
from msmodels.reading.masks.coding import MaskCoding
from msmodels.reading.masks.numbered import with_own_numbers
from msmodels.runner import InMemory, Lazy, Runner
from msmodels.scale_space.boxes import Box, extent, part_in, tiles
from msmodels.stacking.geometry import Geometry
from msmodels.stacking.objects.parts import CORE, PARTS, parts_of
from msmodels.stacking.objects.separation import PartMaps, fit_separation
from msmodels.stacking.training import steps
from msmodels.stacking.training.masks import (
    Image,
    class_sizes,
    paired,
    spacing_of_each,
    with_spacing,
    without_blank_border,
)
from msmodels.stacking.training.pipeline import train_stages
from msmodels.stacking.training.steps import Batch, TrainingState
from msmodels.threads import thread_map

if TYPE_CHECKING:
    from msmodels.stacking.objects.segmenter import InstanceSegmenter

_TILE_PIXELS = 2**19
_SCORED_PIXELS = 2**21


def train(
    segmenter: InstanceSegmenter, images: ImageSet, run: Runner, coding: MaskCoding | None = None
) -> Lazy[InstanceSegmenter]:
    """Fit the segmenter to images with numbered masks."""
    if segmenter.method == "paper" or segmenter.positive is not None:
        raise InputError("A model of numbered objects takes neither the paper's method nor a positive class.")
    images = images.with_labels()
    trained = train_stages(segmenter, run(label_parts, images), run, coding)
    batches = run.map(steps.add_context, trained.batches, trained.sampled, trained.state)
    return run(separate_objects, trained.model, images, batches, trained.state)


def numbered_pairs(images: Sequence[Image], masks: Sequence[ArrayLike]) -> list[tuple[Picture, np.ndarray]]:
    """Each image, and its mask with the objects numbered from 1."""
    pairs = paired(images, masks)
    if (lowest := min(mask.min() for _, mask in pairs)) < -1:
        raise InputError(f"A mask holds {lowest}. Objects are numbered from 1, and -1 is unlabelled.")
    return [(picture, with_own_numbers(mask.astype(np.int64))) for picture, mask in pairs]


def numbered_images(
    images: Sequence[Image],
    masks: Sequence[ArrayLike],
    groups: Column | None,
    spacing: Any,
    n_jobs: int | None,
) -> InMemoryImages:
    """The arguments of ``fit`` as a set of images."""
    pictures, numbered = zip(*starmap(without_blank_border, numbered_pairs(images, masks)), strict=True)

    def with_mask(sample: Sample[np.ndarray], at: int) -> list[Sample[np.ndarray]]:
        return [sample.with_mask(numbered[at], class_sizes([numbered[at]], 2))]

    spaced = list(map(with_spacing, pictures, spacing_of_each(spacing, len(pictures))))
    return InMemoryImages.of(samples_of(spaced, groups, with_mask, n_jobs), np.arange(2))


def label_parts(images: ImageSet, n_jobs: int | None = None) -> ImageSet:
    """The same images, with masks of background, rims and cores."""
    return InMemoryImages(parts_manifest(images, lambda mask: mask, n_jobs), np.array(PARTS))


def parts_manifest(images: ImageSet, keep: Callable[[np.ndarray], Any], n_jobs: int | None) -> pd.DataFrame:
    """The manifest of `label_parts`, which holds what ``keep`` makes of each new mask."""
    geometry = Geometry.of(images.grids, list(map(images.spacing, range(len(images)))))

    def labelled(row: int) -> tuple[Any, str, list[int]]:
        parts = parts_of(np.asarray(images.masks[row]), geometry.depth_spacing_of(images.spacing(row)))
        return keep(parts), digest(parts), class_sizes([parts], len(PARTS)).tolist()

    masks, digests, sizes = map(list, zip(*thread_map(labelled, range(len(images)), n_jobs), strict=True))
    if not any(own[CORE] for own in sizes):
        raise InputError("The masks hold no object to learn from. Objects are numbered from 1.")
    return images.table.assign(mask=pd.Series(masks, dtype=object), mask_digest=digests, class_pixels=sizes)


def separate_objects(
    model: Lazy[Any],
    images: ImageSet,
    batches: Sequence[Batch],
    state: TrainingState,
    n_jobs: int | None = None,
) -> Lazy[InstanceSegmenter]:
    """Complete the model with the rules that best turn its out-of-fold maps into the masks' objects."""
    segmenter, stored = model.load(), [own for batch in batches for own in batch.maps]
    parts = tuple(segmenter.classes_.tolist())
    # Only the finished cascade has the thresholds built in. Of two classes, they are the second one's.
    bias = state.candidates.load()[0].scores[-1].bias
    odds = np.exp(np.append(0, bias)[-len(parts) :], dtype=np.float32).reshape(-1, 1, 1, 1)
    maps, truths = [], []
    for row, box in _scored_tiles(images):
        depth_spacing = segmenter.model_.geometry.depth_spacing_of(images.spacing(row))
        maps.append(PartMaps.of(stored[row].load()[0][:, *box] * odds, parts, depth_spacing))
        truths.append(part_in(images.masks[row], box))
    segmenter.separation_, segmenter.out_of_fold_f1_ = fit_separation(maps, truths, n_jobs)
    segmenter.parts_, segmenter.classes_ = parts, np.arange(2)
    return InMemory(segmenter)


def _scored_tiles(images: ImageSet) -> list[tuple[int, Box]]:
    """Tiles with labels, evenly spread over the images, of about `_SCORED_PIXELS` in all."""
    boxes = (
        (row, box) for row, grid in enumerate(images.grids) for box in tiles((1, *grid)[-3:], _TILE_PIXELS)
    )
    labelled = [(row, box) for row, box in boxes if part_in(images.masks[row], box).max() >= 0]
    return labelled[:: math.ceil(sum(math.prod(extent(box)) for _, box in labelled) / _SCORED_PIXELS)]
