"""From features to probabilities: the fitted classifier, its calibration and the search over shifts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from msmodels.dissimilarity.calibration import (
    Calibration,
    HeldOutProbabilities,
    held_out_novelty,
    novelty_threshold,
    raw_novelty,
)
from msmodels.dissimilarity.features import Features
from msmodels.dissimilarity.representation import BLOCK_ROWS, RepresentationSet
from msmodels.dissimilarity.shifting import SHIFT_COST, CoarseView, coarse_views
from msmodels.dissimilarity.space import Head, Learner, Space, testable
from msmodels.model_file.records import record
from msmodels.threads import serial_blas, thread_map


@record("decision")
@dataclass(frozen=True)
class Decision:
    """Everything that is fitted in the combined dissimilarity space.

    ``usual`` is the median `raw_novelty` of held-out training images, and ``novel`` its threshold. The class
    numbered ``positive``, if any, is predicted whenever its probability reaches ``threshold``, which
    comes from ``held_out``. Models of the first release lack that.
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
        tested = testable(space.labels, space.groups)
        calibration = Calibration.fit(
            scores[tested], space.labels[tested], np.bincount(space.labels), balanced
        )
        novelty = held_out_novelty(space, scores, learner.scores_fade)
        held_out = HeldOutProbabilities.of(calibration(scores[tested]), space.labels[tested])
        threshold = None if positive is None else held_out.threshold(positive, miss_rate)
        usual, novel = float(np.median(novelty)), novelty_threshold(novelty)
        views = coarse_views(space, prototypes, learner, usual, seed, n_jobs)
        return cls(head, learner.scores_fade, calibration, usual, novel, views, positive, threshold, held_out)

    @serial_blas()
    def judge(
        self,
        queries: Features,
        prototypes: RepresentationSet,
        shifts: Sequence[int],
        n_jobs: int | None = None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Probabilities, novelty (above 1 is novel) and the shift at which each image's novelty is lowest.

        The shifts after the first are tried only if there are views, and only for images whose novelty
        exceeds the training median.
        """
        native = (prototypes, self.head, 1.0)
        coarse = [(replace(prototypes, combination=v.combination), v.head, v.allowance) for v in self.views]
        by_shift = [native, *coarse]

        def measure(part: Features, shift: int) -> tuple[np.ndarray, np.ndarray]:
            references, head, allowance = by_shift[min(max(-shift, 0), len(coarse))]
            matrix = references.dissimilarities(part, shift, n_jobs)
            scores = head.scores(matrix)
            return scores, allowance * raw_novelty(matrix.min(axis=1), scores, self.scores_fade)

        def search(start: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            part = queries[start : start + BLOCK_ROWS]
            scores, novelty = measure(part, shifts[0])
            best_shift, rows = np.full(len(part), shifts[0]), np.flatnonzero(novelty > self.usual)
            for shift in shifts[1:] if self.views and len(rows) else ():
                found, measured = measure(part[rows], shift)
                better = measured * SHIFT_COST ** (abs(shift) - np.abs(best_shift[rows])) < novelty[rows]
                scores[rows[better]], novelty[rows[better]] = found[better], measured[better]
                best_shift[rows[better]] = shift
            return scores, novelty, best_shift

        found = thread_map(search, range(0, len(queries), BLOCK_ROWS), n_jobs)
        scores, novelty, best_shift = map(np.concatenate, zip(*found, strict=True))
        return self.calibration(scores), novelty / self.novel, best_shift

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """Each image's class number."""
        chosen = probabilities.argmax(axis=1)
        if self.positive is not None:
            chosen[probabilities[:, self.positive] >= self.threshold] = self.positive
        return chosen
