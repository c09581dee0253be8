"""Sources of class scores other than the cascade itself, such as a pretrained network.

Every stage reads a source's scores as features, and may also add them to its own margins. Scores are uint8
(outputs, planes, rows, columns), on a grid of any size that is stretched over the image. Each is a class's
lead over the best of the others, where 128 is a tie. Of two classes only the second is kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Protocol

import numpy as np

from msmodels.boosting.trees import Trees
from msmodels.model_file.records import record
from msmodels.scale_space.boxes import Box, Shape
from msmodels.scale_space.resampling import resample
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.stacking.training.sampling import Samples
from msmodels.stacking.training.thresholds import tune_bias

_TIE, _STEPS = 128, 100
_WEIGHTS = (0, 3, 8, 20)

# A vote rises with the lead in steps, which are closest together near a tie.
_LEADS = np.sinh(np.linspace(-3, 3, 17)) / 12
_VOTES = np.float32(((np.arange(256)[:, None] > np.rint(_TIE + _STEPS * _LEADS)) - 0.5) @ np.gradient(_LEADS))


class ScoreSource(Protocol):
    """A fitted source. In training, each image gets scores from a fit that has not seen its labels."""

    def class_scores(self, image: TiledImage, n_jobs: int | None = None) -> np.ndarray:
        """The scores of a new image, as `as_leads` gives them."""


def as_leads(scores: np.ndarray) -> np.ndarray:
    """From scores (classes, ...) that run from about 0 to 1."""
    second, best = np.sort(scores, axis=0)[-2:]
    leads = (scores - np.where(scores == best, second, best))[int(len(scores) == 2) :]
    return np.clip(_TIE + 0.5 + _STEPS * leads, 0, 255).astype(np.uint8)


def score_planes(scores: np.ndarray, shape: Shape, box: Box) -> np.ndarray:
    """The part ``box`` of scores that are stretched over an image of this ``shape``."""
    return (resample(scores, shape[1:], box) + np.float32(0.5)).astype(np.uint8)


@record("segmenter.trees-and-votes")
@dataclass(frozen=True)
class TreesAndVotes:
    """A stage whose margins are its ``trees``' plus each source's vote, times its weight in ``weights``.

    The sources' scores are the first rows of the table of features.
    """

    trees: Trees
    weights: tuple[float, ...]

    @property
    def n_outputs(self) -> int:
        return self.trees.n_outputs

    def margins(self, table: np.ndarray) -> np.ndarray:
        margins = self.trees.margins(table)
        for source, weight in enumerate(self.weights):
            margins += np.float32(weight) * _votes(table, source, self.n_outputs)
        return margins

    @cached_property
    def compacted(self) -> tuple[np.ndarray, "TreesAndVotes"]:
        """The features that are read, and the same stage for a table of just those."""
        used = np.union1d(np.arange(len(self.weights) * self.n_outputs, dtype=np.int32), self.trees.features)
        features = np.searchsorted(used, self.trees.features).astype(np.int32)
        return used, replace(self, trees=replace(self.trees, features=features))

    def plus(self, bias: np.ndarray) -> "TreesAndVotes":
        return replace(self, trees=self.trees.plus(bias))


Stage = Trees | TreesAndVotes


def with_votes(
    fits: Sequence[Trees],
    margins: np.ndarray,
    table: np.ndarray,
    n_sources: int,
    samples: Samples,
    positive: int | None,
) -> tuple[Sequence[Stage], np.ndarray]:
    """A stage's ``fits`` and their out-of-fold ``margins``, with the weights that give the highest IoU.

    Without a vote, trees spend most of their splits on relearning which class leads, and for rare classes
    they fail to.
    """
    if not n_sources:
        return fits, margins
    votes = np.array([_votes(table, source, len(margins)) for source in range(n_sources)])

    def voted(weights: tuple[int, ...]) -> np.ndarray:
        return margins + np.tensordot(np.array(weights, np.float32), votes, 1)

    best = max(
        product(_WEIGHTS, repeat=n_sources),
        key=lambda weights: tune_bias(voted(weights), samples.labels, samples.weights, positive)[1],
    )
    return [TreesAndVotes(trees, best) for trees in fits] if any(best) else fits, voted(best)


def _votes(table: np.ndarray, source: int, n_outputs: int) -> np.ndarray:
    return np.take(_VOTES, table[source * n_outputs : (source + 1) * n_outputs])
