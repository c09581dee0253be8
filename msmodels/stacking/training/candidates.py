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
from msmodels.stacking.blend import SURE, Blend
from msmodels.stacking.cascade import Cascade, SpatialView
from msmodels.stacking.config import SegmenterConfig
from msmodels.stacking.context.maps import as_map
from msmodels.stacking.learners import BoostedTrees, Folds
from msmodels.stacking.score_sources import Stage, with_votes
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.stacking.training.sampling import Samples, draw_pixels
from msmodels.stacking.training.thresholds import tune_bias
from msmodels.threads import thread_map

TOTAL_SAMPLES = 150_000
LEAST_VIEW_GAIN = 0.01

BY_BLOCKS = -1
"""In place of an image's fold: there are too few images, so its blocks are shared among the folds."""

_FEW_LABELS = 20_000
_LEAST_GROUPS = 3
_BLOCKS_ACROSS = 6
_BLOCK_FOLDS = 4


@record("segmenter.plan")
@dataclass(frozen=True)
class Plan:
    """How one set of images is trained on. ``folds`` has an entry for each image.

    ``from_strokes`` says that most pixels are unlabelled. Strokes and corrections are no fair sample of an
    image, so they set no thresholds. With ``few_labels`` the last two stages are averaged.
    """

    config: SegmenterConfig
    n_classes: int
    positive: int | None
    folds: np.ndarray
    from_strokes: bool = False
    few_labels: bool = False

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

    def for_strokes(self, labelled: int) -> "Plan":
        """The plan for strokes that cover so many pixels."""
        learner = self.config.learner
        if not isinstance(learner, BoostedTrees):
            return self
        if labelled >= _FEW_LABELS:
            return replace(self, from_strokes=True)
        config = replace(self.config, learner=learner.for_few_labels(labelled))
        return replace(self, config=config, from_strokes=True, few_labels=True)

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
        """The parts of an image, each with its fold."""
        return block_folds(shape) if self.within_image else [(whole(shape), int(self.folds[number]))]


def block_folds(shape: Shape) -> list[tuple[Box, int]]:
    """The blocks of an image, each with its fold. Neighbouring blocks never share one."""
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
    """A cascade in training. ``without_fold`` holds its newest stage refitted without each fold.

    ``held_out`` holds what those make of the samples in their folds: likelihood maps, (classes, samples).
    """

    cascade: Cascade
    without_fold: tuple[Stage, ...] = ()
    scores: tuple[StageScore, ...] = ()
    held_out: np.ndarray | None = None

    def with_vote(self, vote: float) -> "CandidateCascade":
        blend = replace(self.cascade.blend, vote=vote, sure=SURE)
        return replace(self, cascade=replace(self.cascade, blend=blend))

    @property
    def finished(self) -> Cascade:
        """The cascade, with any thresholds built into the leaves of its last stage."""
        *earlier, last = self.cascade.stages
        return replace(
            self.cascade, stages=(*earlier, last.plus(self.scores[-1].bias) if self.scores else last)
        )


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


def first_candidates(plan: Plan, upright: bool, framed: bool) -> tuple[CandidateCascade, ...]:
    """A cascade that ignores the frame, and if the images are ``framed`` alike, one that uses it."""
    config = plan.config
    views: list[SpatialView] = ["upright", "framed"] if upright else ["isotropic", "centred"]
    return tuple(
        CandidateCascade(
            Cascade(
                config.learner, config.context, plan.n_classes, view, blend=Blend(averaged=plan.few_labels)
            )
        )
        for view in views[: 1 + framed]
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
    """For each candidate, the next stage's features at the image's samples, (features, samples).

    The newest stage's out-of-fold likelihoods are written to ``maps``, (candidates, classes, *image.shape),
    from the ``earlier`` ones. Either is ``None`` while there is no such stage.
    """
    image = image.with_planes()
    tables = []
    for index, candidate in enumerate(candidates):
        cascade = candidate.cascade
        before, after = (None if stack is None else stack[index] for stack in (earlier, maps))
        if after is not None:
            regions = [(box, candidate.without_fold[fold]) for box, fold in plan.regions(number, image.shape)]
            cascade.classify(image, len(cascade.stages) - 1, before, regions, after, n_jobs)
        tables.append(cascade.table(image, after, positions, n_jobs))
    return tables


def folds_to_fit(plan: Plan, depth: int) -> range:
    """The folds that stage number ``depth`` leaves out in turn, after −1 for the fit on all samples."""
    return range(-1, plan.n_folds if plan.config.tuned or depth < plan.config.n_stages else 0)


def fit_folds(
    plan: Plan,
    depth: int,
    tables: Sequence[np.ndarray],
    samples: Samples,
    folds: Folds,
    n_jobs: int | None = None,
) -> list[list[Trees]]:
    """Each candidate's classifiers, from its table of features at all the samples."""
    return plan.config.learner.fit(tables, samples, plan.n_classes, folds, depth, plan.config.seed, n_jobs)


def add_stage(
    plan: Plan,
    candidates: Sequence[CandidateCascade],
    tables: Sequence[np.ndarray],
    fits: Iterable[Sequence[Trees]],
    samples: Samples,
    n_jobs: int | None = None,
) -> tuple[CandidateCascade, ...]:
    """Extend each candidate by what `fit_folds` made of its table.

    After the first stage and the last, the one that uses the frame is dropped unless that clearly helps.
    """
    jobs = zip(candidates, tables, fits, strict=True)
    plain, *framed = thread_map(lambda job: _with_stage(plan, *job, samples), jobs, n_jobs)
    if len(plain.scores) in (1, plan.config.n_stages):
        framed = [
            each for each in framed if each.scores[-1].overlap > plain.scores[-1].overlap + LEAST_VIEW_GAIN
        ]
    return plain, *framed


def _with_stage(
    plan: Plan, candidate: CandidateCascade, table: np.ndarray, fits: Sequence[Trees], samples: Samples
) -> CandidateCascade:
    config = plan.config
    stages: Sequence[Stage] = fits
    scores, held_out = candidate.scores, None
    if config.tuned:
        margins = np.empty((fits[0].n_outputs, table.shape[1]), np.float32)
        for fold, partial in enumerate(fits[1:]):
            (used, compact), members = partial.compacted, np.flatnonzero(samples.folds == fold)
            margins[:, members] = compact.margins(table.take(members, axis=1)[used])
        stages, margins = with_votes(fits, margins, table, plan.n_score_sources, samples, plan.positive)
        bias, overlap = tune_bias(margins, samples.labels, samples.weights, plan.positive, plan.from_strokes)
        likelihoods = config.learner.likelihoods(margins + bias[:, None])
        scores += (StageScore(overlap, bias, _confidences(plan, likelihoods, samples)),)
        held_out = as_map(likelihoods)
    trees, *without_fold = stages
    return CandidateCascade(
        replace(candidate.cascade, stages=(*candidate.cascade.stages, trees)),
        tuple(without_fold),
        scores,
        held_out,
    )


def _confidences(plan: Plan, likelihoods: np.ndarray, samples: Samples) -> np.ndarray:
    shown = samples.images if plan.positive is None else samples.images[samples.labels == plan.positive]
    spans = (slice(*np.searchsorted(samples.images, [image, image + 1])) for image in np.unique(shown))
    return np.array(
        [expected_overlap(likelihoods[:, own], plan.positive, samples.weights[own]) for own in spans]
    )
