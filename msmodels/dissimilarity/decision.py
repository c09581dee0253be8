"""From features to verdicts: the fitted head with its calibration, and the search over shifts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from msmodels.dissimilarity.calibration import (
    Calibration,
    held_out_strangeness,
    miss_threshold,
    novelty_threshold,
    strangeness,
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
    """All that is learned in the combined space.

    ``usual`` and ``novel`` are the median strangeness of held-out training images and its threshold. The
    class numbered ``positive``, if any, is named whenever its probability reaches ``threshold``.
    ``views`` serve the shifts −1, −2 and beyond. There are none where textures count for little.
    """

    head: Head
    scores_fade: bool
    calibration: Calibration
    usual: float
    novel: float
    views: tuple[CoarseView, ...]
    positive: int | None = None
    threshold: float | None = None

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
        strange = held_out_strangeness(space, scores, learner.scores_fade)
        threshold = None
        if positive is not None:
            own = scores[tested & (space.labels == positive)]
            threshold = miss_threshold(calibration(own)[:, positive], miss_rate)
        usual, novel = float(np.median(strange)), novelty_threshold(strange)
        views = coarse_views(space, prototypes, learner, usual, seed, n_jobs)
        return cls(head, learner.scores_fade, calibration, usual, novel, views, positive, threshold)

    @serial_blas()
    def judge(
        self,
        queries: Features,
        prototypes: RepresentationSet,
        shifts: Sequence[int],
        n_jobs: int | None = None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Probabilities, novelty (above 1 is novel) and the shift at which each image is least strange.

        An image that is no stranger than usual at the first of ``shifts`` is tried at no other, nor is any
        image if there are no views.
        """
        native = (prototypes, self.head, 1.0)
        coarse = [(replace(prototypes, combination=v.combination), v.head, v.allowance) for v in self.views]
        ladder = [native, *coarse]

        def measure(part: Features, shift: int) -> tuple[np.ndarray, np.ndarray]:
            references, head, allowance = ladder[min(max(-shift, 0), len(coarse))]
            matrix = references.dissimilarities(part, shift, n_jobs)
            scores = head.scores(matrix)
            return scores, allowance * strangeness(matrix.min(axis=1), scores, self.scores_fade)

        def search(start: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            part = queries[start : start + BLOCK_ROWS]
            scores, strange = measure(part, shifts[0])
            taken, rows = np.full(len(part), shifts[0]), np.flatnonzero(strange > self.usual)
            for shift in shifts[1:] if self.views and len(rows) else ():
                found, measured = measure(part[rows], shift)
                better = measured * SHIFT_COST ** (abs(shift) - np.abs(taken[rows])) < strange[rows]
                scores[rows[better]], strange[rows[better]] = found[better], measured[better]
                taken[rows[better]] = shift
            return scores, strange, taken

        found = thread_map(search, range(0, len(queries), BLOCK_ROWS), n_jobs)
        scores, strange, taken = map(np.concatenate, zip(*found, strict=True))
        return self.calibration(scores), strange / self.novel, taken

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """Each image's class number."""
        chosen = probabilities.argmax(axis=1)
        if self.positive is not None:
            chosen[probabilities[:, self.positive] >= self.threshold] = self.positive
        return chosen
