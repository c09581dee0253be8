"""Whether a picture is the one that a signature describes, once it is flipped, turned, shifted and zoomed.

The measure is phase coherence: the mean cosine of the differences between their phases. It is 1 for the
same picture, and about 0 for unrelated ones.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from msmodels.batches import grouped
from msmodels.imaging.copies.signatures import (
    COARSE,
    COARSE_FREQUENCIES,
    FINE,
    FREQUENCIES,
    PHASORS,
    WINDOW,
    centred,
    measurable,
    spectrum,
    waves,
)
from msmodels.imaging.copies.thumbnails import View

_ORIENTATIONS = list(product((False, True), (1, -1), (1, -1)))
"""Whether to transpose, and then the direction of the rows and of the columns."""

_SHIFTS = np.array(list(product(np.linspace(-0.125, 0.125, 13), repeat=2)))
_RAMPS = np.exp(2j * np.pi * _SHIFTS @ COARSE_FREQUENCIES.T).astype(np.complex64).view(np.float32).T
_MOST_CROPPED = 0.25

_LEAST_TOLERANCE, _MOST_TOLERANCE = 0.002, 0.4

_PAIRS_AT_ONCE = 256
_STEPS, _LONGEST_STEP, _NUDGE = 3, 0.08, 1e-3


def _reorderings() -> np.ndarray:
    """For each orientation, where each coarse frequency comes from, among them and then their conjugates."""
    places = {tuple(pair): place for place, pair in enumerate([*COARSE_FREQUENCIES, *-COARSE_FREQUENCIES])}
    return np.array(
        [
            [places[tuple(pair[::-1] if transpose else pair)] for pair in COARSE_FREQUENCIES * directions]
            for transpose, *directions in _ORIENTATIONS
        ]
    )


_REORDERINGS = _reorderings()


def rough_alignment(phases: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For pairs of signatures' phases, the best coherence in each orientation, and the pose that has it."""
    shape = len(phases), len(_ORIENTATIONS)
    coherences, shifts = np.empty(shape), np.empty(shape, int)
    for start in range(0, len(phases), _PAIRS_AT_ONCE):
        part = slice(start, start + _PAIRS_AT_ONCE)
        own, other = (PHASORS[each[part, : len(COARSE_FREQUENCIES)]] for each in (phases, known))
        cross = np.hstack([own, own.conj()]).take(_REORDERINGS, axis=1) * other.conj()[:, None]
        sums = (cross.view(np.float32).reshape(-1, len(_RAMPS)) @ _RAMPS).reshape(*cross.shape[:2], -1)
        counts = np.minimum(np.count_nonzero(own, axis=1), np.count_nonzero(other, axis=1))
        shifts[part] = sums.argmax(axis=2)
        best = np.take_along_axis(sums, shifts[part, :, None], axis=2)[..., 0]
        coherences[part] = best / np.maximum(counts, 1)[:, None]
    return coherences, np.arange(len(_ORIENTATIONS)) * len(_SHIFTS) + shifts


def are_copies(views: Sequence[View], known: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Whether each thumbnail, from its rough pose, can be aligned with its signature in ``known``."""
    orientations, shifts = np.divmod(poses, len(_SHIFTS))
    turned = [_turned(view, *_ORIENTATIONS[way]) for view, way in zip(views, orientations, strict=True)]
    alike = grouped(range(len(turned)), lambda pair: turned[pair].grey.shape)
    matched = np.zeros(len(views), bool)
    for pairs in alike.values():
        for part in np.array_split(pairs, -(-len(pairs) // _PAIRS_AT_ONCE)):
            matched[part] = _confirmed([turned[pair] for pair in part], known[part], _SHIFTS[shifts[part]])
    return matched


def _turned(view: View, transpose: bool, down: int, across: int) -> View:
    grey, shape = (view.grey.T, view.shape[::-1]) if transpose else (view.grey, view.shape)
    return View(grey[::down, ::across], shape)


def _confirmed(views: Sequence[View], known: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Try each picture as the whole of the known one, as a crop of it, and as a crop that was resized."""
    stack, shapes = centred(np.array([view.grey for view in views])), np.array([view.shape for view in views])
    target = PHASORS[known["phases"]] * measurable(shapes)
    same, ratios = np.ones(shapes.shape), shapes / known["shape"]
    cropped = (ratios != 1).any(axis=1) & (np.abs(ratios - 1) < _MOST_CROPPED).all(axis=1)
    # Zooming would make copies of all discs, or of all squares.
    attempts = (True, same, False), (cropped, ratios, False), (~_is_plain(stack), same, True)
    matched = np.zeros(len(views), bool)
    for applies, zooms, free_zoom in attempts:
        if (rows := applies & ~matched).any():
            warps = np.stack([shifts[rows], zooms[rows]], axis=2)
            for _ in range(_STEPS):
                warps += _step(stack[rows], target[rows], warps, free_zoom)
            matched[rows] = _agree(stack[rows], target[rows], warps, shapes[rows])
    return matched


def _is_plain(stack: np.ndarray) -> np.ndarray:
    """Whether each is a shape of one tone on a background of another, such as a digit or a silhouette."""
    low, high = stack.min(axis=(1, 2), keepdims=True), stack.max(axis=(1, 2), keepdims=True)
    # Resampling overshoots at edges, so the two tones are not quite the extremes.
    extreme = np.minimum(stack - low, high - stack) <= 0.15 * (high - low)
    flat = np.abs(np.diff(stack, axis=2, prepend=0)) <= 0.002 * (high - low)
    return (extreme & flat).mean(axis=(1, 2)) > 0.6


def _step(stack: np.ndarray, target: np.ndarray, warps: np.ndarray, free_zoom: bool) -> np.ndarray:
    """A Gauss-Newton step for ``warps`` (pictures, axis, shift and zoom), towards the target's phases."""

    def basis(axis: int, nudge: np.ndarray | float = 0) -> np.ndarray:
        return waves(stack.shape[1 + axis], COARSE, *(warps[:, axis] + nudge).T)

    down, across, nudges = basis(0), basis(1), _NUDGE * np.eye(2)[: 1 + free_zoom]
    here = spectrum(stack, down, across, COARSE_FREQUENCIES)
    moved = [spectrum(stack, basis(0, nudge), across, COARSE_FREQUENCIES) for nudge in nudges]
    moved += [spectrum(stack, down, basis(1, nudge), COARSE_FREQUENCIES) for nudge in nudges]
    slopes = np.angle(np.stack(moved, axis=1) * here.conj()[:, None]) / _NUDGE
    wanted = target[:, : len(COARSE_FREQUENCIES)]
    errors = np.angle(wanted * here.conj())

    # Weak coefficients and large errors are the least reliable.
    strengths = np.abs(here) * np.hypot(*COARSE_FREQUENCIES.T)
    strengths = np.minimum(strengths, np.median(strengths, axis=1, keepdims=True))
    weights = strengths**2 * np.abs(wanted) * (1 + np.cos(errors))
    weighted = slopes * (weights / (weights.sum(axis=1, keepdims=True) + 1e-30))[:, None]
    curvature = weighted @ slopes.swapaxes(1, 2) + 0.01 * np.eye(len(moved))
    step = np.zeros(warps.shape)
    solution = np.linalg.solve(curvature, weighted @ errors[..., None])
    step[..., : len(nudges)] = solution.reshape(len(step), 2, -1)
    return step.clip(-_LONGEST_STEP, _LONGEST_STEP)


def _agree(stack: np.ndarray, target: np.ndarray, warps: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Whether the phases differ by no more than compression could explain, and far less than by chance."""
    down, across = (waves(stack.shape[1 + axis], FINE, *warps[:, axis].T) for axis in range(2))
    found, used = spectrum(stack, down, across, FREQUENCIES), target != 0
    counts = np.maximum(used.sum(axis=1), 1)
    mismatch = 1 - (np.cos(np.angle(target * found.conj())) * used).sum(axis=1) / counts

    edges = np.diff(stack, axis=1, prepend=stack[:, :1]) ** 2 + np.diff(stack, prepend=stack[..., :1]) ** 2
    contrast, areas = edges.mean(axis=(1, 2), dtype=float), shapes.prod(axis=1)
    # JPEG's error in a pixel is a few grey levels, and more beside sharp edges.
    error = 3 / 255 + 0.1 * np.sqrt(contrast * stack[0].size / areas)
    noise = ((1.5 * error / WINDOW) ** 2 / areas)[:, None]
    explained = (noise / (noise + 2 * np.abs(found) ** 2) * used).sum(axis=1) / counts
    # Different outlines can be much alike, and different textures cannot. This is 0.5 for noise.
    textured = contrast**2 / ((edges**2).mean(axis=(1, 2), dtype=float) + 1e-30)
    # The fewer the phases, the better those of different pictures can agree.
    limit = _MOST_TOLERANCE * (counts / len(FREQUENCIES)) ** 2
    return mismatch <= np.minimum(_LEAST_TOLERANCE + explained + 0.3 * textured**2, limit)
