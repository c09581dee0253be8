"""Whether a retrained model should replace the current one, judged on images that neither has trained on.

A *baseline* is a version that the new model is compared with: the one in use, and the best before it.
A baseline's *established holdout* is the held-out images, with their labels, on which it was judged itself.
"""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from msmodels.errors import some
from msmodels.evaluation.intervals import wilson_interval

# A class collapses if its score falls by more than this share of it, and by more than this much.
_COLLAPSE_SHARE, _COLLAPSE_DROP = 1 / 3, 0.1
_BETTER_VERSIONS_KEPT = 2


def permanently_held(keys: Iterable[str], share: float) -> np.ndarray:
    """Which keys are held out: about ``share`` of them, each by its own hash, whatever the others are."""
    hashes = [int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48 for key in keys]
    return np.array(hashes) < share


def in_whole_groups(
    held: np.ndarray, groups: np.ndarray, was_trained: np.ndarray, was_held: np.ndarray
) -> np.ndarray:
    """``held``, with each group that it divides put on one side: where it was, or else its first image's."""
    flags = pd.DataFrame({"held": held, "was_trained": was_trained, "was_held": was_held}).groupby(groups)
    some_are, first = flags.transform("any"), flags["held"].transform("first")
    divided = some_are["held"] & ~flags["held"].transform("all")
    return np.where(divided, ~some_are["was_trained"] & (some_are["was_held"] | first), held)


def overall(by_class: pd.Series, positive: str | None) -> float:
    """The score of the ``positive`` class, or without one the mean. It is NaN if no image shows it."""
    return float(by_class.mean() if positive is None else by_class.get(positive, math.nan))


@dataclass(frozen=True)
class Comparison:
    """Two models on the same images, classes and measure.

    ``classes`` has a row for each class of the baseline that the images show, with its ``size`` in images or
    pixels and the scores of the ``new`` model and the ``baseline``.
    """

    classes: pd.DataFrame
    positive: str | None = None

    @property
    def new(self) -> float:
        return overall(self.classes["new"], self.positive)

    @property
    def baseline(self) -> float:
        return overall(self.classes["baseline"], self.positive)

    @property
    def loss(self) -> float:
        return _loss(self.baseline, self.new)

    def collapsed(self, tolerance: float) -> pd.DataFrame:
        """The classes whose score falls far. One more mistake does not count, unless nothing is left."""
        before, after = self.classes["baseline"], self.classes["new"]
        drop = (before - after).round(9)
        far = (drop > before * _COLLAPSE_SHARE) & (drop > max(_COLLAPSE_DROP, tolerance))
        return self.classes[far & (((drop * self.classes["size"]).round(6) > 1) | (after == 0))]


@dataclass(frozen=True)
class Evidence:
    """How the new model does against the baseline ``version``.

    ``lost`` names the baseline's classes that it has no match for, and ``obstacle`` says what else prevents a
    comparison. If too little is left of the established holdout, ``then_and_now`` is the baseline's score
    when it was judged and its score today: new labels are trusted only while these agree.
    """

    version: int
    today: Comparison | None = None
    groups: int = 0
    established: Comparison | None = None
    then_and_now: tuple[float, float] | None = None
    lost: tuple[str, ...] = ()
    obstacle: str = ""

    @property
    def loss(self) -> float:
        """How far the new model is behind where it does worst."""
        losses = (each.loss for each in (self.today, self.established) if each)
        return max((loss for loss in losses if not math.isnan(loss)), default=math.nan)


@dataclass(frozen=True)
class PromotionDecision:
    promoted: bool
    reason: str


def decide(
    current: Evidence, earlier: Sequence[Evidence] = (), *, tolerance: float, min_groups: int
) -> PromotionDecision:
    """Promote the new model unless it falls short of the ``current`` one or of an ``earlier`` baseline."""
    if current.obstacle:
        return PromotionDecision(
            False, f"The new model cannot be compared with the current one. {current.obstacle}"
        )
    if current.lost:
        return PromotionDecision(
            False,
            f"The current model has the class {some(current.lost)}, which is lost: "
            "no class of the new model matches it.",
        )
    if current.today is None or current.groups < min_groups or math.isnan(current.today.loss):
        return PromotionDecision(
            False,
            f"The holdout is too small to tell which is better: it has {current.groups} independent images "
            f"or groups, and --min-holdout asks for {min_groups} on which both models have a score.",
        )
    names = ["the current one", *(f"the earlier version {each.version}" for each in earlier)]
    for evidence, name in zip([current, *earlier], names, strict=True):
        if shortfall := _shortfall(evidence, name, tolerance):
            return PromotionDecision(False, shortfall)
    scores = _both_scores("the holdout", current.today.new, names[0], current.today.baseline)
    return PromotionDecision(True, f"{scores}, with a tolerance of {tolerance:g}.")


def next_baselines(evidence: Sequence[Evidence], records: Mapping[int, tuple[float, int]]) -> tuple[int, ...]:
    """The versions that stay baselines once the new model is in use, so that its losses are not forgotten.

    They are those furthest ahead of it, and the one with the best of the ``records``, whose established
    holdout stays a check on later labels.
    """
    ahead = sorted((each for each in evidence if each.loss > 0), key=lambda each: (-each.loss, each.version))
    return tuple(sorted({*(each.version for each in ahead[:_BETTER_VERSIONS_KEPT]), *by_record(records)[:1]}))


def by_record(records: Mapping[int, tuple[float, int]]) -> list[int]:
    """Versions, best first, from the score and the number of groups on which each was judged.

    The lower end of the score's interval counts, since a perfect score on three images proves little.
    """
    least = {
        version: wilson_interval(score, groups)[0]
        for version, (score, groups) in records.items()
        if groups and not math.isnan(score)
    }
    return sorted(least, key=lambda version: (-least[version], version))


def _shortfall(evidence: Evidence, name: str, tolerance: float) -> str | None:
    holdouts = {
        "the holdout": evidence.today,
        f"the established holdout, as it was labelled for version {evidence.version},": evidence.established,
    }
    for holdout, comparison in holdouts.items():
        if comparison is None:
            continue
        if comparison.loss > tolerance:
            scores = _both_scores(holdout, comparison.new, name, comparison.baseline)
            return f"{scores}: worse by more than the tolerance of {tolerance:g}."
        if len(collapsed := comparison.collapsed(tolerance)):
            first = collapsed.iloc[0]
            scores = _both_scores(holdout, first["new"], name, first["baseline"])
            return f"{scores} for the class {first.name}, which is lost."
    if evidence.then_and_now:
        then, now = evidence.then_and_now
        if _loss(then, now) > tolerance:
            return (
                f"The new labels cannot be checked. The images on which version {evidence.version} was "
                f"judged are gone or labelled anew, and its score has fallen from {then:.3f} to {now:.3f}."
            )
    return None


def _both_scores(holdout: str, new: float, name: str, baseline: float) -> str:
    return f"On {holdout} the new model scores {new:.3f} and {name} {baseline:.3f}"


def _loss(before: float, after: float) -> float:
    """Rounding keeps a loss of exactly the tolerance, such as 0.90 − 0.88, within it."""
    return round(before - after, 9)
