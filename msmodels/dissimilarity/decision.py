"""From features to verdicts: the fitted head with its calibration, and the search over shifts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from msmodels.dissimilarity.calibration import Calibration, miss_threshold, novelty_threshold, strangeness
from msmodels.dissimilarity.features import Features
from msmodels.dissimilarity.representation import BLOCK_ROWS, RepresentationSet
from msmodels.dissimilarity.space import Head, Learner, Space, testable
from msmodels.model_file.records import record
from msmodels.threads import serial_blas, thread_map

AUTO_SHIFTS = (0, -1, 1, -2, 2)
SHIFT_COST = 1.1
"""Each step away from the native scale must make an image this many times less strange."""


@record("decision")
@dataclass(frozen=True)
class Decision:
    """All that is learned in the combined space.

    ``usual`` and ``novel`` are the median strangeness of held-out training images and its threshold. The
    class numbered ``positive``, if any, is named whenever its probability reaches ``threshold``.
    """

    head: Head
    scores_fade: bool
    calibration: Calibration
    usual: float
    novel: float
    positive: int | None = None
    threshold: float | None = None

    @classmethod
    @serial_blas()
    def fit(
        cls,
        space: Space,
        learner: Learner,
        balanced: bool = True,
        positive: int | None = None,
        miss_rate: float = 0.05,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> "Decision":
        jobs = (lambda: learner.fit(space), lambda: learner.held_out_scores(space, seed))
        head, scores = thread_map(lambda job: job(), jobs, n_jobs)
        tested = testable(space.labels, space.groups)
        calibration = Calibration.fit(
            scores[tested], space.labels[tested], np.bincount(space.labels), balanced
        )
        # With one image a class, the gaps between classes are the only measure of what is far.
        strange = strangeness(_nearest_strangers(space), scores, learner.scores_fade and tested.any())
        strange = strange[tested] if tested.any() else strange
        threshold = None
        if positive is not None:
            own = scores[tested & (space.labels == positive)]
            threshold = miss_threshold(calibration(own)[:, positive], miss_rate)
        usual, novel = float(np.median(strange)), novelty_threshold(strange)
        return cls(head, learner.scores_fade, calibration, usual, novel, positive, threshold)

    @serial_blas()
    def judge(
        self,
        queries: Features,
        prototypes: RepresentationSet,
        shifts: Sequence[int],
        n_jobs: int | None = None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Probabilities, novelty (above 1 is novel) and the shift at which each image is least strange.

        An image that is no stranger than usual at the first of ``shifts`` is tried at no other.
        """
        blocks = (queries[start : start + BLOCK_ROWS] for start in range(0, len(queries), BLOCK_ROWS))
        found = [self._search(block, prototypes, shifts, n_jobs) for block in blocks]
        scores, strange, taken = map(np.concatenate, zip(*found, strict=True))
        return self.calibration(scores), strange / self.novel, taken

    def _search(
        self, queries: Features, prototypes: RepresentationSet, shifts: Sequence[int], n_jobs: int | None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scores = np.zeros((len(queries), len(self.calibration.offsets)))
        strange, cost = np.full((2, len(queries)), np.inf)
        taken, rows = np.zeros(len(queries), int), np.arange(len(queries))
        for shift in shifts:
            if not len(rows):
                break
            matrix = prototypes.dissimilarities(queries[rows], shift, n_jobs)
            found = self.head.scores(matrix)
            measured = strangeness(matrix.min(axis=1), found, self.scores_fade)
            charged = measured * SHIFT_COST ** abs(shift)
            better = charged < cost[rows]
            won = rows[better]
            scores[won], strange[won], cost[won], taken[won] = (
                found[better],
                measured[better],
                charged[better],
                shift,
            )
            if shift == shifts[0]:
                rows = rows[measured > self.usual]
        return scores, strange, taken

    def choose(self, probabilities: np.ndarray) -> np.ndarray:
        """Each image's class number."""
        chosen = probabilities.argmax(axis=1)
        if self.positive is not None:
            chosen[probabilities[:, self.positive] >= self.threshold] = self.positive
        return chosen


def _nearest_strangers(space: Space) -> np.ndarray:
    """Each image's dissimilarity to the nearest prototype outside its group."""
    nearest, farthest = [], space.matrix.max()
    for start in range(0, len(space.labels), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        strangers = space.groups[block, None] != space.groups[space.prototypes]
        nearest.append(space.matrix[block].min(axis=1, where=strangers, initial=farthest))
    return np.concatenate(nearest)
