"""The segmenter that answers each stroke."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from msmodels.errors import InputError, naming
from msmodels.progress import showing_progress
from msmodels.runner import Arguments, Result, Runner
from msmodels.scale_space.boxes import extent
from msmodels.stacking.config import SegmenterConfig
from msmodels.stacking.geometry import Spacing
from msmodels.stacking.live.kept_features import KeptFeatures, Source
from msmodels.stacking.live.quick_model import QuickModel, QuickTraining
from msmodels.stacking.live.strokes import Strokes
from msmodels.stacking.live.suggestions import Place, Suggestions
from msmodels.stacking.live.views import View, box_of, segment_view
from msmodels.stacking.objects.segmenter import InstanceSegmenter
from msmodels.stacking.segmentation import Segmentation
from msmodels.stacking.segmenter import MSSLSegmenter
from msmodels.stacking.training.masks import check_whole_numbers
from msmodels.stacking.training.pipeline import check_two_classes, train

_STEPS_BETWEEN_CHECKS = 8


@dataclass
class _Models:
    """What has been learned from one state of the ``strokes``."""

    strokes: Strokes
    quick: QuickModel | None = None
    full: MSSLSegmenter | None = None


class LiveSegmenter:
    """A segmenter that keeps its images' features, and so answers new strokes in a fraction of a second.

    `fit` and `paint` give a quick model, which is the cascade's first stage with fewer trees. `refine` gives
    the full one, which is used until the strokes change. One thread may `refine` and `segment` while another
    paints.

    Parameters
    ----------
    images : list of arrays, Pictures or paths
        They are read when needed, so a sequence may load them on demand.
    segmenter : MSSLSegmenter, optional
        An unfitted one with the settings to use, if not the defaults.
    spacing : tuple or list of tuples, optional
        The size of a pixel along each axis, for all the images or for each.
    names : list of str, optional
        What errors call the images. By default they give an image's position.
    """

    def __init__(
        self,
        images: Sequence[Source],
        segmenter: MSSLSegmenter | None = None,
        spacing: Spacing | Sequence[Spacing] = None,
        names: Sequence[str] | None = None,
    ) -> None:
        if not len(images):
            raise InputError("There are no images.")
        if isinstance(segmenter, InstanceSegmenter):
            raise InputError("Strokes do not number objects, so give an MSSLSegmenter.")
        self.images, self.spacing = images, spacing
        self.segmenter = MSSLSegmenter() if segmenter is None else segmenter
        self._config = SegmenterConfig.of(self.segmenter.get_params(deep=False))
        self.names = [f"Image {index}" for index in range(len(images))] if names is None else names
        self._volumes, self._stale = False, threading.Event()

    @property
    def classes_(self) -> np.ndarray:
        """The labels that the strokes hold."""
        return self._models.strokes.classes

    @property
    def segmenter_(self) -> MSSLSegmenter | None:
        """What `refine` returned, unless the strokes have changed since."""
        return self._models.full

    def fit(self, strokes: Sequence[ArrayLike | None]) -> Self:
        """Learn from the strokes on all the images.

        Only the tiles whose labels have changed since the last call are read again.

        Parameters
        ----------
        strokes : list of integer arrays
            A mask for each image, in which −1 is unlabelled. None stands for an unpainted image.

        Returns
        -------
        self
            With a quick model of these strokes.
        """
        if len(strokes) != len(self.images):
            raise InputError(f"There are {len(self.images)} images and {len(strokes)} masks.")
        for index, mask in enumerate(strokes):
            if mask is not None:
                self.paint(index, mask)
        for index in {index for index, _ in self._models.strokes.tiles if strokes[index] is None}:
            self.paint(index, np.broadcast_to(np.int8(-1), self._kept.grid(index)))
        self._quick(self._models)
        return self

    def paint(self, index: int, labels: ArrayLike, view: View | None = None) -> Self:
        """Replace the strokes in a part of one image, at a cost that does not grow with the image.

        Parameters
        ----------
        index : int
            The image's position in ``images``.
        labels : integer array
            The view's labels, with −1 where there is no stroke.
        view : tuple of slices, optional
            A part of the image, with a slice for each axis. By default, all of it.

        Returns
        -------
        self
            With the new strokes.
        """
        labels = np.asarray(labels)
        labels = labels[..., 0] if view is None and labels.shape[2:] == (1,) else labels
        self._volumes = labels.ndim == 3
        check_whole_numbers(labels, index)
        index, models = self._position(index), self._models
        grid = self._kept.grid(index)
        with naming(self.names[index]):
            box = box_of(view, grid)
            if labels.shape != (shape := extent(box)[-len(grid) :]):
                raise InputError(f"Its labels have the shape {labels.shape}, not {shape}.")
            strokes = models.strokes.with_labels(index, box, labels.reshape(extent(box)))
        if strokes is not models.strokes:
            self._models = _Models(strokes)
            self.cancel()
        return self

    def check(self, index: int) -> None:
        """Raise an `InputError` if an image cannot be read, or no one model can take it with the others.

        Parameters
        ----------
        index : int
            The image's position in ``images``.
        """
        self._kept.grid(self._position(index))

    def prepare(self, index: int, view: View | None = None) -> None:
        """Compute the features of a view now, so that the first stroke need not wait for them.

        Parameters
        ----------
        index : int
            The image's position in ``images``.
        view : tuple of slices, optional
            A part of the image, with a slice for each axis. By default, all of it.
        """
        index = self._position(index)
        box = box_of(view, self._kept.grid(index))
        for _ in self._kept.each_described(index, box, self.segmenter.n_jobs):
            pass

    def segment(self, index: int, view: View | None = None, *, quick: bool = False) -> Segmentation:
        """Segment one image, or a part of it.

        Parameters
        ----------
        index : int
            The image's position in ``images``.
        view : tuple of slices, optional
            A part of the image, with a slice for each axis. By default, all of it.
        quick : bool, default=False
            Whether to use the quick model even if there is a full one for these strokes.

        Returns
        -------
        Segmentation
            Labels, probabilities and uncertainty.
        """
        index, models = self._position(index), self._models
        if models.full is not None and not quick:
            return segment_view(models.full, self._kept.picture(index), view)
        model, grid = self._quick(models), self._kept.grid(index)
        box = box_of(view, grid)
        maps = model.maps(self._kept, index, box, self.segmenter.n_jobs)
        return Segmentation(maps, model.classes, extent(box)[-len(grid) :], (0.0,))

    def predict(self, index: int, view: View | None = None) -> np.ndarray:
        """Label the pixels of one image, or of a part of it.

        Parameters
        ----------
        index : int
            The image's position in ``images``.
        view : tuple of slices, optional
            A part of the image, with a slice for each axis. By default, all of it.

        Returns
        -------
        array
            Each pixel's class.
        """
        return self.segment(index, view).labels

    def refine(self) -> MSSLSegmenter:
        """Fit the full model.

        Returns
        -------
        MSSLSegmenter
            The model that ``train`` gives on the same strokes.

        Raises
        ------
        concurrent.futures.CancelledError
            If another thread paints or calls `cancel` meanwhile.
        """
        stale, models, n_jobs = self._stale, self._models, self.segmenter.n_jobs
        if models.full is None:
            check_two_classes(len(models.strokes.classes))
            runner = _CancellableRunner(n_jobs, stale)
            with showing_progress("Fitting"):
                models.full = train(clone(self.segmenter), models.strokes.image_set(n_jobs), runner).load()
        return models.full

    def cancel(self) -> None:
        """Stop a `refine` that another thread is running."""
        stale, self._stale = self._stale, threading.Event()
        stale.set()

    def where_next(self) -> Place | None:
        """Find where a stroke should help most.

        Returns
        -------
        Place or None
            The image and the point, or None if all is painted.
        """
        models = self._models
        return self._suggestions.next(self._quick(models), models.strokes)

    def _quick(self, models: _Models) -> QuickModel:
        if models.quick is None:
            check_two_classes(len(models.strokes.classes))
            models.quick = self._training.fit(models.strokes, self.segmenter.n_jobs)
        return models.quick

    def _position(self, index: Any) -> int:
        if not isinstance(index, int | np.integer) or not -len(self.images) <= index < len(self.images):
            raise InputError(f"Give the position of one of the {len(self.images)} images, counted from 0.")
        return int(index) % len(self.images)

    @cached_property
    def _kept(self) -> KeptFeatures:
        """It is made late, because only the first labels say whether arrays of three axes are volumes."""
        return KeptFeatures(self.images, self.names, self._config.features, self.spacing, self._volumes)

    @cached_property
    def _models(self) -> _Models:
        return _Models(Strokes(self._kept))

    @cached_property
    def _training(self) -> QuickTraining:
        return QuickTraining(self._kept, self._config)

    @cached_property
    def _suggestions(self) -> Suggestions:
        return Suggestions(self._kept, self._training, self._config.seed)


@dataclass(frozen=True)
class _CancellableRunner(Runner):
    """Runs short steps, and stops before the next once the event is set."""

    stale: threading.Event = field(default_factory=threading.Event)

    def __call__(
        self, step: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        if self.stale.is_set():
            raise CancelledError
        return super().__call__(step, *args, **kwargs)

    def blocks(self, rows: range, size: int) -> list[range]:
        return [rows[at : at + _STEPS_BETWEEN_CHECKS] for at in range(0, len(rows), _STEPS_BETWEEN_CHECKS)]
