"""From maps of background, rims and cores to objects, by rules that are fitted to out-of-fold maps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import ndimage

from msmodels.evaluation.objects import Matching, f1_scores
from msmodels.model_file.records import record
from msmodels.stacking.objects.basins import basins
from msmodels.stacking.parameters import MAX_SCALE
from msmodels.threads import thread_map

_LEAST_GAIN = 0.003
_LEAST_BASIN = 0.5


@dataclass(frozen=True)
class PartMaps:
    """The probability that each pixel is in an object, and in its core, as (planes, rows, columns)."""

    inside: np.ndarray
    core: np.ndarray
    depth_spacing: float | None

    @classmethod
    def of(cls, likelihoods: np.ndarray, parts: Sequence[int], depth_spacing: float | None) -> "PartMaps":
        """From the likelihoods of those ``parts`` that the training masks had."""
        values = likelihoods.astype(np.float32)
        total = values.sum(axis=0)
        return cls(values[int(parts[0] == 0) :].sum(axis=0) / total, values[-1] / total, depth_spacing)


@record("objects.separation")
@dataclass(frozen=True)
class Separation:
    """The maps are smoothed by σ = ``smoothing``, and pixels more probable than ``threshold`` are in objects.

    They are shared among the peaks of the cores' probability, as `basins` does with ``pass_ratio``. An object
    is kept if its peak reaches ``least_peak`` and it has ``least_pixels``.
    """

    smoothing: float = 1.0
    threshold: float = 0.5
    pass_ratio: float = 0.7
    least_peak: float = 0.7
    least_pixels: float = 0.0

    def __post_init__(self) -> None:
        shares = self.threshold, self.pass_ratio, self.least_peak
        if not (0 <= self.smoothing <= MAX_SCALE and all(0 <= share <= 1 for share in shares)):
            raise ValueError("the rules that separate objects are out of range")

    def enlarged(self, factor: float) -> "Separation":
        """For objects with so many times the rows and the columns."""
        return replace(self, smoothing=self.smoothing * factor, least_pixels=self.least_pixels * factor**2)

    def divide(self, maps: PartMaps) -> tuple[np.ndarray, np.ndarray]:
        """Numbers for all the objects that there may be, and the smoothed probability of the cores."""
        depth = self.smoothing / maps.depth_spacing if maps.depth_spacing else 0
        sigmas = depth, self.smoothing, self.smoothing
        inside, core = (ndimage.gaussian_filter(own, sigmas) for own in (maps.inside, maps.core))
        least = min(self.least_peak, _LEAST_BASIN)
        return basins(core, inside > self.threshold, self.pass_ratio, least), core

    def keeps(self, pixels: np.ndarray, peaks: np.ndarray) -> np.ndarray:
        return (pixels >= self.least_pixels) & (peaks >= self.least_peak)


def fit_separation(
    maps: Sequence[PartMaps], truths: Sequence[np.ndarray], n_jobs: int | None = None
) -> tuple[Separation, float]:
    """The rules that best find the numbered objects in ``truths``, and their F1 at an IoU of 0.5.

    Each setting in turn moves from its usual value for as long as that clearly raises the score, which is the
    mean of that F1 and the F1 over all thresholds.
    """
    sizes = np.concatenate([np.bincount(truth[truth > 0]) for truth in truths])
    usual = float(np.median(sizes[sizes > 0])) if sizes.any() else 0.0
    choices = {
        "least_peak": (0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9),
        "smoothing": (0.0, 0.5, 1.0, 2.0, 4.0, 8.0),
        "pass_ratio": (0.1, 0.3, 0.5, 0.7, 0.85, 0.95),
        "threshold": (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8),
        "least_pixels": tuple(share * usual for share in (0, 0.02, 0.05, 0.1, 0.2, 0.3)),
    }

    @cache
    def scores(separation: Separation) -> np.ndarray:
        counts = thread_map(lambda i: _counts(separation, maps[i], truths[i]), range(len(maps)), n_jobs)
        return np.nan_to_num(f1_scores(np.sum(counts, axis=0)))

    def score(separation: Separation) -> float:
        return float(scores(separation)[0] + scores(separation).mean()) / 2

    best = Separation(least_pixels=0.05 * usual)
    for name, values in choices.items():
        start = values.index(getattr(best, name))
        for direction in (values[start + 1 :], values[:start][::-1]):
            for value in direction:
                trial = replace(best, **{name: value})
                if score(trial) > score(best) + _LEAST_GAIN:
                    best = trial
                elif score(best):  # While nothing is found, a setting further on may find something.
                    break
    return best, float(scores(best)[0])


def _counts(separation: Separation, maps: PartMaps, truth: np.ndarray) -> np.ndarray:
    numbers, core = separation.divide(maps)
    members = numbers[numbers > 0]
    pixels = np.bincount(members, minlength=1)
    peaks = np.zeros(len(pixels), np.float32)
    np.maximum.at(peaks, members, core[numbers > 0])
    return Matching.of(truth, numbers * separation.keeps(pixels, peaks)[numbers]).counts
