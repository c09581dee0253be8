"""Whether new images look unlike the training images: darker, flatter, blurred, noisy or tinted.

Each image is judged by its distance to the nearest training image, so a batch of one class is no drift.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from msmodels.imaging.pixels import full_scale

TRAITS = ("brightness", "contrast", "fine detail", "coarse detail", "redness", "blueness")
MIN_REFERENCES = 5

_SAMPLED_ROWS = 128
_COARSE_STEP = 4
_DARKEST = 2.0**-12
_LEAST_SPREAD = 0.05
_USUAL_SHARE = 0.95
_FALSE_ALARMS = 0.001
_DRIFTED_SHARE = 0.25
_FAR = 3.0


def appearance(pixels: np.ndarray) -> np.ndarray:
    """The `TRAITS` of canonical pixels, each the base-2 logarithm of a ratio, (6,).

    They come from some whole rows, so the cost is small and they do not depend on the image's size.
    """
    *grid, _ = pixels.shape
    count = math.prod(grid[:-1])
    chosen = np.linspace(0, count - 1, min(count, _SAMPLED_ROWS)).astype(int)
    rows = np.stack([pixels[at] for at in zip(*np.unravel_index(chosen, grid[:-1]), strict=True)])
    rows = rows / np.float32(full_scale(pixels.dtype))
    grey, colours = rows.mean(axis=-1), np.abs(rows).mean(axis=(0, 1))
    brightness, contrast = colours.mean(), grey.std()
    fine, coarse = (_roughness(grey, step) for step in (1, _COARSE_STEP))
    tops = np.array([brightness, contrast, fine, coarse, colours[0], colours[-1]])
    bottoms = np.array([1, brightness, coarse, contrast, brightness, brightness])
    return np.log2((tops + _DARKEST) / (bottoms + _DARKEST))


def _roughness(rows: np.ndarray, step: int) -> float:
    return float(np.abs(rows[:, step:] - rows[:, :-step]).mean()) if rows.shape[1] > step else 0.0


@dataclass(frozen=True)
class Drift:
    """``novelty`` (images,) is above 1 for an unusual image. ``warning`` is None without drift."""

    novelty: np.ndarray
    warning: str | None


def measure_drift(new: np.ndarray, reference: np.ndarray, groups: Sequence[str]) -> Drift:
    """Compare the appearance of new images (images, 6) with that of training images (references, 6).

    Novelty is the distance to the nearest reference, over the distance within which 95% of references
    have a neighbour from another group. A batch has drifted if more of it is unusual than chance explains,
    and at least a quarter; or, which also serves a lone image, if most of it is far out.
    """
    spread = reference.std(axis=0) + _LEAST_SPREAD
    new, reference = new / spread, reference / spread
    group_of = np.unique(groups, return_inverse=True)[1]
    if group_of.max() + 1 < MIN_REFERENCES:
        group_of = np.arange(len(reference))
    apart = np.where(
        group_of[:, None] == group_of, np.inf, scipy.spatial.distance.cdist(reference, reference)
    ).min(axis=1)
    usual = max(1.0, np.quantile(apart, _USUAL_SHARE, method="higher"))
    distances = scipy.spatial.distance.cdist(new, reference)
    novelty = distances.min(axis=1) / usual

    unusual, exceeding = novelty > 1, np.count_nonzero(apart > usual)
    # The share of unusual images without drift is itself known only from the references.
    chance = scipy.stats.betabinom.sf(unusual.sum() - 1, len(new), exceeding + 1, len(apart) - exceeding)
    if not ((chance < _FALSE_ALARMS and unusual.mean() >= _DRIFTED_SHARE) or np.median(novelty) > _FAR):
        return Drift(novelty, None)
    offsets = (new - reference[distances.argmin(axis=1)])[unusual].mean(axis=0)
    trait = np.abs(offsets).argmax()
    return Drift(
        novelty,
        f"{unusual.sum():,} of {len(new):,} new images look unlike the training images, mainly through "
        f"{'more' if offsets[trait] > 0 else 'less'} {TRAITS[trait]}. The model may be wrong about them.",
    )
