"""The segmenter that tells touching objects apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from msmodels.evaluation.objects import Matching, object_metrics
from msmodels.imaging.groups import Column
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import slabs
from msmodels.model_file.records import record
from msmodels.progress import showing_progress
from msmodels.runner import Runner
from msmodels.scale_space.boxes import Box, part_in, strips, whole
from msmodels.settings import document_parameters
from msmodels.stacking.context.maps import as_map
from msmodels.stacking.geometry import Spacing
from msmodels.stacking.objects.numbering import TILE_PIXELS, Candidates
from msmodels.stacking.objects.separation import PartMaps, Separation
from msmodels.stacking.objects.training import numbered_images, numbered_pairs, train
from msmodels.stacking.parameters import Shift
from msmodels.stacking.segmentation import Segmentation
from msmodels.stacking.segmenter import MSSLSegmenter
from msmodels.stacking.shifting.shifts import size_factor
from msmodels.stacking.tiling.storage import allocate, release
from msmodels.stacking.training.masks import Image


@dataclass(frozen=True)
class InstanceSegmentation(Segmentation):
    """A segmentation into background and objects, whose ``labels`` number the ``objects`` from 1."""

    objects: np.ndarray

    @cached_property
    def labels(self) -> np.ndarray:
        return self.objects

    @cached_property
    def numbers(self) -> np.ndarray:
        """1 in the objects and 0 elsewhere, as uint8."""
        numbers = allocate(self.shape, np.uint8)
        for slab in slabs(numbers):
            numbers[slab] = self.objects[slab] > 0
            release(numbers, self.objects)
        return numbers


@record("instance_segmenter")
@document_parameters
class InstanceSegmenter(MSSLSegmenter):
    """A segmenter that learns from masks in which each object has its own number, and predicts such masks.

    Its cascade classifies each pixel as background, or as the rim or the core of an object. A watershed then
    grows the cores into objects. ``predict_proba`` gives the probabilities of background and object.

    Attributes
    ----------
    parts_ : tuple of int
        Which of background (0), rim (1) and core (2) the training masks had.
    separation_ : Separation
        The thresholds and the least size that turn the cascade's maps into objects.
    out_of_fold_f1_ : float
        The object F1 on which those were chosen, which is too high for new images.
    """

    parts_: tuple[int, ...]
    separation_: Separation
    out_of_fold_f1_: float

    def fit(
        self,
        images: Sequence[Image],
        masks: Sequence[ArrayLike],
        groups: Column | None = None,
        spacing: Spacing | Sequence[Spacing] = None,
    ) -> Self:
        """Learn from images and masks that number their objects.

        Parameters
        ----------
        images : list of arrays or Pictures
            Flat images or volumes, with any channels last.
        masks : list of integer arrays
            0 for background, −1 if not labelled, and another number for each object.
        groups : array-like, optional
            What ties images together, such as a patient. Images of one group are only held out together.
        spacing : tuple or list of tuples, optional
            The size of a pixel along each axis, for all the images or for each.

        Returns
        -------
        self
            The fitted estimator.
        """
        with showing_progress("Fitting"):
            train(self, numbered_images(images, masks, groups, spacing, self.n_jobs), Runner(self.n_jobs))
        return self

    def segment_conformed(
        self, picture: Picture, shift: Shift | None = None, n_stages: int | None = None
    ) -> InstanceSegmentation:
        parts = super().segment_conformed(picture, shift, n_stages)
        shape, depth_spacing = parts.maps.shape[1:], self.model_.geometry.depth_spacing_of(picture.spacing)
        separation = self.separation_.enlarged(size_factor(self.scales, float(np.mean(parts.shifts))))

        def maps_in(box: Box) -> PartMaps:
            maps = PartMaps.of(parts.maps[:, *box], self.parts_, depth_spacing)
            release(parts.maps)
            return maps

        def divide(box: Box) -> tuple[np.ndarray, np.ndarray]:
            numbers, core = separation.divide(maps_in(box))
            if picture.nodata is not None:
                numbers[part_in(picture.nodata, box)] = 0
            return numbers, core

        found = Candidates.find(shape, divide, depth_spacing, self.n_jobs)
        objects = found.numbered(separation.keeps(found.table["pixels"].values, found.table["peak"].values))
        two_classes = allocate((2, *shape), np.uint16)
        for strip in strips(whole(shape), TILE_PIXELS):
            inside = maps_in(strip).inside
            two_classes[:, *strip] = as_map(np.stack([1 - inside, inside]))
            release(two_classes)
        return InstanceSegmentation(
            two_classes, self.classes_, parts.shape, parts.shifts, objects.reshape(parts.shape)
        )

    def score(
        self,
        images: Sequence[Image],
        masks: Sequence[ArrayLike],
        shift: Shift | None = None,
        spacing: Any = None,
    ) -> float:
        """Measure the object F1, pooled over the images.

        Parameters
        ----------
        images : list of arrays or Pictures
            Flat images or volumes, with any channels last.
        masks : list of integer arrays
            The true objects, as for `fit`.
        shift : float, list of float or "auto", optional
            Used in place of the estimator's own.
        spacing : tuple or list of tuples, optional
            The size of a pixel along each axis, for all the images or for each.

        Returns
        -------
        float
            The F1, where an object is found at an IoU of at least 0.5.
        """
        pairs = zip(numbered_pairs(images, masks), self.predict(list(images), shift, spacing), strict=True)
        counts = [Matching.of(truth, found).counts for (_, truth), found in pairs]
        return object_metrics(np.array(counts))["object_f1"]
