"""Blank borders and corners, as padding, turning, registering or stitching an image leaves them."""

import math

import cv2
import numpy as np

from msmodels.imaging.large.lazy import OVERVIEW_SIDE
from msmodels.imaging.pixels import mapped

_LEAST_SIDE = 16
_LEAST_LEVELS = 8
_FULL_LINE = 0.75
_LEAST_CORNER = 32
_STRAY = 0.02
_STEP = 3


def blank_pixels(pixels: np.ndarray) -> np.ndarray | None:
    """Which of an image's pixels, with channels last, lie in a blank border or corner; None if none does.

    A border has one colour and straight sides. A corner is black, and ends at a sharp edge that is straight
    or curves around the picture. A flat background around objects is neither.
    """
    planes = [_in_plane(plane) for plane in pixels.reshape(-1, *pixels.shape[-3:])]
    if all(plane is None for plane in planes):
        return None
    nothing = np.zeros(pixels.shape[-3:-1], bool)
    return np.reshape([nothing if plane is None else plane for plane in planes], pixels.shape[:-1])


def _in_plane(pixels: np.ndarray) -> np.ndarray | None:
    if min(pixels.shape[:2]) < _LEAST_SIDE:
        return None
    inside = _inside_border(pixels)
    corners = _black_corners(pixels[inside])
    if corners is None and pixels[inside].shape == pixels.shape:
        return None
    if (
        len(np.unique(pixels[inside][:: 1 + len(pixels) // 256, :: 1 + pixels.shape[1] // 256]))
        < _LEAST_LEVELS
    ):
        return None  # A drawing is flat everywhere.
    blank = np.ones(pixels.shape[:2], bool)
    blank[inside] = False if corners is None else corners
    return blank


def _inside_border(pixels: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns that are left without a border, on any of the sides."""
    everything = slice(None), slice(None)
    sides = (pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1])
    colour = next((side[0] for side in sides if (side == side[0]).all()), None)
    if colour is None:
        return everything
    other = mapped(lambda part: (part != colour).any(axis=-1), pixels, bool, pixels.shape[:2])
    left, top, width, height = cv2.boundingRect(other.view(np.uint8))
    inside = slice(top, top + height), slice(left, left + width)
    if min(height, width) < _LEAST_SIDE:
        return everything
    other = other[inside]
    cut = (top, len(pixels) - top - height, left, pixels.shape[1] - left - width)
    lines = (other[0], other[-1], other[:, 0], other[:, -1])
    straight = all(line.mean() >= _FULL_LINE for line, rows in zip(lines, cut, strict=True) if rows)
    return inside if straight else everything


def _black_corners(pixels: np.ndarray) -> np.ndarray | None:
    corners = np.ix_([0, -1], [0, -1])
    if pixels[corners].any(axis=-1).all():
        return None
    step = math.ceil(max(pixels.shape[:2]) / OVERVIEW_SIDE)
    # A black background is common, and a sample of a large image tells that with little memory.
    if step > 1 and _black_corners(pixels[::step, ::step]) is None:
        return None
    black = np.logical_not(pixels.any(axis=-1))
    _, regions, boxes, _ = cv2.connectedComponentsWithStats(black.view(np.uint8), connectivity=4)
    numbers = [
        at for at in np.unique(regions[corners]) if at and boxes[at, cv2.CC_STAT_AREA] >= _LEAST_CORNER
    ]
    rest = mapped(np.isin(range(len(boxes)), numbers, invert=True).take, regions, bool)
    if not numbers or not ((rest[0].any() and rest[-1].any()) or (rest[:, 0].any() and rest[:, -1].any())):
        return None
    outlines, _ = cv2.findContours(rest.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.fillConvexPoly(np.zeros(rest.shape, np.uint8), cv2.convexHull(np.vstack(outlines)), 1)
    within_hull = cv2.erode(hull, np.ones((5, 5), np.uint8)).view(bool)
    blank = np.zeros(rest.shape, bool)
    for number in numbers:
        region, (*_, width, height, area) = regions == number, boxes[number]
        if area >= (1 - _STRAY) * width * height:
            blank |= region & _ends_sharply(region, pixels)
        elif np.count_nonzero(region & within_hull) <= _STRAY * area and _ends_sharply(region, pixels):
            blank |= _grown(region, 1)  # Interpolation darkens the pixels along a slanting edge.
    return blank if blank.any() and not blank.all() else None


def _ends_sharply(region: np.ndarray, pixels: np.ndarray) -> bool:
    """Whether the pixels just outside are further from black than from their neighbours."""
    rows, columns = np.nonzero((_grown(region, 3) & ~_grown(region, 2))[:-1, :-1])
    own, below, beside = (
        pixels[rows + down, columns + across].mean(axis=-1) for down, across in ((0, 0), (1, 0), (0, 1))
    )
    return bool(len(own)) and bool(
        np.median(np.abs(own)) > _STEP * np.median(np.hypot(own - below, own - beside))
    )


def _grown(region: np.ndarray, reach: int) -> np.ndarray:
    return cv2.dilate(region.view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)).view(bool)
