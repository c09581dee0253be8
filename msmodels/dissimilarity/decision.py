"""From features to probabilities: the fitted classifier, its calibration and the search over shifts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from msmodels.dissimilarity.calibration import Calibration, HeldOutProbabilities
from msmodels.dissimilarity.features import Features
from msmodels.dissimilarity.novelty import (
    FEWEST_HELD_OUT,
    LEAST_SENSITIVITY,
    ClassNovelty,
    ContrastRange,
    NearestNovelty,
    raw_novelty,
    usual_novelty,
)
from msmodels.dissimilarity.representation import BLOCK_ROWS, RepresentationSet
from msmodels.dissimilarity.shifting import (
    CLEAR_LEAD,
    SHIFT_COST,
    SHIFT_DOUBT,
    CoarseView,
    coarse_views,
    lead,
    shift_is_convincing,
)
from msmodels.dissimilarity.space import Head, Learner, Space, testable
from msmodels.model_file.records import record
from msmodels.threads import serial_blas, thread_map


@record("decision")
@dataclass(frozen=True)
class Decision:
    """Everything that is fitted in the combined dissimilarity space.

    ``usual`` is the median `raw_novelty` of held-out training images. The class numbered ``positive``, if
    any, is predicted whenever its probability reaches ``threshold``, which comes from ``held_out``. Models of
    the first release lack that and ``limits``. They divide the raw novelty at the best shift by ``novel``.
    ``views`` serve the shifts −1, −2 and beyond. It is empty if texture descriptors have little weight.
    """

    head: Head
    scores_fade: bool
    calibration: Calibration
    usual: float
    novel: float
    views: tuple[CoarseView, ...]
    positive: int | None = None
    threshold: float | None = None
    held_out: HeldOutProbabilities | None = None
    limits: ClassNovelty | NearestNovelty | None = None
    contrast: ContrastRange | None = None

    @classmethod
    @serial_blas()
    def fit(
        cls,
        space: Space,
        prototypes: RepresentationSet,
        learner: Learner,
        balanced: bool = True,
        positive: int | None = None,
        miss_rate: float = 0.05,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> "Decision":
        head, scores = learner.fit_and_score(space, seed, n_jobs)
        originals = space.originals
        tested = np.flatnonzero(testable(originals.labels, originals.groups))
        calibration = Calibration.fit(
            scores[tested], space.labels[tested], np.bincount(originals.labels), balanced
        )
        held_out = HeldOutProbabilities.of(calibration(scores[tested]), space.labels[tested])
        threshold = None if positive is None else held_out.threshold(positive, miss_rate)
        usual = usual_novelty(space, scores, learner.scores_fade)
        novelty = ClassNovelty.fit(originals), ContrastRange.of(prototypes.features[: space.n_originals])
        views = coarse_views(space, prototypes, learner, usual, seed, n_jobs)
        return cls(
            head, learner.scores_fade, calibration, usual, 1.0, views, positive, threshold, held_out, *novelty
        )

    @serial_blas()
    def judge(
        self,
        queries: Features,
        prototypes: RepresentationSet,
        shifts: Sequence[int],
        n_jobs: int | None = None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Probabilities, novelty (above 1 is novel) and the shift at which each image is most familiar.

        The shifts after the first are tried only if there are views, and only for images whose raw novelty
        exceeds the training median, and that are novel or have no clear label.
        """
        native = (prototypes, self.head, 1.0)
        coarse = [(prototypes.recombined(v.combination), v.head, v.allowance) for v in self.views]
        by_shift = [native, *coarse]

        def measure(part: Features, shift: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """Scores, raw novelty and novelty."""
            references, head, allowance = by_shift[min(max(-shift, 0), len(coarse))]
            matrix = references.dissimilarities(part, shift, n_jobs)
            scores, matrix = head.scores(matrix), matrix[:, : prototypes.n_originals]
            raw = allowance * raw_novelty(matrix.min(axis=1), scores, self.scores_fade)
            if self.limits is None:
                return scores, raw, raw / self.novel
            return scores, raw, allowance * self.limits(matrix, scores, self.scores_fade)

        def search(start: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            part = queries[start : start + BLOCK_ROWS]
            scores, raw, novelty = measure(part, shifts[0])
            best_shift, doubtful = np.full(len(part), shifts[0]), raw > self.usual
            if self.limits is not None:
                doubtful &= (novelty > 1) | (lead(scores) < CLEAR_LEAD)
            rows = np.flatnonzero(doubtful)
            first_scores, first_raw, first_novelty = scores[rows], raw[rows], novelty[rows]
            for shift in shifts[1:] if self.views and len(rows) else ():
                found, measured, shifted = measure(part[rows], shift)
                better = measured * SHIFT_COST ** (abs(shift) - np.abs(best_shift[rows])) < raw[rows]
                if self.limits is not None:
                    better &= shift_is_convincing(shift, found, measured, first_scores, first_raw)
                    shifted = np.minimum(SHIFT_DOUBT * shifted, first_novelty)
                taken = rows[better]
                scores[taken], raw[taken], novelty[taken] = found[better], measured[better], shifted[better]
                best_shift[taken] = shift
            return scores, novelty, best_shift

        found = thread_map(search, range(0, len(queries), BLOCK_ROWS), n_jobs)
        scores, novelty, best_shift = map(np.concatenate, zip(*found, strict=True))
        if self.contrast is not None:
            novelty = np.maximum(novelty, self.contrast(queries))
        return self.calibration(scores), novelty, best_shift

    def conclusive(self, novelty: np.ndarray) -> np.ndarray:
        """Whether each verdict has support. That an image is not flagged says little if few new ones are."""
        if self.limits is None or self.limits.tested < FEWEST_HELD_OUT:
            return np.zeros(len(novelty), bool)
        return (novelty > 1) | (self.limits.sensitivity >= LEAST_SENSITIVITY)

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """Each image's class number."""
        chosen = probabilities.argmax(axis=1)
        if self.positive is not None:
            chosen[probabilities[:, self.positive] >= self.threshold] = self.positive
        return chosen
