"""Recognising a texture at another magnification, by comparing its scales with offset prototype scales."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from msmodels.dissimilarity.novelty import usual_novelty
from msmodels.dissimilarity.representation import RepresentationSet
from msmodels.dissimilarity.rules import Combination
from msmodels.dissimilarity.space import Head, Learner, Space
from msmodels.errors import InputError
from msmodels.imaging.conforming.input_spec import InputSpec
from msmodels.model_file.records import record
from msmodels.threads import thread_map

AUTO_SHIFTS = (0, -1, 1, -2, 2)
SHIFT_COST = 1.25
"""Each step away from shift 0 must divide an image's novelty by at least this factor."""

CLEAR_LEAD = 0.6
"""An image that is not novel keeps its size if its best score leads the second by this much."""

SHIFT_DOUBT = 1.5
"""Resizing makes many a new texture look familiar, so novelty at a searched shift counts this many times."""

_WIDER_LEAD = 0.15
_COARSEST_COST = 2.5  # From shift −2 on only coarse scales are compared, at which many textures look alike.
_LEAST_SHIFTABLE = 0.25  # If shiftable descriptors have a smaller share than this, no shift is searched.


@record("coarse-view")
@dataclass(frozen=True)
class CoarseView:
    """A classifier fitted without the prototypes' finest scales, which a shrunken image does not have.

    Coarse scales are noisy, which raises every image's novelty. The factor ``allowance`` undoes half of that.
    """

    combination: Combination
    head: Head
    allowance: float


def coarse_views(
    space: Space, prototypes: RepresentationSet, learner: Learner, usual: float, seed: int, n_jobs: int | None
) -> tuple[CoarseView, ...]:
    """The views for the shifts −1 and −2, fitted on the prototypes. ``usual`` is the median novelty at 0."""
    features, whole, rows = prototypes.features, prototypes.combination, space.prototypes
    sources, native = features.sources, space.matrix[rows].mean(dtype=float)
    shiftable = np.array([one.shiftable for one in features.descriptors])[sources.families]

    def only(kept: np.ndarray) -> RepresentationSet:
        return replace(prototypes, combination=replace(whole, weights=whole.weights * kept))

    def view(steps: int) -> CoarseView:
        coarse = only(~shiftable | (sources.positions >= steps))
        matrix = coarse.dissimilarities(features, n_jobs=n_jobs)
        gain = float(native / (matrix.mean(dtype=float) or native))
        own = Space(
            matrix * gain, space.labels[rows], space.groups[rows], np.arange(len(rows)), space.n_originals
        )
        novelty = usual_novelty(own, learner.held_out_scores(own, seed), learner.scores_fade)
        combination = replace(whole, weights=coarse.combination.weights * gain)
        return CoarseView(combination, learner.fit(own), float(np.sqrt(usual / novelty)) if novelty else 1.0)

    steps = range(1, 1 - min(AUTO_SHIFTS))
    if not native or not whole.weights[shiftable & (sources.positions >= steps[-1])].any():
        return ()
    sample = slice(None, None, 1 + len(rows) // 100)
    share = only(shiftable).dissimilarities(features[sample]).mean() / space.matrix[rows[sample]].mean()
    return tuple(thread_map(view, steps, n_jobs)) if share >= _LEAST_SHIFTABLE else ()


def lead(scores: np.ndarray) -> np.ndarray:
    """How far each image's best score is ahead of its second."""
    return np.ptp(np.partition(scores, -2, axis=1)[:, -2:], axis=1)


def shift_is_convincing(
    shift: int, scores: np.ndarray, raw: np.ndarray, first_scores: np.ndarray, first_raw: np.ndarray
) -> np.ndarray:
    """Whether each image's scores and raw novelty at ``shift`` may replace those at the first shift tried.

    A shift that changes the label must give the new one a clearly wider lead than the old one had.
    """
    clearer = (lead(scores) > lead(first_scores) + _WIDER_LEAD) & (
        (shift > -2) | (_COARSEST_COST * raw < first_raw)
    )
    return clearer | (scores.argmax(axis=1) == first_scores.argmax(axis=1))


def chosen_shifts(shift: Any) -> tuple[int, ...]:
    """The offsets to try, nearest to the native scale first."""
    if isinstance(shift, str) and shift == "auto":
        return AUTO_SHIFTS
    steps = np.atleast_1d(shift)
    if steps.dtype.kind != "i" or steps.ndim != 1 or not steps.size:
        raise InputError(f'The shift is {shift!r}. Expected "auto", a whole number or several.')
    return tuple(sorted(set(steps.tolist()), key=lambda step: (abs(step), step)))


def widened_for_shift(spec: InputSpec, shift: Any) -> InputSpec:
    """A wide search over sizes admits images that are as much larger or smaller."""
    return replace(
        spec, enlargement=max(spec.enlargement, *(2 ** (abs(s) / 2) for s in chosen_shifts(shift)))
    )
