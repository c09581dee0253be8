"""All the work behind the window. Every call returns at once, and results come back as events."""

import logging
import math
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from msmodels.errors import InputError
from msmodels.painting.events import (
    Event,
    Failed,
    Fitting,
    NoPrediction,
    Opened,
    OpenImage,
    Prediction,
    Trained,
)
from msmodels.painting.folder import PaintFolder, as_labels
from msmodels.painting.importing import class_names
from msmodels.painting.training import run_training
from msmodels.reading.masks.label_names import BACKGROUND
from msmodels.scale_space.boxes import extent, intersection, whole
from msmodels.stacking.geometry import Geometry
from msmodels.stacking.live.segmenter import LiveSegmenter
from msmodels.stacking.live.views import MOST_PIXELS_WHOLE, View, middle_of, segment_view
from msmodels.stacking.objects.splitting import objects_of
from msmodels.stacking.segmentation import Segmentation
from msmodels.stacking.segmenter import MSSLSegmenter

PAUSE_SECONDS = 1.5
"""How long the user must rest before the full model is fitted."""

_MOST_PIXELS_SHOWN = 2**22
_FIRST_CLASSES = (BACKGROUND, "object")


@dataclass(frozen=True)
class Display:
    """What the user has asked to see."""

    starting_model: bool = False
    objects: bool = False
    split: bool = False


@dataclass(frozen=True)
class _Request:
    image: OpenImage
    view: View
    display: Display
    stale: threading.Event = field(default_factory=threading.Event)

    @property
    def covered(self) -> View:
        """What is predicted in the end: all of a small image, and the view of a large one."""
        return whole(self.image.strokes.shape) if self.image.is_small else self.view


class Session:
    """Call it from one thread. It calls ``notify`` from its own.

    Saving, quick answers, full answers and training each have a thread, so that none waits for a slower one.
    """

    def __init__(
        self, folder: PaintFolder, model: MSSLSegmenter | None = None, network_steps: int | None = None
    ) -> None:
        self.folder, self.model, self.network_steps = folder, model, network_steps
        self.notify: Callable[[Event], None] = _ignore
        self.is_training = False
        self._model_numbers = folder.numbers_for(class_names(model)) if model else np.zeros(0, np.uint8)
        if not folder.classes:
            folder.name_classes(_FIRST_CLASSES)
        names = [entry.name for entry in folder.entries]
        self.live = LiveSegmenter(folder, MSSLSegmenter(network_steps=network_steps), names=names)
        self._saving, self._quick, self._full, self._training = (ThreadPoolExecutor(1) for _ in range(4))
        self._request: _Request | None = None
        self._image: OpenImage | None = None
        self._unsaved: dict[int, OpenImage] = {}
        self._saving_lock = threading.Lock()

    def start(self, notify: Callable[[Event], None]) -> None:
        """Open the first image, and learn from the strokes of earlier sessions."""
        self.notify = notify
        self.open(0)
        for index in range(len(self.folder)):
            self._submit(self._quick, self._recall, index)

    def open(self, index: int) -> None:
        self._submit(self._quick, self._open, index, None)

    def where_next(self) -> None:
        """Open the image in which a stroke should help most, with that point."""
        self._submit(self._quick, self._suggest)

    def look(self, image: OpenImage, view: View, display: Display) -> None:
        """Predict a view of an image, unless that has been asked for already."""
        last, request = self._request, _Request(image, middle_of(view, _MOST_PIXELS_SHOWN), display)
        is_same = last and last.image is image and last.display == display
        if last and is_same and intersection(request.view, last.covered) == request.view:
            self._request = replace(last, view=request.view) if image.is_small else last
        else:
            self._ask(request)

    def painted(self, image: OpenImage, changed: View) -> None:
        """Save an image's strokes, which have ``changed`` within a box, and predict again."""
        with self._saving_lock:
            self._unsaved[image.index] = image
        self._submit(self._saving, self._save)
        self._submit(self._quick, self.live.paint, image.index, as_labels(image.strokes[changed]), changed)
        self.refresh()

    def refresh(self) -> None:
        """Predict the last view again."""
        if self._request:
            self._ask(replace(self._request, stale=threading.Event()))

    def train(self) -> None:
        """Run the flow on the strokes."""
        self.is_training = True
        self._submit(self._training, self._train)

    def close(self) -> None:
        """Drop the predictions that are under way, and wait for the strokes to be saved."""
        self.notify = _ignore
        if self._request:
            self._request.stale.set()
        self._quick.shutdown(cancel_futures=True)
        self._full.shutdown(wait=False, cancel_futures=True)
        self.live.cancel()
        try:
            self._saved()
        finally:
            self.folder.close()

    def _ask(self, request: _Request) -> None:
        last, self._request = self._request, request
        if last:
            last.stale.set()
        self._submit(self._quick, self._answer_quickly, request)

    def _submit(self, thread: ThreadPoolExecutor, work: Callable[..., object], *arguments: Any) -> None:
        thread.submit(work, *arguments).add_done_callback(self._report_failure)

    def _report_failure(self, done: Future[Any]) -> None:
        if not done.cancelled() and (error := done.exception()) and not isinstance(error, CancelledError):
            self.notify(Failed(_message(error)))

    def _save(self) -> None:
        """An image whose file cannot be written is tried again with the next stroke."""
        with self._saving_lock:
            waiting, self._unsaved = self._unsaved, {}
        try:
            for image in waiting.values():
                self.folder.write_strokes(image.index, image.strokes, image.picture)
        except OSError:
            with self._saving_lock:
                self._unsaved = waiting | self._unsaved
            raise

    def _saved(self) -> None:
        self._saving.submit(self._save).result()

    def _open(self, index: int, point: tuple[int, ...] | None) -> None:
        if not self._image or self._image.index != index:
            self._saved()
            self.live.check(index)
            self._image = OpenImage.of(index, self.folder[index], self.folder.read_strokes(index))
        self.notify(Opened(self._image, point))

    def _recall(self, index: int) -> None:
        if self.folder.mask_file(index):
            self.notify(NoPrediction(f"Reading the strokes of {self.folder.entries[index].name}…"))
            self.live.paint(index, as_labels(self.folder.read_strokes(index)))

    def _suggest(self) -> None:
        if len(self.live.classes_) < 2:
            raise InputError("Paint a stroke of each class first.")
        if (place := self.live.where_next()) is None:
            raise InputError("Everything is painted.")
        self._open(*place)

    def _answer_quickly(self, request: _Request) -> None:
        index = request.image.index
        if request.stale.is_set():
            return
        if not request.display.starting_model:
            if len(self.live.classes_) < 2:
                self.notify(NoPrediction("Paint a stroke of each class to see a prediction."))
                if math.prod(extent(request.view)) <= MOST_PIXELS_WHOLE:  # Or the user has yet to zoom in.
                    self.live.prepare(index, request.view)
                return
            for view in [request.view, request.covered][: 1 + (request.view != request.covered)]:
                if not request.stale.is_set():
                    self._show(request, view, self.live.segment(index, view, quick=True), "quick")
        self._submit(self._full, self._answer_fully, request)

    def _answer_fully(self, request: _Request) -> None:
        needs_fit = not request.display.starting_model and self.live.segmenter_ is None
        if request.stale.wait(PAUSE_SECONDS if needs_fit else 0):
            return
        if needs_fit:
            self.notify(Fitting())
        model = self.model if self.model and request.display.starting_model else self.live.refine()
        if not request.stale.is_set():
            found = segment_view(model, request.image.picture, request.covered)
            if not request.stale.is_set():
                self._show(request, request.covered, found, "starting" if model is self.model else "full")

    def _show(self, request: _Request, view: View, found: Segmentation, source: Any) -> None:
        numbers = self._model_numbers if source == "starting" else found.classes.astype(np.uint8) + 1
        objects, picture = None, request.image.picture
        if request.display.objects:
            names = [self.folder.classes[number - 1].lower() for number in numbers]
            wanted = [position for position, name in enumerate(names) if name != BACKGROUND]
            depth = Geometry.of([found.shape], [picture.spacing]).depth_spacing
            objects = objects_of(found, wanted, split=request.display.split, depth_spacing=depth)
        index, strokes = request.image.index, numbers.take(found.numbers)
        self.notify(Prediction(index, view, source, strokes, found.uncertainty, objects))

    def _train(self) -> None:
        try:
            self._saved()
            self.notify(Trained(run_training(self.folder, self.network_steps)))
        except Exception as error:
            self.notify(Trained(None, _message(error)))
        finally:
            self.is_training = False


def _ignore(event: Event) -> None:
    """Before the window opens and after it closes, nobody listens."""


def _message(error: BaseException) -> str:
    if isinstance(error, InputError | OSError):
        return str(error)
    logging.getLogger(__name__).error("Painting met an error.", exc_info=error)
    return f"{type(error).__name__}: {error}"
