"""A silhouette's outline as a string of turning angles: the paper's descriptor for shapes."""

from dataclasses import dataclass

import cv2
import numpy as np

from msmodels.descriptors.descriptor import Descriptor, grey
from msmodels.descriptors.filter_histograms import geometric_scales
from msmodels.distances.cyclic_edit import cyclic_edit_distances
from msmodels.model_file.records import record

PERIMETER = 512


@record("contour-strings")
@dataclass(frozen=True)
class ContourStrings(Descriptor):
    """The outline is walked in segments of one length, and strings are compared by cyclic edit distance.

    A scale is a segment's length on an outline brought to `PERIMETER` pixels, so neither size nor rotation
    matters. A vector holds the string's length and then its angles in degrees.
    """

    scales: tuple[float, ...] = geometric_scales(8, 64, 11)
    mirror: bool = True
    """Whether a shape also matches its mirror image."""

    def __post_init__(self) -> None:
        self.check_range("scales", 1, 512)

    def describe(self, image: np.ndarray) -> np.ndarray:
        lengths = np.array([max(3, round(PERIMETER / scale)) for scale in self.scales])
        vectors = np.column_stack([lengths, turning_angles(outline(grey(image)), lengths)])
        return vectors.astype(np.float32)

    def distance(self, queries: np.ndarray, references: np.ndarray) -> np.ndarray:
        string = slice(1, 1 + int(queries[0, 0]))
        queries, references = queries[:, string], references[:, string]
        distances = cyclic_edit_distances(queries, references)
        # A mirror image, walked the same way round, has the same turns in reverse order.
        return (
            np.minimum(distances, cyclic_edit_distances(queries[:, ::-1], references))
            if self.mirror
            else distances
        )


def outline(brightness: np.ndarray) -> np.ndarray:
    """The closed outer contour of the largest object, light or dark, as complex numbers."""
    light = brightness > (brightness.min() + brightness.max()) / 2
    frame = np.concatenate([light[0], light[-1], light[:, 0], light[:, -1]])
    silhouette = (light != (frame.mean() > 0.5)).astype(np.uint8)
    contours, _ = cv2.findContours(silhouette, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    points = (
        max(contours, key=cv2.contourArea)[:, 0] @ np.array([1, 1j]) if contours else np.zeros(1, complex)
    )
    # A start farthest from the middle puts the segments in the same places however the shape is turned.
    points = np.roll(points, -np.abs(points - _middle(points)).argmax())
    return np.append(points, points[0])


def turning_angles(points: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each count, the turn in whole degrees after so many equal parts of a closed contour, then zeros."""
    walked, steps = np.append(0, np.abs(np.diff(points)).cumsum()), np.arange(counts.max() + 2)
    places = steps % counts[:, None] * (walked[-1] / counts[:, None])
    segments = np.diff(np.interp(places, walked, points))
    turns = np.rint(np.angle(segments[:, 1:] * segments[:, :-1].conj(), deg=True))
    return np.where(steps[:-2] < counts[:, None], turns, 0)


def _middle(points: np.ndarray) -> complex:
    following = np.roll(points, -1)
    return np.average((points + following) / 2, weights=np.abs(following - points) + 1e-9)
