"""Scores of numbered objects: how many are found, and how the others go wrong."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from msmodels.imaging.pixels import slabs

THRESHOLDS = np.arange(10, 20) / 20
"""The IoUs from which an object counts as found: 0.5, 0.55, … 0.95."""

MISTAKES = ("merged", "split", "missed", "false")
FOUND = [f"found_{threshold:.2f}" for threshold in THRESHOLDS]
COUNTS = ["true", "predicted", *MISTAKES, "shared_pixels", "covered_pixels", *FOUND]
"""What `Matching.counts` counts."""


@dataclass(frozen=True)
class Matching:
    """Each pair of a true and a predicted number that share ``pixels``. The background's number is 0.

    Unlabelled pixels do not count, nor does a predicted object that lies mostly on them and has no match.
    """

    true: np.ndarray
    predicted: np.ndarray
    pixels: np.ndarray

    @classmethod
    def of(cls, truth: np.ndarray, predicted: np.ndarray) -> "Matching":
        """From two numbered images of one shape. In ``truth``, −1 is unlabelled."""
        parts = []
        for slab in slabs(truth):
            pairs = (truth[slab].astype(np.int64) << 32 | predicted[slab]).ravel()
            parts.append(np.unique(pairs[pairs != 0], return_counts=True))
        pairs, counts = map(np.concatenate, zip(*parts, strict=True))
        pairs, positions = np.unique(pairs, return_inverse=True)
        true, found, pixels = pairs >> 32, pairs & 0xFFFFFFFF, np.bincount(positions, counts)
        labelled = cls(true[true >= 0], found[true >= 0], pixels[true >= 0])
        outside = found[(true < 0) & (2 * pixels > _totals(found, pixels))]
        unscored = np.isin(labelled.predicted, np.setdiff1d(outside, labelled.predicted[labelled.ious > 0]))
        return replace(labelled, predicted=np.where(unscored, 0, labelled.predicted))

    @cached_property
    def ious(self) -> np.ndarray:
        """The IoU of each pair of objects that is matched, and else 0. An object has at most one match."""
        unions = _totals(self.true, self.pixels) + _totals(self.predicted, self.pixels) - self.pixels
        ious = np.where((self.true > 0) & (self.predicted > 0), self.pixels / unions, 0)
        ious[ious < THRESHOLDS[0]] = 0
        for side in (self.true, self.predicted):  # Two halves of one object both reach 0.5.
            ious[pd.Series(np.where(ious > 0, side, 0)).duplicated().to_numpy()] = 0
        return ious

    @cached_property
    def mistakes(self) -> dict[str, np.ndarray]:
        """The numbers of the true objects that are merged, split or missed, and of the false predicted ones.

        Merged objects lie mostly in one predicted object, and a split one holds most of several. A missed
        object lies mostly on predicted background, and a false one mostly on true background.
        """
        true, found = self.true, self.predicted
        most_of_true = (true > 0) & (2 * self.pixels > _totals(true, self.pixels))
        most_of_found = (found > 0) & (2 * self.pixels > _totals(found, self.pixels))
        merged = most_of_true & (found > 0) & (_totals(found, most_of_true) > 1)
        split = most_of_found & (true > 0) & (_totals(true, most_of_found) > 1)
        numbers = (
            true[merged],
            np.unique(true[split]),
            true[most_of_true & (found == 0)],
            found[most_of_found & (true == 0)],
        )
        return dict(zip(MISTAKES, numbers, strict=True))

    @property
    def counts(self) -> np.ndarray:
        """A number for each of `COUNTS`."""
        objects = [len(np.unique(side[side > 0])) for side in (self.true, self.predicted)]
        found = (self.ious[:, None] >= THRESHOLDS).sum(axis=0)
        sides = (self.true > 0).astype(int) + (self.predicted > 0)
        pixels = self.pixels[sides == 2].sum(), self.pixels[sides > 0].sum()
        return np.array([*objects, *map(len, self.mistakes.values()), *pixels, *found], int)

    def covering(self, true: int) -> int:
        """The predicted number that most of a true object has."""
        return int(self.predicted[np.argmax(self.pixels * (self.true == true))])


def f1_scores(counts: np.ndarray) -> np.ndarray:
    """The F1 at each of the `THRESHOLDS`, from `COUNTS` along a last axis. NaN if there is no object."""
    objects = counts[..., :1] + counts[..., 1:2]
    return 2 * counts[..., -len(FOUND) :] / np.where(objects > 0, objects, np.nan)


def object_metrics(counts: np.ndarray) -> dict[str, float]:
    """From (images, `COUNTS`), pooled over objects. The counting error adds up each image's own."""
    total = pd.Series(counts.sum(axis=0), COUNTS)
    true, predicted = (total[side] or np.nan for side in ("true", "predicted"))
    scores = f1_scores(total.to_numpy())
    return {
        "object_f1": float(scores[0]),
        "mean_object_f1": float(scores.mean()),
        "object_precision": float(total[FOUND[0]] / predicted),
        "object_recall": float(total[FOUND[0]] / true),
        "counting_error": float(np.abs(counts[:, 0] - counts[:, 1]).sum() / true),
        "overlap": float(total["shared_pixels"] / (total["covered_pixels"] or np.nan)),
    }


def _totals(numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each entry, the sum of the values of all the entries that have its number."""
    positions = np.unique(numbers, return_inverse=True)[1]
    return np.bincount(positions, values)[positions]
