"""Recovering a mask's solid colours from the blends that a soft brush or resizing leaves between them."""

from itertools import combinations

import cv2
import numpy as np

from msmodels.errors import InputError

DIMMEST = 48
"""Colours that span less than this are class numbers, or too dark to tell from noise."""

_SAME_COLOUR = 16
_OFF_THE_BLEND = 24
_MOST_COLOURS = 32
_FEWEST_BLENDS = 3
_MANY_BLENDS = 16
_SMALLEST_PATCH = 9
_FAR = 8


def harden(
    positions: np.ndarray, colours: np.ndarray, counts: np.ndarray, *, soft_alpha: bool = False
) -> tuple[np.ndarray, np.ndarray] | None:
    """Each pixel's position among the solid colours, and those colours. None if the edges are hard.

    ``positions`` index ``colours``, (values, 3) from 0 to 255, of which there are ``counts`` pixels.
    With ``soft_alpha`` the edges are known to be soft, and a single blended value is enough.
    """
    if np.ptp(colours, axis=0).max() < DIMMEST or (len(colours) < 2 + _FEWEST_BLENDS and not soft_alpha):
        return None
    image = positions.reshape(-1, positions.shape[-1])
    flat = _is_flat(image)
    flat_counts = counts - np.bincount(image[~flat], minlength=len(counts))
    solid = _solid(colours, counts, flat_counts)
    blend = ~np.isin(np.arange(len(colours)), solid)
    # Classes and objects fill regions with one value, and blends do not. A photograph has little else.
    blended = counts[blend].sum()
    if len(solid) > _MOST_COLOURS or 4 * flat_counts[blend].sum() >= blended or 2 * blended > image.size:
        return None
    if not soft_alpha and (blend.sum() < _FEWEST_BLENDS or not _are_slopes(image, blend[image])):
        return None

    pure = colours[solid]
    if len(solid) == 1:
        # Lines may be too thin to fill a region, or to reach their full colour.
        strongest = colours[_distance(colours, pure[0]).argmax()]
        pure = np.stack([pure[0], rounded_colour(strongest)])
    labels = _distance(colours[:, None], pure).argmin(axis=1).astype(np.uint8)[image]
    edge = ~flat | blend[image]
    # A pixel is far from a colour unless a region of that colour is near.
    gaps = [_distance_to((labels == label) & ~edge)[edge] for label in range(len(pure))]
    labels[edge], misfit = _unmix(colours[image[edge]], pure, gaps)
    if np.mean(misfit[blend[image[edge]]] > _OFF_THE_BLEND) > 0.1:
        if blend.sum() < _MANY_BLENDS:
            return None  # They are thin or stray classes with colours of their own.
        raise InputError(
            "The mask has soft edges, and its colours cannot be told from their blends. Save it without "
            "anti-aliasing, and resize it by nearest neighbour."
        )
    return labels.reshape(positions.shape), pure


def rounded_colour(colour: np.ndarray) -> np.ndarray:
    """An estimated colour, rounded so that files agree on it."""
    return np.where(colour > 200, 255, np.rint(colour / 64) * 64).astype(int)


def _distance(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.abs(one - other).max(axis=-1)


def _is_flat(image: np.ndarray) -> np.ndarray:
    """Whether each pixel is the corner of a 2×2 block of one value."""
    block = np.ones((2, 2), np.uint8)
    return cv2.erode(image, block) == cv2.dilate(image, block)


def _solid(colours: np.ndarray, counts: np.ndarray, flat_counts: np.ndarray) -> list[int]:
    """The values that fill regions. Of several that look the same, a saturated one or else the commonest."""
    fills = np.flatnonzero((2 * flat_counts >= counts) & (flat_counts >= _SMALLEST_PATCH))
    saturated = np.isin(colours, (0, 255)).all(axis=1)
    solid: list[int] = []
    for value in fills[np.argsort(-counts[fills], kind="stable")]:
        alike = _distance(colours, colours[value]) <= _SAME_COLOUR
        if not alike[solid].any():
            solid.append(int(next(iter(np.flatnonzero(alike & saturated)), value)))
    return sorted(solid)


def _are_slopes(image: np.ndarray, blended: np.ndarray) -> bool:
    """Whether these pixels tend to lie between a lower and a higher value, as thin strokes do not."""
    around = np.ones((3, 3), np.uint8)
    between = (cv2.erode(image, around) < image) & (image < cv2.dilate(image, around))
    return bool(between[blended].mean() > 1 / 3)


def _distance_to(region: np.ndarray) -> np.ndarray:
    steps = cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L1, 3, dstType=cv2.CV_8U)
    return np.minimum(steps, _FAR)


def _unmix(pixels: np.ndarray, pure: np.ndarray, gaps: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The larger part of the blend of two colours that best explains each pixel, and how far off it is.

    Mid-grey may be a colour of its own or a blend of black and white, so the nearer regions break ties.
    """
    labels = np.zeros(len(pixels), np.uint8)
    best, misfit = np.full((2, len(pixels)), np.inf)
    for first, second in combinations(range(len(pure)), 2):
        step = pure[second] - pure[first]
        share = ((pixels - pure[first]) @ step / max(step @ step, 1)).clip(0, 1)
        off = _distance(pixels, pure[first] + share[:, None] * step)
        cost = off + gaps[first] + gaps[second]
        better = cost < best
        best[better], misfit[better] = cost[better], off[better]
        labels[better] = np.where(share[better] > 0.5, second, first)
    return labels, misfit
