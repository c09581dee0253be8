"""The steps of training. The estimator runs them in memory, and the flow runs them as cached tasks.

    plan = Plan.make(...)
    samples = draw_samples(...) for each image
    tracks = first_tracks(...)
    for each stage:
        tables = advance(...) for each image
        fits = fit_folds(...)
        tracks = add_stage(...)
    cascades = conclude(...)

A stage is trained on maps made by classifiers that never saw the image, so it learns from the kind of
mistakes that it will meet.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from msmodels.boosting.trees import Trees
from msmodels.errors import InputError
from msmodels.evaluation.segmentation import expected_overlap
from msmodels.evaluation.splits import fold_ids
from msmodels.imaging.groups import Column
from msmodels.model_file.records import record
from msmodels.scale_space.boxes import Box, Shape, whole
from msmodels.stacking.backbone.scores import leaning_on_guide
from msmodels.stacking.cascade import Cascade, View
from msmodels.stacking.config import SegmenterConfig
from msmodels.stacking.learners import Folds
from msmodels.stacking.tiled_image import TiledImage
from msmodels.stacking.training.sampling import Samples, draw_pixels
from msmodels.stacking.training.thresholds import tune_bias
from msmodels.threads import thread_map

TOTAL_SAMPLES = 150_000
LEAST_VIEW_GAIN = 0.01

BY_BLOCKS = -1
"""In place of an image's fold: there are too few images, so its blocks are dealt to the folds."""

# From the third stage on, a fold is judged by classifiers that learned to correct maps which were made with
# its help, and they overshoot on it. That hides about this much overlap a stage, which new images do gain.
_HIDDEN_GAIN = 0.01
_LEAST_GROUPS = 3
_BLOCKS_ACROSS = 6
_BLOCK_FOLDS = 4


@record("segmenter.plan")
@dataclass(frozen=True)
class Plan:
    """How one set of images is trained on. ``folds`` has an entry for each image."""

    recipe: SegmenterConfig
    n_classes: int
    positive: int | None
    folds: np.ndarray

    @classmethod
    def make(
        cls, recipe: SegmenterConfig, class_sizes: np.ndarray, positive: int | None, groups: Column
    ) -> "Plan":
        """``groups`` names each image's group. Of two classes the rarer is positive, unless one is given."""
        if np.count_nonzero(class_sizes) < 2:
            raise InputError(
                "The masks label fewer than two classes, so there is nothing to tell apart. "
                "Label some background as well."
            )
        if positive is None and len(class_sizes) == 2:
            positive = int(class_sizes[1] <= class_sizes[0])
        count = len(groups)
        folds = fold_ids(recipe.learner.max_folds or count, count, groups=groups, seed=recipe.seed)
        if folds.max() + 1 < _LEAST_GROUPS:
            folds[:] = BY_BLOCKS
        return cls(recipe, len(class_sizes), positive, folds)

    @property
    def within_image(self) -> bool:
        return bool(self.folds[0] == BY_BLOCKS)

    @property
    def n_folds(self) -> int:
        return _BLOCK_FOLDS if self.within_image else int(self.folds.max()) + 1

    def regions(self, image: int, shape: Shape) -> list[tuple[Box, int]]:
        """The parts of an image, each with its fold. Neighbouring blocks never share one."""
        if not self.within_image:
            return [(whole(shape), int(self.folds[image]))]
        rows, columns = (np.linspace(0, size, _BLOCKS_ACROSS + 1).astype(int).tolist() for size in shape[1:])
        return [
            (
                (slice(0, shape[0]), slice(*rows[i : i + 2]), slice(*columns[j : j + 2])),
                (2 * i + j) % _BLOCK_FOLDS,
            )
            for i, j in np.ndindex(_BLOCKS_ACROSS, _BLOCKS_ACROSS)
        ]


@record("segmenter.trial")
@dataclass(frozen=True)
class Trial:
    """How a stage does out of fold: its overlap, with the ``bias`` on its margins that gives it.

    ``confidences`` holds the `expected_overlap` of each image that has the class in question.
    """

    overlap: float
    bias: np.ndarray
    confidences: np.ndarray


@record("segmenter.track")
@dataclass(frozen=True)
class CandidateCascade:
    """A cascade in training. ``without_fold`` holds its newest stage refitted without each fold."""

    cascade: Cascade
    without_fold: tuple[Trees, ...] = ()
    trials: tuple[Trial, ...] = ()
    growing: bool = True

    @property
    def best_depth(self) -> int:
        """The number of stages that should do best on new images."""
        worth = [trial.overlap + _HIDDEN_GAIN * max(0, depth - 1) for depth, trial in enumerate(self.trials)]
        return int(np.argmax(worth)) + 1

    @property
    def best(self) -> Trial:
        return self.trials[self.best_depth - 1]


def draw_samples(plan: Plan, image: int, mask: np.ndarray) -> Samples:
    """Stratified samples of the image's ``mask`` (planes, rows, columns) of class numbers."""
    recipe = plan.recipe
    total = recipe.samples_per_image or -(-TOTAL_SAMPLES // len(plan.folds))
    rng = np.random.default_rng([recipe.seed, image])
    positions, labels, weights = draw_pixels(mask, plan.n_classes, total, recipe.learner.balance, rng)
    _, rows, columns = np.unravel_index(positions, mask.shape)
    folds = np.empty(len(positions), np.int32)
    for (_, down, across), fold in plan.regions(image, mask.shape):
        folds[(down.start <= rows) & (across.start <= columns)] = fold
    return Samples(np.full(len(positions), image, np.int32), positions, labels, weights, folds)


def first_tracks(plan: Plan, framing: bool) -> tuple[CandidateCascade, ...]:
    """A cascade for each view that can be judged. The frame takes several images in which `place_matters`."""
    recipe = plan.recipe
    views: list[View] = ["isotropic", "upright"] if recipe.tuned else ["upright"]
    if recipe.tuned and framing and not plan.within_image:
        views.append("framed")
    return tuple(
        CandidateCascade(Cascade(recipe.learner, recipe.context, plan.n_classes, view)) for view in views
    )


def advance(
    plan: Plan,
    tracks: Sequence[CandidateCascade],
    image: int,
    scene: TiledImage,
    positions: np.ndarray,
    earlier: np.ndarray | None,
    maps: np.ndarray | None,
    n_jobs: int | None = None,
) -> list[np.ndarray]:
    """For each growing track, the next stage's features at the image's samples, (features, samples).

    The newest stage's out-of-fold likelihoods are written to ``maps``, (tracks, classes, *scene.shape),
    from the ``earlier`` ones. Either is ``None`` while there is no such stage.
    """
    scene = scene.with_planes()
    tables = []
    for number, track in enumerate(tracks):
        if track.growing:
            cascade = track.cascade
            before, after = (None if stack is None else stack[number] for stack in (earlier, maps))
            if after is not None:
                regions = [(box, track.without_fold[fold]) for box, fold in plan.regions(image, scene.shape)]
                cascade.classify(scene, len(cascade.stages) - 1, before, regions, after, n_jobs)
            tables.append(cascade.table(scene, after, positions, n_jobs))
    return tables


def folds_to_fit(plan: Plan, depth: int) -> range:
    """The folds that stage number ``depth`` leaves out in turn, after −1 for the fit on all samples."""
    return range(-1, plan.n_folds if plan.recipe.scored or depth < plan.recipe.n_stages else 0)


def fit_folds(
    plan: Plan,
    depth: int,
    tables: Sequence[np.ndarray],
    samples: Samples,
    folds: Folds,
    n_jobs: int | None = None,
) -> list[list[Trees]]:
    """Each growing track's classifiers, from the tables that `advance` gave for each image, side by side."""
    return plan.recipe.learner.fit(tables, samples, plan.n_classes, folds, depth, plan.recipe.seed, n_jobs)


def add_stage(
    plan: Plan,
    tracks: Sequence[CandidateCascade],
    tables: Sequence[np.ndarray],
    fits: Iterable[Sequence[Trees]],
    samples: Samples,
    n_jobs: int | None = None,
) -> tuple[CandidateCascade, ...]:
    """Extend each growing track by what `fit_folds` made of its table, and judge whether to go on."""
    pending = zip((track for track in tracks if track.growing), tables, fits, strict=True)
    extended = iter(thread_map(lambda job: _grown(plan, *job, samples), pending, n_jobs))
    grown = [next(extended) if track.growing else track for track in tracks]
    return _worth_keeping(grown) if len(grown[0].trials) == 1 else tuple(grown)


def conclude(plan: Plan, tracks: Sequence[CandidateCascade]) -> tuple[CandidateCascade, ...]:
    """The tracks worth keeping, cut to their best stage, with its thresholds built into its leaves."""
    finished = []
    for track in _worth_keeping(tracks):
        stages = track.cascade.stages[: track.best_depth if plan.recipe.choose_stages else None]
        if plan.recipe.tuned:
            stages = (*stages[:-1], stages[-1].plus(track.trials[len(stages) - 1].bias))
        finished.append(
            CandidateCascade(replace(track.cascade, stages=stages), trials=track.trials, growing=False)
        )
    return tuple(finished)


def _worth_keeping(tracks: Sequence[CandidateCascade]) -> tuple[CandidateCascade, ...]:
    """A track that ignores the frame, and one that uses it if that clearly helps. Simpler views win ties."""
    plain, *others = tracks
    for track in others:
        if track.best.overlap > plain.best.overlap + LEAST_VIEW_GAIN:
            if track.cascade.view == "framed":
                return plain, track
            plain = track
    return (plain,)


def _grown(
    plan: Plan, track: CandidateCascade, table: np.ndarray, fits: Sequence[Trees], samples: Samples
) -> CandidateCascade:
    recipe, depth = plan.recipe, len(track.cascade.stages) + 1
    trees, *without_fold = fits
    trials = track.trials
    if recipe.scored:
        margins = np.empty((trees.leaves.shape[-1], table.shape[1]), np.float32)
        for fold, partial in enumerate(without_fold):
            (used, compact), members = partial.compacted, np.flatnonzero(samples.folds == fold)
            margins[:, members] = compact.margins(table.take(members, axis=1)[used])
        if recipe.backbone and recipe.tuned:
            (trees, *without_fold), margins = leaning_on_guide(fits, margins, table, samples, plan.positive)
        bias, overlap = tune_bias(margins, samples.labels, samples.weights, plan.positive)
        likelihoods = recipe.learner.likelihoods(margins + bias[:, None] * recipe.tuned)
        trials += (Trial(overlap, bias, _confidences(plan, likelihoods, samples)),)
    track = CandidateCascade(
        replace(track.cascade, stages=(*track.cascade.stages, trees)), tuple(without_fold), trials
    )
    stalled = recipe.choose_stages and track.best_depth < depth
    return replace(track, growing=depth < recipe.n_stages and not stalled)


def _confidences(plan: Plan, likelihoods: np.ndarray, samples: Samples) -> np.ndarray:
    shown = samples.images if plan.positive is None else samples.images[samples.labels == plan.positive]
    spans = (slice(*np.searchsorted(samples.images, [image, image + 1])) for image in np.unique(shown))
    return np.array(
        [expected_overlap(likelihoods[:, own], plan.positive, samples.weights[own]) for own in spans]
    )
