"""A guide: the probe's opinion of a whole scene, on a coarse grid, as more features for every stage.

It is uint8 (outputs, planes, rows, columns): each class's lead over the best of the others, where 128 is a
tie. Of two classes only the second is kept.
"""

from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from msmodels.boosting.trees import Trees
from msmodels.scale_space.boxes import Box, Shape
from msmodels.scale_space.resampling import resample
from msmodels.stacking.training.sampling import Samples
from msmodels.stacking.training.thresholds import tune_bias

_TIE, _STEPS = 128, 100
_LEADS = np.sinh(np.linspace(-3, 3, 17)) / 12  # Closest together near a tie.
_TRUSTS = (0, 3, 8, 20)


def as_guide(scores: np.ndarray) -> np.ndarray:
    """From scores (classes, ...) that run from about 0 to 1."""
    second, best = np.sort(scores, axis=0)[-2:]
    leads = (scores - np.where(scores == best, second, best))[int(len(scores) == 2) :]
    return np.clip(_TIE + 0.5 + _STEPS * leads, 0, 255).astype(np.uint8)


def guide_planes(guide: np.ndarray, shape: Shape, box: Box) -> np.ndarray:
    """The part ``box`` of a guide that is stretched over a scene of this ``shape``."""
    return (resample(guide, shape[1:], box) + np.float32(0.5)).astype(np.uint8)


def leaning_on_guide(
    fits: Sequence[Trees], margins: np.ndarray, table: np.ndarray, samples: Samples, positive: int | None
) -> tuple[Sequence[Trees], np.ndarray]:
    """A stage's ``fits`` and their out-of-fold ``margins``, plus as much of the guide as does best.

    Trees spend most of their splits on relearning which class leads in the guide, and for rare classes they
    fail to. The guide is the first rows of ``table``.
    """
    vote = _as_trees(fits[0].leaves.shape[-1], fits[0].features.shape[1])
    voted = vote.margins(table)
    trust = max(
        _TRUSTS, key=lambda t: tune_bias(margins + t * voted, samples.labels, samples.weights, positive)[1]
    )
    if not trust:
        return fits, margins
    vote = replace(vote, leaves=trust * vote.leaves)
    return [_joined(trees, vote) for trees in fits], margins + trust * voted


def _joined(first: Trees, second: Trees) -> Trees:
    return Trees(*map(np.concatenate, zip(astuple(first), astuple(second), strict=True)))


def _as_trees(outputs: int, depth: int) -> Trees:
    """Trees whose output k follows the lead in feature k, as a staircase with a step at each of `_LEADS`."""
    leads, rises = np.pad([_LEADS, np.gradient(_LEADS)], [(0, 0), (0, -len(_LEADS) % depth)]).reshape(
        2, -1, depth
    )
    answers = np.arange(2**depth)[:, None] >> np.arange(depth)[::-1] & 1
    leaves = np.multiply.outer(np.eye(outputs), rises @ (answers - 0.5).T).transpose(0, 2, 3, 1)
    return Trees(
        np.arange(outputs, dtype=np.int32).repeat(leads.size).reshape(-1, depth),
        np.tile(np.rint(_TIE + _STEPS * leads), (outputs, 1)).astype(np.uint8),
        leaves.reshape(-1, 2**depth, outputs).astype(np.float32),
    )
