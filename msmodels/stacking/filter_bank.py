"""The default pixel features: colour, edges, ridges and texture at five scales.

With few images, trees learn to recognise each by its colours and its coarse look, and a later stage would
then correct the earlier one's mistakes image by image. So only the first stage reads those.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

import numpy as np

from msmodels.model_file.records import record
from msmodels.scale_space.derivatives import (
    GAIN,
    coherence,
    depth_derivatives,
    derivatives,
    oriented_edges,
    steered,
    structure,
)
from msmodels.scale_space.gaussian import Level, smooth
from msmodels.stacking.features import PixelFeatures, PlaneSelection, as_bytes, compand

_SCALES = (1, 2, 4, 8, 16)
_WIDEST_IN_PLANES = 3  # Smoothing further through a volume would make its tiles overlap too much.

_Groups = Iterator[tuple[np.ndarray, PlaneSelection]]


@record("features.filter_bank")
@dataclass(frozen=True)
class FilterBank(PixelFeatures):
    """Gaussian derivatives of brightness, opponent colours, texture energies, and edges by direction."""

    reach: ClassVar[int] = 80
    reach_in_planes: ClassVar[int | None] = 7 * _WIDEST_IN_PLANES

    def __call__(self, image: np.ndarray, depth_spacing: float | None) -> np.ndarray:
        selections = self.selections(len(image), depth_spacing is not None)
        result = np.empty((selections[-1].planes.stop, *image.shape[1:]), np.uint8)
        for selection, (planes, _) in zip(selections, _groups(image, depth_spacing), strict=True):
            result[selection.planes] = planes
        return result

    def selections(self, channels: int, volume: bool) -> tuple[PlaneSelection, ...]:
        return _readings(channels, volume)


def opponent_colours(image: np.ndarray) -> np.ndarray:
    """Brightness first, then for RGB two hues that shading leaves alone, or else the channels themselves."""
    if len(image) == 1:
        return image
    if len(image) != 3:
        return np.concatenate([image.mean(axis=0, keepdims=True), image])
    red, green, blue = image
    scale = np.float32(0.4) / (np.maximum(np.maximum(red, green), blue.clip(min=0)) + np.float32(0.15))
    warmth = red + green
    return np.stack([(warmth + blue) / 3, 0.5 + scale * (red - green), 0.5 + scale * (warmth / 2 - blue)])


@cache
def _readings(channels: int, volume: bool) -> tuple[PlaneSelection, ...]:
    """Where each group lies among the planes, found by describing one pixel."""
    selections, first = [], 0
    for planes, selection in _groups(np.zeros((channels, 1, 1, 1), np.float32), 1.0 if volume else None):
        selections.append(replace(selection, planes=slice(first, first + len(planes))))
        first += len(planes)
    return tuple(selections)


def _groups(image: np.ndarray, depth_spacing: float | None) -> _Groups:
    def smoothed(maps: np.ndarray, sigma: float) -> Level:
        return smooth(maps, sigma, None, max(depth_spacing or 1, sigma / _WIDEST_IN_PLANES))

    colours = opponent_colours(image)
    yield as_bytes(colours), PlaneSelection(stages=1)
    for sigma in _SCALES:
        level = smoothed(colours, sigma)
        responses, stages = derivatives(level, sigma), 2 if sigma <= 4 else 1
        planes = level.refine(compand(responses))
        yield (
            level.refine(as_bytes(level.values)),
            PlaneSelection(stages=1, upright=None if sigma <= 2 else False),
        )
        yield planes[:3], PlaneSelection(stages=None if sigma == 1 else stages)
        yield planes[3:6], PlaneSelection(stages=stages, upright=True)
        yield planes[6:], PlaneSelection(stages=stages)
        if depth_spacing is not None:
            yield (
                level.refine(compand(depth_derivatives(level, sigma / depth_spacing))),
                PlaneSelection(stages=2),
            )
        if sigma == 1:
            fine, edges = level.refine(level.values), level.refine(oriented_edges(level))
            detail = GAIN * (colours[:1] - fine[:1])
            energies = np.concatenate([level.refine(structure(responses)), np.abs(detail)])
            yield compand(detail), PlaneSelection(stages=2)
        elif sigma >= 8:
            contrast = compand(GAIN / 2 * (fine - level.refine(level.values)))
            yield contrast, PlaneSelection(stages=2)

    for sigma, stages in ((12, 1), (4, 2)):
        level = smoothed(energies, sigma)
        planes = level.refine(compand(np.concatenate([level.values, coherence(level.values)])))
        yield planes[1:3], PlaneSelection(stages=stages, upright=True)
        yield planes[[0, 3, 4, 5, 6]], PlaneSelection(stages=stages)
    yield steered(contrast[0], *level.refine(level.values[1:3])), PlaneSelection(upright=False)

    # Edges count for what they are against the others nearby, as in histograms of oriented gradients.
    level = smoothed(edges[:1] + edges[2:3], 8)
    edges = edges * level.refine(1 / (level.values + np.float32(0.01)))
    for width, distance in ((1.5, 4), (4, 12)):
        level = smoothed(edges, width)
        yield level.refine(compand(level.values)), PlaneSelection(upright=True, distance=distance)
