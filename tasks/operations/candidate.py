"""A retrained model that is about to become a version."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from msmodels.evaluation.promotion import Evidence, PromotionDecision
from msmodels.tasks.hold_out import Split
from msmodels.tasks.operations.baselines import OWN_MEASURE, Baseline
from msmodels.tasks.operations.holdout_scores import Results
from msmodels.tasks.runtime.store import Ref


@dataclass(frozen=True)
class Verdict:
    """Whether to promote a model, and why.

    Attributes
    ----------
    evidence
        The comparison with each baseline, first the version in use.
    baselines
        The versions that stay baselines if it is promoted.
    current, current_results
        The version in use, and its results on the same images as the new model's.
    """

    decision: PromotionDecision
    evidence: Sequence[Evidence] = ()
    baselines: Sequence[int] = ()
    current: Baseline | None = None
    current_results: Results | None = None


@dataclass(frozen=True)
class Candidate:
    """``data`` is the digest of its input files and settings.

    ``results`` are on those images of ``split.test`` on which versions can be compared, if there are any.
    """

    model: Ref
    data: str
    split: Split
    metric: str
    results: Results | None
    verdict: Verdict

    def scores(self) -> dict[str, float]:
        """By the ``method`` under which the metrics list them."""
        if self.results is None:
            return {}
        own_score, evidence = (
            self.results.own_score(np.ones(len(self.results.images), bool)),
            self.verdict.evidence,
        )
        scores = {"new": own_score}
        if evidence and (today := evidence[0].today):
            own = {} if math.isclose(today.new, own_score) else {OWN_MEASURE: own_score}
            scores = {"new": today.new, "current": today.baseline} | own
        return {method: score for method, score in scores.items() if not math.isnan(score)}
