"""Pictures of true and predicted objects, for the report of an instance segmenter."""

from dataclasses import dataclass

import numpy as np
from skimage.segmentation import find_boundaries

from msmodels.evaluation.objects import Matching
from msmodels.imaging.normalization import Normalization
from msmodels.model_file.records import record
from msmodels.stacking.objects.measurements import AXES
from msmodels.stacking.overlays import preview_index, visible

LEGEND = "True outlines are blue, predicted ones orange, and shared ones white. Unlabelled parts are dark."

_TRUE, _PREDICTED, _BOTH = (0, 160, 255), (255, 130, 0), (255, 255, 255)
PREVIEW_SIDE = 512
_MISTAKE_SIDE = 160
_LEAST_SIDE = 32
_OF_EACH_KIND = 2

Index = tuple[int | slice, ...]


@record("object-mistake")
@dataclass(frozen=True)
class Mistake:
    """A ``picture`` around an object that is merged, split, missed or false, and where that lies."""

    kind: str
    place: str
    picture: np.ndarray


def compared(
    pixels: np.ndarray,
    normalization: Normalization,
    truth: np.ndarray,
    found: np.ndarray,
    index: Index | None = None,
    zoom: int = 1,
) -> np.ndarray:
    """The outlines of both numbered images over a part of the image, by default a preview of all of it."""
    index = index or preview_index(truth.shape, PREVIEW_SIDE)
    rgb, *sides = (
        own.repeat(zoom, axis=0).repeat(zoom, axis=1)
        for own in (visible(pixels[index], normalization), truth[index], found[index])
    )
    true, predicted = (find_boundaries(own, mode="inner") & (own > 0) for own in sides)
    rgb[true], rgb[predicted], rgb[true & predicted] = _TRUE, _PREDICTED, _BOTH
    rgb[sides[0] < 0] //= 3
    return rgb


def mistakes_in(
    matching: Matching, pixels: np.ndarray, normalization: Normalization, truth: np.ndarray, found: np.ndarray
) -> tuple[Mistake, ...]:
    """A few mistakes of each kind."""
    shown = []
    for kind, numbers in matching.mistakes.items():
        if kind == "merged":  # The predicted object shows all that it merges.
            numbers = np.unique([matching.covering(number) for number in _spread(numbers)])
        for number in _spread(numbers):
            places = np.argwhere((truth if kind in ("split", "missed") else found) == number)
            *plane, row, column = centre = ((places.min(axis=0) + places.max(axis=0)) // 2).tolist()
            side = max(_LEAST_SIDE, 2 * int(np.ptp(places[:, -2:], axis=0).max()))
            step = -(-side // _MISTAKE_SIDE)
            starts = (
                max(0, min(at - side // 2, size - side))
                for at, size in zip((row, column), truth.shape[-2:], strict=True)
            )
            index = (*plane, *(slice(start, start + side, step) for start in starts))
            picture = compared(pixels, normalization, truth, found, index, -(-_MISTAKE_SIDE // side))
            place = ", ".join(f"{axis} {at}" for axis, at in zip(AXES[-len(centre) :], centre, strict=True))
            shown.append(Mistake(kind, place, picture))
    return tuple(shown)


def _spread(numbers: np.ndarray) -> np.ndarray:
    """A few, evenly spread. Objects are numbered from the top, so the first all lie on the border."""
    parts = np.array_split(numbers, _OF_EACH_KIND)
    return np.array([part[len(part) // 2] for part in parts if len(part)], int)
