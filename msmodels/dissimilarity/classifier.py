"""The image classifier: descriptors at many scales, combined as dissimilarities."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Self

import cv2
import numpy as np
from pydantic import ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from msmodels.descriptors.catalogue import Choice, chosen_descriptors
from msmodels.descriptors.descriptor import Descriptor
from msmodels.descriptors.turns import undirected
from msmodels.dissimilarity.assessment import Assessment
from msmodels.dissimilarity.decision import Decision
from msmodels.dissimilarity.features import Features, describe
from msmodels.dissimilarity.maps.evidence import evidence_for
from msmodels.dissimilarity.maps.mapping import map_tiles
from msmodels.dissimilarity.maps.tile_map import TileMap
from msmodels.dissimilarity.parameters import ClassifierParameters, Rule, Shift, Tiling
from msmodels.dissimilarity.representation import RepresentationSet
from msmodels.dissimilarity.shifting import chosen_shifts, widened_for_shift
from msmodels.dissimilarity.space import class_numbers
from msmodels.dissimilarity.training.pipeline import train
from msmodels.dissimilarity.weighing import Weighing, chosen_learner
from msmodels.errors import InputError, naming, some
from msmodels.imaging.conforming.input_spec import InputSpec, as_picture
from msmodels.imaging.copies.seen import SeenImages
from msmodels.imaging.image_set import InMemoryImages
from msmodels.imaging.large.banded import conformed
from msmodels.imaging.normalization import Normalization
from msmodels.imaging.picture import Picture
from msmodels.imaging.samples import samples_of
from msmodels.imaging.tiling import covering_tiles
from msmodels.model_file.records import record
from msmodels.model_file.savable import Savable
from msmodels.pretrained.embedding import embeddings
from msmodels.progress import showing_progress
from msmodels.runner import Runner
from msmodels.settings import document_parameters, parameter_problems


@record("dissimilarity-classifier")
@document_parameters
class DissimilarityClassifier(
    ClassifierParameters, Savable, ClassifierMixin, TransformerMixin, BaseEstimator
):
    """Classifies images of any sizes by their dissimilarities to training images, combined across scales.

    Attributes
    ----------
    classes_ : array
        The classes, in order.
    input_ : InputSpec
        What the training images were like, against which each new image is checked.
    normalization_ : Normalization
        The window of brightness.
    weighing_ : Weighing
        Each matrix's accuracy alone, and its weight under each rule.
    prototypes_ : RepresentationSet
        The features of the training images that new ones are compared with.
    decision_ : Decision
        The fitted learner, with its calibration and its limits of novelty.
    image_shape_ : tuple
        The commonest rows and columns in training.
    tile_shape_ : tuple or None
        Those of a tile, if images were cut into tiles.
    trained_on_ : SeenImages or None
        Digests and signatures by which the training images are recognised.
    """

    classes_: np.ndarray
    input_: InputSpec
    normalization_: Normalization
    weighing_: Weighing
    prototypes_: RepresentationSet
    decision_: Decision
    image_shape_: tuple[int, int] | None = None
    tile_shape_: tuple[int, int] | None
    trained_on_: SeenImages | None

    @classmethod
    def paper(
        cls, descriptors: Choice = "leung-malik", rule: Rule = "e", learner: str = "svm", **others: Any
    ) -> Self:
        """Make a classifier with the method of Li, Duin and Loog.

        Parameters
        ----------
        descriptors : str, default="leung-malik"
            The paper takes "pixels" for digits and "laplacian" for tissue.
        rule : str, default="e"
            How the scales combine.
        learner : str, default="svm"
            The paper takes "lda" for digits.
        **others : dict
            Any other parameters of the classifier.

        Returns
        -------
        DissimilarityClassifier
            An unfitted classifier.
        """
        published: dict[str, Any] = {"shift": 0, "class_weight": None, "orientation": "upright"}
        return cls(descriptors, rule, learner, **published | others)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn from labelled images.

        Parameters
        ----------
        X : list of arrays or Pictures
            Images of any sizes, each (rows, columns) or (rows, columns, channels).
        y : array-like
            Each image's class, as text or a whole number.
        groups : array-like, optional
            What ties images together, such as a patient. Images of one group are only held out together.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        InputError
            If a parameter, an image or a label is wrong.
        """
        with showing_progress("Fitting"):
            train(self, labelled_images(X, y, groups, self.tile, self.n_jobs), Runner(self.n_jobs))
        return self

    def with_miss_rate(self, miss_rate: float, positive: Any = None) -> Self:
        """Move the threshold for a class that must rarely be missed, without fitting again.

        Parameters
        ----------
        miss_rate : float
            The share of that class that may be missed.
        positive : str or int, optional
            The class. By default, the one that the classifier was trained with.

        Returns
        -------
        DissimilarityClassifier
            A fitted copy.
        """
        check_is_fitted(self)
        moved, held_out = copy.copy(self), self.decision_.held_out
        if held_out is None:
            raise InputError(
                "This model is from an earlier release, and lacks the held-out probabilities that set a miss "
                "rate. Train it again."
            )
        moved.set_params(miss_rate=miss_rate, positive=self.positive if positive is None else positive)
        moved.check_settings()
        if (number := moved.positive_number(self.classes_)) is None:
            raise InputError(
                "This model was trained without a positive class. Name the class that must rarely be missed "
                f"with --positive, or positive= in Python: one of {some(list(map(str, self.classes_)), 12)}."
            )
        threshold = held_out.threshold(number, miss_rate)
        moved.decision_ = replace(self.decision_, positive=number, threshold=threshold)
        return moved

    def expected_input(self, shift: Shift | None = None) -> InputSpec:
        """``input_``, for predicting with this shift."""
        return self.input_ if shift is None else widened_for_shift(self.input_, shift)

    def all_descriptors(self) -> tuple[Descriptor, ...]:
        """Those that training tries. A backbone's weights are downloaded here, if need be."""
        named = [*chosen_descriptors(self.descriptors), *embeddings(self.backbone)]
        return chosen_descriptors(list(map(undirected, named)) if self.orientation == "any" else named)

    def check_settings(self) -> None:
        """Raise an `InputError` for a parameter that no images could make right."""
        if problems := list(parameter_problems(ClassifierParameters, vars(self))):
            raise InputError(*problems)
        chosen_descriptors(self.descriptors)
        chosen_learner(self.learner)
        chosen_shifts(self.shift)

    def positive_number(self, classes: np.ndarray) -> int | None:
        """The position of the positive class, if there is one."""
        names = classes.tolist()
        if self.positive is not None and self.positive not in names:
            raise InputError(f"The positive class is {self.positive!r}, but the classes are {names}.")
        return None if self.positive is None else names.index(self.positive)

    def predict(self, X: Any, shift: Shift | None = None) -> np.ndarray:
        """Label images.

        Parameters
        ----------
        X : list of arrays or Pictures
            The images.
        shift : int, list of int or "auto", optional
            Used in place of the estimator's own.

        Returns
        -------
        array of shape (images,)
            Each image's class.
        """
        return self.assess(X, shift).labels

    def predict_proba(self, X: Any, shift: Shift | None = None) -> np.ndarray:
        """Give calibrated probabilities.

        Parameters
        ----------
        X : list of arrays or Pictures
            The images.
        shift : int, list of int or "auto", optional
            Used in place of the estimator's own.

        Returns
        -------
        array of shape (images, classes)
            Its columns are in the order of ``classes_``.
        """
        return self.assess(X, shift).probabilities

    def assess(self, X: Any, shift: Shift | None = None) -> Assessment:
        """Find labels, probabilities, novelty and shifts in one pass over the images.

        Parameters
        ----------
        X : list of arrays or Pictures
            The images.
        shift : int, list of int or "auto", optional
            Used in place of the estimator's own.

        Returns
        -------
        Assessment
            Arrays with a row for each image.
        """
        check_is_fitted(self)
        pictures = _each(self.expected_input(shift).conform, X)
        return self.assess_conformed((picture.pixels for picture in pictures), shift)

    def assess_conformed(self, images: Iterable[np.ndarray], shift: Shift | None = None) -> Assessment:
        """`assess` for pixels that `expected_input` has already conformed."""
        features, counts = self._describe(images)
        return self.assess_features(features, shift, counts)

    def map(
        self,
        image: Any,
        *,
        tile: int | None = None,
        overlap: float = 0.5,
        context: bool = False,
        shift: Shift | None = None,
        region: Any = None,
    ) -> TileMap:
        """Classify each tile of one large image.

        Parameters
        ----------
        image : array, Picture or path
            A file may have any size.
        tile : int, optional
            A tile's side in the training images' pixels. By default, the size of those images.
        overlap : float, default=0.5
            The share of a tile's side that the next covers too.
        context : bool, default=False
            Whether neighbouring tiles correct each other in the mask.
        shift : int, list of int or "auto", optional
            Used in place of the estimator's own.
        region : array or path, optional
            A mask or a file of outlines. Outside it there is no data.

        Returns
        -------
        TileMap
            Each tile's result, a mask, and the area of each class.
        """
        check_is_fitted(self)
        try:
            tiling = Tiling(tile=tile, overlap=overlap, context=context)
        except ValidationError as error:
            problems = (f"The {one['loc'][0]} is {one['input']!r}. {one['msg']}." for one in error.errors())
            raise InputError(*problems) from None
        with showing_progress("Mapping"):
            if isinstance(image, str | os.PathLike):
                from msmodels.reading.images import open_for

                image = open_for(os.fspath(image), self.input_)
            if region is not None:
                from msmodels.reading.region import within

                image = within(as_picture(image, channels=len(self.input_.channels.names)), region)
            return map_tiles(self, conformed(image, self.input_), tiling, shift)

    def evidence(self, image: Any, shift: Shift | None = None) -> np.ndarray:
        """Find how much each pixel of one image speaks for the image's label.

        Parameters
        ----------
        image : array or Picture
            An image such as `predict` takes.
        shift : int, list of int or "auto", optional
            Used in place of the estimator's own.

        Returns
        -------
        array of shape (rows, columns)
            Values from 0 to 1.
        """
        check_is_fitted(self)
        found = evidence_for(self, self.expected_input(shift).conform(image).pixels, shift)
        return cv2.resize(found, as_picture(image).pixels.shape[1::-1])

    def transform(self, X: Any) -> np.ndarray:
        """Give the dissimilarity representation, for other estimators to learn from.

        No shift is searched. An image that is cut into tiles gets the mean of theirs.

        Parameters
        ----------
        X : list of arrays or Pictures
            The images.

        Returns
        -------
        array of shape (images, prototypes)
            Each image's dissimilarity to each prototype.
        """
        check_is_fitted(self)
        features, counts = self._describe(picture.pixels for picture in _each(self.input_.conform, X))
        matrix = self.prototypes_.dissimilarities(features, n_jobs=self.n_jobs)
        return _means(matrix[:, : self.prototypes_.n_originals], counts)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features : None
            Not used.

        Returns
        -------
        array of str
            A name for each prototype.
        """
        check_is_fitted(self)
        return np.array([f"prototype{number}" for number in range(self.prototypes_.n_originals)], object)

    def _describe(self, images: Iterable[np.ndarray]) -> tuple[Features, np.ndarray]:
        """The features of all the images' tiles, and how many tiles each image has."""
        counts: list[int] = []

        def tiles() -> Iterator[np.ndarray]:
            for pixels in images:
                cut = covering_tiles(pixels, self.tile_shape_)
                counts.append(len(cut))
                yield from cut

        features = describe(tiles(), self.prototypes_.features.descriptors, self.normalization_, self.n_jobs)
        return features, np.array(counts)

    def assess_features(
        self, features: Features, shift: Shift | None = None, tile_counts: np.ndarray | None = None
    ) -> Assessment:
        """`assess` for images that are already described, each by so many consecutive tiles."""
        shifts = chosen_shifts(self.shift if shift is None else shift)
        if not any(descriptor.shiftable for descriptor in self.prototypes_.features.descriptors):
            shifts = (0,)
        counts = np.ones(len(features), int) if tile_counts is None else tile_counts
        found = np.column_stack(self.decision_.judge(features, self.prototypes_, shifts, self.n_jobs))
        means = _means(found, counts)
        probabilities, novelty, taken = means[:, :-2], means[:, -2], means[:, -1].round().astype(int)
        labels = self.classes_[self.decision_.choose(probabilities)]
        return Assessment(
            labels, probabilities, novelty, taken, self.classes_, self.decision_.conclusive(novelty)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.transformer_tags.preserves_dtype = []
        return tags


def labelled_images(
    X: Any, y: Any, groups: Any, tile: int | str | None, n_jobs: int | None
) -> InMemoryImages:
    """The arguments of a classifier's ``fit`` as a set of images."""
    pictures, grid = list(_each(as_picture, X)), _tile_text(tile)
    classes, labels = class_numbers(y, len(pictures))
    samples = samples_of(pictures, groups, lambda one, at: replace(one, label=labels[at]).tiles(grid), n_jobs)
    return InMemoryImages.of(samples, classes)


def _means(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mean of each run of so many consecutive rows."""
    return np.add.reduceat(rows, np.cumsum(counts) - counts) / counts[:, None].astype(rows.dtype)


def _each(convert: Callable[[Any], Picture], images: Any) -> Iterator[Picture]:
    shape: tuple[int, ...] = getattr(images, "shape", ())
    one_image = len(shape) == 2 or (len(shape) == 3 and shape[-1] <= 4)
    if not isinstance(images, Iterable) or isinstance(images, str) or one_image:
        given = f"one array of shape {shape}" if shape else repr(images)[:80]
        raise InputError(f"The images are {given}. Expected a list of arrays, each an image.")
    for position, image in enumerate(images):
        with naming(f"Image {position}"):
            picture = convert(image)
        yield picture


def _tile_text(tile: int | str | None) -> str | None:
    from msmodels.reading.settings import LabelReading

    try:
        return LabelReading.model_validate({"tile": tile}).tile
    except ValueError:
        raise InputError(
            f"The tile is {tile!r}. Expected a side of 8 pixels or more, or a grid such as '3x3'."
        ) from None
