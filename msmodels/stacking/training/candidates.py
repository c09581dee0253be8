"""Candidate cascades, which grow a stage at a time, and the choice among them.

A stage is trained on maps made by classifiers that never saw the image, so it learns from the kind of
mistakes that it will meet.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from msmodels.boosting.trees import Trees
from msmodels.evaluation.segmentation import expected_overlap
from msmodels.evaluation.splits import fold_ids
from msmodels.imaging.groups import Column
from msmodels.model_file.records import record
from msmodels.scale_space.boxes import Box, Shape, whole
from msmodels.stacking.cascade import Cascade, SpatialView
from msmodels.stacking.config import SegmenterConfig
from msmodels.stacking.learners import Folds
from msmodels.stacking.score_sources import Stage, with_votes
from msmodels.stacking.tiled_image import TiledImage
from msmodels.stacking.training.sampling import Samples, draw_pixels
from msmodels.stacking.training.thresholds import tune_bias
from msmodels.threads import thread_map

TOTAL_SAMPLES = 150_000
LEAST_VIEW_GAIN = 0.01

BY_BLOCKS = -1
"""In place of an image's fold: there are too few images, so its blocks are shared among the folds."""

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

    config: SegmenterConfig
    n_classes: int
    positive: int | None
    folds: np.ndarray

    @classmethod
    def make(
        cls, config: SegmenterConfig, class_sizes: np.ndarray, positive: int | None, groups: Column
    ) -> "Plan":
        """``groups`` names each image's group. Of two classes the rarer is positive, unless one is given."""
        if positive is None and len(class_sizes) == 2:
            positive = int(class_sizes[1] <= class_sizes[0])
        count = len(groups)
        folds = fold_ids(config.learner.max_folds or count, count, groups=groups, seed=config.seed)
        if folds.max() + 1 < _LEAST_GROUPS:
            folds[:] = BY_BLOCKS
        return cls(config, len(class_sizes), positive, folds)

    @property
    def within_image(self) -> bool:
        return bool(self.folds[0] == BY_BLOCKS)

    @property
    def n_score_sources(self) -> int:
        return int(self.config.backbone is not None)

    @property
    def n_folds(self) -> int:
        return _BLOCK_FOLDS if self.within_image else int(self.folds.max()) + 1

    def regions(self, number: int, shape: Shape) -> list[tuple[Box, int]]:
        """The parts of an image, each with its fold. Neighbouring blocks never share one."""
        if not self.within_image:
            return [(whole(shape), int(self.folds[number]))]
        rows, columns = (np.linspace(0, size, _BLOCKS_ACROSS + 1).astype(int).tolist() for size in shape[1:])
        return [
            (
                (slice(0, shape[0]), slice(*rows[i : i + 2]), slice(*columns[j : j + 2])),
                (2 * i + j) % _BLOCK_FOLDS,
            )
            for i, j in np.ndindex(_BLOCKS_ACROSS, _BLOCKS_ACROSS)
        ]


@record("segmenter.stage-score")
@dataclass(frozen=True)
class StageScore:
    """How a stage does out of fold: its IoU, with the ``bias`` on its margins that gives it.

    ``confidences`` holds the `expected_overlap` of each image that has the class in question.
    """

    overlap: float
    bias: np.ndarray
    confidences: np.ndarray


@record("segmenter.candidate")
@dataclass(frozen=True)
class CandidateCascade:
    """A cascade in training. ``without_fold`` holds its newest stage refitted without each fold."""

    cascade: Cascade
    without_fold: tuple[Stage, ...] = ()
    scores: tuple[StageScore, ...] = ()
    growing: bool = True

    @property
    def best_depth(self) -> int:
        """The number of stages that should do best on new images."""
        worth = [score.overlap + _HIDDEN_GAIN * max(0, depth - 1) for depth, score in enumerate(self.scores)]
        return int(np.argmax(worth)) + 1

    @property
    def best(self) -> StageScore:
        return self.scores[self.best_depth - 1]


def draw_samples(plan: Plan, number: int, mask: np.ndarray) -> Samples:
    """Stratified samples of the image's ``mask`` (planes, rows, columns) of class numbers."""
    config = plan.config
    total = config.samples_per_image or -(-TOTAL_SAMPLES // len(plan.folds))
    rng = np.random.default_rng([config.seed, number])
    positions, labels, weights = draw_pixels(mask, plan.n_classes, total, config.learner.balance, rng)
    _, rows, columns = np.unravel_index(positions, mask.shape)
    folds = np.empty(len(positions), np.int32)
    for (_, down, across), fold in plan.regions(number, mask.shape):
        folds[(down.start <= rows) & (across.start <= columns)] = fold
    return Samples(np.full(len(positions), number, np.int32), positions, labels, weights, folds)


def first_candidates(plan: Plan, framing: bool) -> tuple[CandidateCascade, ...]:
    """A cascade for each view that can be judged. The frame takes several images in which `place_matters`."""
    config = plan.config
    views: list[SpatialView] = ["isotropic", "upright"] if config.tuned else ["upright"]
    if config.tuned and framing and not plan.within_image:
        views.append("framed")
    return tuple(
        CandidateCascade(Cascade(config.learner, config.context, plan.n_classes, view)) for view in views
    )


def next_tables(
    plan: Plan,
    candidates: Sequence[CandidateCascade],
    number: int,
    image: TiledImage,
    positions: np.ndarray,
    earlier: np.ndarray | None,
    maps: np.ndarray | None,
    n_jobs: int | None = None,
) -> list[np.ndarray]:
    """For each growing candidate, the next stage's features at the image's samples, (features, samples).

    The newest stage's out-of-fold likelihoods are written to ``maps``, (candidates, classes, *image.shape),
    from the ``earlier`` ones. Either is ``None`` while there is no such stage.
    """
    image = image.with_planes()
    tables = []
    for index, candidate in enumerate(candidates):
        if candidate.growing:
            cascade = candidate.cascade
            before, after = (None if stack is None else stack[index] for stack in (earlier, maps))
            if after is not None:
                regions = [
                    (box, candidate.without_fold[fold]) for box, fold in plan.regions(number, image.shape)
                ]
                cascade.classify(image, len(cascade.stages) - 1, before, regions, after, n_jobs)
            tables.append(cascade.table(image, after, positions, n_jobs))
    return tables


def folds_to_fit(plan: Plan, depth: int) -> range:
    """The folds that stage number ``depth`` leaves out in turn, after −1 for the fit on all samples."""
    return range(-1, plan.n_folds if plan.config.scored or depth < plan.config.n_stages else 0)


def fit_folds(
    plan: Plan,
    depth: int,
    tables: Sequence[np.ndarray],
    samples: Samples,
    folds: Folds,
    n_jobs: int | None = None,
) -> list[list[Trees]]:
    """Each growing candidate's classifiers, from its table of features at all the samples."""
    return plan.config.learner.fit(tables, samples, plan.n_classes, folds, depth, plan.config.seed, n_jobs)


def add_stage(
    plan: Plan,
    candidates: Sequence[CandidateCascade],
    tables: Sequence[np.ndarray],
    fits: Iterable[Sequence[Trees]],
    samples: Samples,
    n_jobs: int | None = None,
) -> tuple[CandidateCascade, ...]:
    """Extend each growing candidate by what `fit_folds` made of its table, and judge whether to go on."""
    pending = zip((candidate for candidate in candidates if candidate.growing), tables, fits, strict=True)
    extended = iter(thread_map(lambda job: _with_stage(plan, *job, samples), pending, n_jobs))
    grown = [next(extended) if candidate.growing else candidate for candidate in candidates]
    return _best_candidates(grown) if len(grown[0].scores) == 1 else tuple(grown)


def finished_candidates(plan: Plan, candidates: Sequence[CandidateCascade]) -> tuple[CandidateCascade, ...]:
    """The candidates worth keeping, cut to their best stage, with its thresholds built into its leaves."""
    finished = []
    for candidate in _best_candidates(candidates):
        stages = candidate.cascade.stages[: candidate.best_depth if plan.config.choose_stages else None]
        if plan.config.tuned:
            stages = (*stages[:-1], stages[-1].plus(candidate.scores[len(stages) - 1].bias))
        finished.append(
            CandidateCascade(
                replace(candidate.cascade, stages=stages), scores=candidate.scores, growing=False
            )
        )
    return tuple(finished)


def _best_candidates(candidates: Sequence[CandidateCascade]) -> tuple[CandidateCascade, ...]:
    """One that ignores the frame, and one that uses it if that clearly helps. Simpler views win ties."""
    plain, *others = candidates
    for candidate in others:
        if candidate.best.overlap > plain.best.overlap + LEAST_VIEW_GAIN:
            if candidate.cascade.view == "framed":
                return plain, candidate
            plain = candidate
    return (plain,)


def _with_stage(
    plan: Plan, candidate: CandidateCascade, table: np.ndarray, fits: Sequence[Trees], samples: Samples
) -> CandidateCascade:
    config, depth = plan.config, len(candidate.cascade.stages) + 1
    stages: Sequence[Stage] = fits
    scores = candidate.scores
    if config.scored:
        margins = np.empty((fits[0].n_outputs, table.shape[1]), np.float32)
        for fold, partial in enumerate(fits[1:]):
            (used, compact), members = partial.compacted, np.flatnonzero(samples.folds == fold)
            margins[:, members] = compact.margins(table.take(members, axis=1)[used])
        if config.tuned:
            stages, margins = with_votes(fits, margins, table, plan.n_score_sources, samples, plan.positive)
        bias, overlap = tune_bias(margins, samples.labels, samples.weights, plan.positive)
        likelihoods = config.learner.likelihoods(margins + bias[:, None] * config.tuned)
        scores += (StageScore(overlap, bias, _confidences(plan, likelihoods, samples)),)
    trees, *without_fold = stages
    candidate = CandidateCascade(
        replace(candidate.cascade, stages=(*candidate.cascade.stages, trees)), tuple(without_fold), scores
    )
    stalled = config.choose_stages and candidate.best_depth < depth
    return replace(candidate, growing=depth < config.n_stages and not stalled)


def _confidences(plan: Plan, likelihoods: np.ndarray, samples: Samples) -> np.ndarray:
    shown = samples.images if plan.positive is None else samples.images[samples.labels == plan.positive]
    spans = (slice(*np.searchsorted(samples.images, [image, image + 1])) for image in np.unique(shown))
    return np.array(
        [expected_overlap(likelihoods[:, own], plan.positive, samples.weights[own]) for own in spans]
    )
