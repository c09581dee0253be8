"""Painting: how soon a stroke is answered, and what "where next" saves. The user is simulated."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median

import cv2
import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.harness import Rows, duration, ratio, table, timed
from benchmarks.segmentation_data import Part, load, pooled_overlap, stroke
from benchmarks.segmenter_peers import basic_features
from msmodels import LiveSegmenter, MSSLSegmenter

_SETS = ("dsb", "membranes", "superalloy", "blood", "monuseg", "flowers")
_SIDE = 1024
_RUNS = 5
_SCORED_PIXELS = 2**15
_PAINTED_PIXELS, _TEST_PIXELS = 2**20, 2**20


class User:
    """Paints a line 3 pixels wide and up to 60 long, which stays within the class at its start."""

    def __init__(self, truth: Sequence[np.ndarray], seed: int) -> None:
        self.truth, self.random = truth, np.random.default_rng(seed)
        self.strokes = [np.full_like(mask, -1) for mask in truth]
        self.n_classes, self.count = 1 + max(int(mask.max()) for mask in truth), 0
        for _ in range(self.n_classes):
            self.paint_next_class()

    def paint(self, image: int, point: Sequence[int]) -> None:
        """Where the true mask has no label, the user paints nothing, and it counts as no stroke."""
        mask = self.truth[image]
        if (label := mask[*point]) >= 0:
            line = stroke(mask, point, self.random)
            line[*point] = True
            wide = cv2.dilate(line.view(np.uint8), np.ones((3, 3))).view(bool)
            self.strokes[image][wide & (mask == label)] = label
            self.count += 1

    def paint_anywhere(self) -> None:
        self._paint_within([mask >= 0 for mask in self.truth])

    def paint_next_class(self) -> None:
        self._paint_within([mask == self.count % self.n_classes for mask in self.truth])

    def paint_where_next(self, live: LiveSegmenter) -> None:
        place = live.fit(self.strokes).where_next()
        assert place is not None
        self.paint(*place)

    def until(self, count: int, paint: Callable[["User"], None]) -> list[np.ndarray]:
        while self.count < count:
            paint(self)
        return self.strokes

    def _paint_within(self, allowed: Sequence[np.ndarray]) -> None:
        sizes = np.array([np.count_nonzero(own) for own in allowed])
        image = self.random.choice(len(sizes), p=sizes / sizes.sum())
        position = self.random.choice(np.flatnonzero(allowed[image]))
        self.paint(image, np.unravel_index(position, allowed[image].shape))


def _mosaic(part: Part) -> tuple[np.ndarray, np.ndarray]:
    """One image of 1 Mpx with its mask, from squares of a set's images."""
    side = 512 if min(min(mask.shape) for mask in part.masks) >= 512 else 256

    def joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
        squares, across = (own[:side, :side] for own in arrays * 2), _SIDE // side
        return np.vstack([np.hstack(list(islice(squares, across))) for _ in range(across)])

    return joined(part.images), joined(part.masks)


def _forest(features: np.ndarray, strokes: np.ndarray, wanted: np.ndarray | slice) -> np.ndarray:
    painted = np.flatnonzero(strokes >= 0)
    forest = RandomForestClassifier(100, n_jobs=-1, random_state=0)
    return forest.fit(features[painted], strokes.flat[painted]).predict(features[wanted])


def _answers(live: LiveSegmenter, user: User) -> Iterator[float]:
    """The seconds from each further stroke to the labels of the whole image."""
    while True:
        user.paint_next_class()
        yield timed(lambda: live.fit(user.strokes).predict(0)).seconds


@table("painting-speed")
def speed(data: Path) -> Rows:
    """The answer to a stroke, beside a forest.

    Each image is a mosaic of 1,024 × 1,024 pixels with 20 strokes, which take the classes in turn. The time
    covers fitting again and labelling every pixel, on two cores; ours is the median of five strokes. The
    forest has 100 trees, and has kept scikit-image's `multiscale_basic_features` (σ 0.5 to 16). IoU is the
    mean of five sets of strokes, on the same 32,768 random pixels for both.
    """
    for name in _SETS:
        image, mask = _mosaic(load(data, name, "train"))
        live, features = LiveSegmenter([image]), basic_features(image).reshape(mask.size, -1)
        scored = np.random.default_rng(0).choice(mask.size, _SCORED_PIXELS, replace=False)
        truth, overlaps = Part([], [mask.flat[scored]]), []
        for seed in range(_RUNS):
            (strokes,) = (user := User([mask], seed)).until(20, User.paint_next_class)
            found = _forest(features, strokes, scored), live.fit([strokes]).predict(0).flat[scored]
            overlaps.append([pooled_overlap(name, truth, [own]) for own in found])
        theirs = timed(partial(_forest, features, strokes, slice(None))).seconds
        ours = median(islice(_answers(live, user), _RUNS))
        row = {"Data": name, "Forest": duration(theirs), "Ours": duration(ours), "Ratio": ratio(theirs, ours)}
        yield row | dict(zip(("Forest's IoU", "Our IoU"), np.mean(overlaps, axis=0).tolist(), strict=True))


@table("painting-sizes")
def sizes(data: Path) -> Rows:
    """The answer to a stroke in larger images.

    The view is 1,024 × 1,024 pixels of the membranes' mosaic, repeated, or one plane of vnc-3d, repeated in
    depth. The first answer includes opening the image and describing the tiles in view.
    """
    (flat, mask), volume = _mosaic(load(data, "membranes", "train")), load(data, "vnc-3d", "train")
    cases = [(flat, mask, (), None), (np.tile(flat, (10, 10, 1))[:10_000, :10_000], mask, (), None)]
    for repeats in (1, 20):
        stack = np.tile(volume.images[0], (repeats, 1, 1, 1))
        cases.append((stack, volume.masks[0][10], (slice(10, 11),), volume.spacing))
    for image, truth, plane, spacing in cases:
        live, user = LiveSegmenter([image], MSSLSegmenter(), spacing), User([truth], 0)
        view, seconds = (*plane, *(slice(0, side) for side in truth.shape)), []
        for count in range(20, 21 + _RUNS):
            strokes = user.until(count, User.paint_next_class)[0][(None,) * len(plane)]
            seconds.append(timed(partial(_answer, live, strokes, view)).seconds)
        size = " × ".join(f"{side:,}" for side in image.shape[:-1])
        yield {"Image": size, "First answer": duration(seconds[0]), "Later": duration(median(seconds[1:]))}


def _answer(live: LiveSegmenter, strokes: np.ndarray, view: tuple[slice, ...]) -> np.ndarray:
    return live.paint(0, strokes, view).predict(0, view)


def _first(part: Part, pixels: int) -> Part:
    count = math.ceil(pixels / np.mean([mask.size for mask in part.masks]))
    return Part(part.images[:count], part.masks[:count])


@table("painting-where-next")
def where_next(data: Path) -> Rows:
    """What "where next" saves.

    The quick model's IoU on about 1 Mpx of test images, after painting on as much of the training images, as
    the mean of five runs. Each starts with a stroke of each class, which counts. Random strokes start at any
    pixel, or take the classes in turn, for which the user must find them.
    """
    for name in _SETS:
        train, test = _first(load(data, name, "train"), _PAINTED_PIXELS), load(data, name, "test")
        test, count = _first(test, _TEST_PIXELS), len(train.images)
        scoring, overlaps = LiveSegmenter([*train.images, *test.images]), {}
        for seed in range(_RUNS):
            live = LiveSegmenter(train.images, MSSLSegmenter(random_state=seed))
            ways = {
                "20 at random": (20, User.paint_anywhere),
                "40 at random": (40, User.paint_anywhere),
                "40, classes in turn": (40, User.paint_next_class),
                "20 where next": (20, partial(User.paint_where_next, live=live)),
            }
            for title, way in ways.items():
                scoring.fit([*User(train.masks, seed).until(*way), *[None] * len(test.images)])
                found = [scoring.predict(count + number) for number in range(len(test.images))]
                overlaps.setdefault(title, []).append(pooled_overlap(name, test, found))
        yield {"Data": name} | {title: float(np.mean(own)) for title, own in overlaps.items()}
