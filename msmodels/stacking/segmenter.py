"""The pixel segmenter."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from msmodels.errors import InputError, naming
from msmodels.evaluation.segmentation import confusion_matrix, overlap
from msmodels.imaging.conforming.input_spec import InputSpec, as_picture
from msmodels.imaging.copies.seen import SeenImages
from msmodels.imaging.groups import Column
from msmodels.imaging.large.lazy import is_lazy
from msmodels.imaging.picture import Picture
from msmodels.model_file.records import record
from msmodels.model_file.savable import Savable
from msmodels.progress import showing_progress
from msmodels.reading.masks.coding import MaskCoding
from msmodels.runner import Runner
from msmodels.settings import document_parameters
from msmodels.stacking.geometry import Spacing
from msmodels.stacking.model import Model
from msmodels.stacking.parameters import SegmenterParameters, Shift
from msmodels.stacking.segmentation import Segmentation
from msmodels.stacking.shifting.search import ShiftSearch
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.stacking.training.masks import (
    Image,
    class_numbers,
    masked_images,
    paired,
    spacing_of_each,
    with_spacing,
)
from msmodels.stacking.training.pipeline import train
from msmodels.stacking.windows import Shifts, maps_where_wanted
from msmodels.threads import thread_map


@record("mssl_segmenter")
@document_parameters
class MSSLSegmenter(SegmenterParameters, Savable, BaseEstimator):
    """Multi-scale stacked sequential learning: classifiers that each refine the last one's map of the image.

    The first classifies each pixel by its own features. Each later one also sees the previous likelihood
    maps, smoothed at several scales and read on a lattice around the pixel.

    Attributes
    ----------
    classes_ : array
        The labels that the training masks hold.
    input_ : InputSpec
        What the training images were like, against which each new image is checked.
    trained_on_ : SeenImages or None
        Digests and signatures by which the training images are recognised.
    model_ : Model
        Everything learned.
    coding_ : MaskCoding or None
        How mask files were read, if the model was trained from files.
    """

    classes_: np.ndarray
    input_: InputSpec
    trained_on_: SeenImages | None
    model_: Model
    coding_: MaskCoding | None

    @classmethod
    def paper(
        cls, scales: Sequence[float] = (2, 4, 8, 16), samples_per_image: int = 7500, **others: Any
    ) -> Self:
        """Make a segmenter with the method of Puertas, Escalera and Pujol, as they set it for horses.

        Parameters
        ----------
        scales : list of float, default=(2, 4, 8, 16)
            The rising σ of the context, in pixels.
        samples_per_image : int, default=7500
            Training pixels drawn from each image.
        **others : dict
            Any other parameters of the segmenter.

        Returns
        -------
        MSSLSegmenter
            An unfitted segmenter.
        """
        published: dict[str, Any] = {"method": "paper", "n_stages": 2, "padding": "zero", "shift": 0}
        return cls(scales=scales, samples_per_image=samples_per_image, **published | others)

    def fit(
        self,
        images: Sequence[Image],
        masks: Sequence[ArrayLike],
        groups: Column | None = None,
        spacing: Spacing | Sequence[Spacing] = None,
    ) -> Self:
        """Learn from images and their masks.

        Parameters
        ----------
        images : list of arrays or Pictures
            Flat images or volumes, with any channels last.
        masks : list of integer arrays
            Each pixel's class, or −1 if it is not labelled. Masks with three axes make the images volumes.
        groups : array-like, optional
            What ties images together, such as a patient. Images of one group are only held out together.
        spacing : tuple or list of tuples, optional
            The size of a pixel along each axis, for all the images or for each.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        InputError
            If a parameter, an image or a mask is wrong.
        """
        with showing_progress("Fitting"):
            train(self, masked_images(images, masks, groups, spacing, self.n_jobs), Runner(self.n_jobs))
        return self

    def segment(
        self,
        image: Image | str | os.PathLike[str],
        spacing: Spacing = None,
        shift: Shift | None = None,
        n_stages: int | None = None,
        region: ArrayLike | str | os.PathLike[str] | None = None,
    ) -> Segmentation:
        """Segment one image or file of any size, within bounded memory.

        Parameters
        ----------
        image : array, Picture or path
            A flat image or a volume.
        spacing : tuple, optional
            The size of a pixel along each axis.
        shift : float, list of float or "auto", optional
            Used in place of the estimator's own.
        n_stages : int, optional
            Stop early: 1 is the first classifier alone.
        region : array or path, optional
            A mask or a file of outlines. Outside it all is background.

        Returns
        -------
        Segmentation
            Labels, probabilities and uncertainty.
        """
        check_is_fitted(self)
        spec = self.input_
        if isinstance(image, str | os.PathLike):
            from msmodels.reading.images import open_for

            image = open_for(os.fspath(image), spec)
        picture = as_picture(image, volume=spec.ndim == 3, channels=len(spec.channels.names))
        if region is not None:
            from msmodels.reading.region import within

            picture = within(picture, region)
        with showing_progress("Segmenting") if is_lazy(picture.pixels) else nullcontext():
            return self.segment_conformed(spec.conform(with_spacing(picture, spacing)), shift, n_stages)

    def segment_conformed(
        self, picture: Picture, shift: Shift | None = None, n_stages: int | None = None
    ) -> Segmentation:
        """`segment` for a picture that ``input_.conform`` returned, or that agreed with the training set."""
        model, pixels, spacing = self.model_, picture.pixels, picture.spacing
        if n_stages is not None and (not isinstance(n_stages, Integral) or n_stages < 1):
            raise InputError(f"n_stages must be a whole number from 1 up, not {n_stages!r}.")
        shifts = _shifts(self.shift if shift is None else shift)
        magnification = None if shifts else self.input_.magnification(picture)

        def apply(model: Model, image: TiledImage, shifts: Shifts) -> tuple[np.ndarray, Shifts]:
            search = ShiftSearch(model, image, self.shift_scales, n_stages, self.n_jobs)
            shifts = shifts or search.choose(magnification)
            return search.maximum(shifts), shifts

        if picture.content is None and picture.region is None:
            maps, shifts = apply(model, model.tiled(pixels, spacing, self.n_jobs), shifts)
        else:
            maps, shifts = maps_where_wanted(model, picture, apply, shifts, self._background, self.n_jobs)
        return Segmentation(maps, self.classes_, pixels.shape[:-1], shifts)

    @property
    def _background(self) -> int | None:
        """Its position in ``classes_``. Without a coding, it is the label 0."""
        label, labels = self.coding_.background if self.coding_ else 0, self.classes_.tolist()
        return labels.index(label) if label in labels else None

    def predict(
        self,
        images: Sequence[Image],
        shift: Shift | None = None,
        spacing: Spacing | Sequence[Spacing] = None,
    ) -> list[np.ndarray]:
        """Segment images.

        Parameters
        ----------
        images : list of arrays or Pictures
            Flat images or volumes, with any channels last.
        shift : float, list of float or "auto", optional
            Used in place of the estimator's own.
        spacing : tuple or list of tuples, optional
            The size of a pixel along each axis, for all the images or for each.

        Returns
        -------
        list of arrays
            A mask for each image.
        """
        return self._each("labels", images, shift, spacing)

    def predict_proba(
        self,
        images: Sequence[Image],
        shift: Shift | None = None,
        spacing: Spacing | Sequence[Spacing] = None,
    ) -> list[np.ndarray]:
        """Give each pixel's probabilities.

        Parameters
        ----------
        images : list of arrays or Pictures
            Flat images or volumes, with any channels last.
        shift : float, list of float or "auto", optional
            Used in place of the estimator's own.
        spacing : tuple or list of tuples, optional
            The size of a pixel along each axis, for all the images or for each.

        Returns
        -------
        list of arrays
            For each image, the probability of each of ``classes_`` along a last axis.
        """
        return self._each("probabilities", images, shift, spacing)

    def score(
        self,
        images: Sequence[Image],
        masks: Sequence[ArrayLike],
        shift: Shift | None = None,
        spacing: Spacing | Sequence[Spacing] = None,
    ) -> float:
        """Measure the IoU (intersection over union), pooled over all labelled pixels.

        Parameters
        ----------
        images : list of arrays or Pictures
            Flat images or volumes, with any channels last.
        masks : list of integer arrays
            The true classes, as for `fit`.
        shift : float, list of float or "auto", optional
            Used in place of the estimator's own.
        spacing : tuple or list of tuples, optional
            The size of a pixel along each axis, for all the images or for each.

        Returns
        -------
        float
            The IoU of the class ``positive``: by default the rarer of two, and the mean of more.
        """
        pairs = paired(images, masks)
        predicted = self._each("numbers", list(images), shift, spacing)
        # One more class stands for any label that training never saw.
        confusion = sum(
            confusion_matrix(class_numbers(mask, self.classes_), numbers, len(self.classes_) + 1)
            for (_, mask), numbers in zip(pairs, predicted, strict=True)
        )
        return float(overlap(np.asarray(confusion), self.model_.positive))

    def _each(
        self, result: str, images: Sequence[Image], shift: Shift | None, spacing: Any
    ) -> list[np.ndarray]:
        check_is_fitted(self)
        if isinstance(images, np.ndarray) and not images.dtype.hasobject:
            axes, channels = self.model_.geometry.ndim, self.model_.normalization.channels
            if images.ndim <= axes or (images.ndim == axes + 1 and images.shape[-1] <= max(4, channels)):
                raise InputError(f"Give a list of images, even of one, not an array of shape {images.shape}.")
        spacings = spacing_of_each(spacing, len(images))

        def one(item: tuple[int, Image]) -> np.ndarray:
            position, image = item
            with naming(f"Image {position}"):
                return getattr(self.segment(image, spacings[position], shift), result)

        return thread_map(one, enumerate(images), self.n_jobs)

    def positive_number(self, classes: np.ndarray) -> int | None:
        """The position of ``positive`` among ``classes``."""
        if self.positive is None:
            return None
        if self.positive not in classes.tolist():
            raise InputError(f"positive is {self.positive!r}, but the masks hold {classes.tolist()}.")
        return classes.tolist().index(self.positive)


def _shifts(shift: Any) -> tuple[float, ...]:
    """The shifts to apply, or none if they are to be chosen."""
    if isinstance(shift, str) and shift == "auto":
        return ()
    shifts = np.atleast_1d(shift)
    if shifts.dtype.kind not in "iuf" or shifts.ndim != 1 or not len(shifts):
        raise InputError(f'shift must be a number, several numbers or "auto", not {shift!r}.')
    return tuple(np.unique(shifts).astype(float).tolist())
