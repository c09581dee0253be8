"""The steps that train the network, and that give it its vote.

As a rule the network is *stacked*: it trains on all the images, the trees read its scores, and it has its
usual vote. Short training on varied crops, and the noise that the trees' images get, keep those scores
near its scores on new images.

That fails where it fits its labels too well, with a pretrained encoder or a few strokes, and beside a
backbone, whose held-out scores the trees would then neglect. There the network only votes. Given full masks,
it trains without one fold at first, its vote is checked on that fold, and it goes on with all the images.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from msmodels.imaging.image_set import ImageSet
from msmodels.model_file.records import record
from msmodels.pretrained.encoder import EncoderFile
from msmodels.runner import InMemory, Lazy
from msmodels.stacking.cascade import table_at
from msmodels.stacking.context.lattice import Layer
from msmodels.stacking.context.maps import CERTAIN
from msmodels.stacking.tiling.storage import allocate
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.stacking.training.candidates import Plan, block_folds
from msmodels.stacking.training.sampling import Samples
from msmodels.stacking.training.steps import Preparation, Sampled, TrainingState, training_mask
from msmodels.stacking.training.votes import PRETRAINED_VOTE, SCRATCH_VOTE, best_vote
from msmodels.stacking.unet import fitting
from msmodels.stacking.unet.crops import Examples
from msmodels.stacking.unet.descent import Descent
from msmodels.stacking.unet.fitting import NetworkPlan
from msmodels.stacking.unet.network import UNet
from msmodels.stacking.unet.scores import NetworkScores, probabilities
from msmodels.threads import thread_map

_OPEN_IMAGES = 128


@dataclass(frozen=True)
class HeldOutFold:
    """The ``number`` of the fold that the network does without at first, and whether it is made of blocks."""

    number: int
    within_image: bool

    @classmethod
    def of(cls, plan: Plan, samples: Samples) -> "HeldOutFold | None":
        """The fold that best leaves every class on both sides, unless none leaves any."""
        counts = np.zeros((plan.n_folds, plan.n_classes))
        np.add.at(counts, (samples.folds, samples.labels), 1)
        merits = np.log1p(np.minimum(counts, counts.sum(axis=0) - counts)).sum(axis=1)
        return cls(int(merits.argmax()), plan.within_image) if merits.any() else None

    def hidden_from(self, mask: np.ndarray) -> np.ndarray:
        """An image's mask without the fold's blocks. Whole images are left out with their samples."""
        if not self.within_image:
            return mask
        kept = allocate(mask.shape, mask.dtype)
        for box, fold in block_folds(mask.shape):
            kept[box] = -1 if fold == self.number else mask[box]
        return kept


@dataclass(frozen=True)
class NetworkData:
    """All that the network depends on, and no setting of the trees."""

    plan: NetworkPlan
    images: ImageSet
    preparation: Preparation
    samples: Lazy[Samples]

    def examples(self, without: HeldOutFold | None = None) -> Examples:
        @lru_cache(_OPEN_IMAGES)
        def example(row: int) -> tuple[TiledImage, np.ndarray]:
            mask = training_mask(self.images, row)
            return self.preparation.plain_image(self.images, row), without.hidden_from(
                mask
            ) if without else mask

        return example


@record("segmenter.network-training")
@dataclass(frozen=True)
class NetworkTraining:
    """The ``untrained`` scores, and the descent so far. Only the latter changes, and is stored again.

    The optimiser's ``moments`` lie apart from the ``network``, since applying it does not need them.
    """

    untrained: Lazy[NetworkScores]
    has_encoder: bool
    network: Lazy[UNet]
    moments: Lazy[tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]]

    @classmethod
    def at(cls, descent: Descent, untrained: Lazy[NetworkScores], has_encoder: bool) -> "NetworkTraining":
        return cls(
            untrained, has_encoder, InMemory(descent.network), InMemory((descent.means, descent.squares))
        )

    def descent(self) -> Descent:
        return Descent(self.network.load(), *self.moments.load())

    def load(self) -> NetworkScores:
        return replace(self.untrained.load(), network=self.network.load())


def start_network(
    data: NetworkData, encoder: EncoderFile | None, n_jobs: int | None = None
) -> NetworkTraining:
    """Make a random network for these images."""
    scores = fitting.untrained(
        data.plan, data.examples(), data.samples.load(), encoder.read() if encoder else None
    )
    return NetworkTraining.at(Descent.start(scores.network), InMemory(scores), encoder is not None)


def train_network(
    steps: range,
    training: NetworkTraining,
    data: NetworkData,
    cycle: range,
    without: HeldOutFold | None,
    n_jobs: int | None = None,
) -> NetworkTraining:
    """Take some ``steps`` of a ``cycle``, over which the learning rate rises and falls."""
    samples, scores, descent = data.samples.load(), training.untrained.load(), training.descent()
    if without:
        samples = samples[samples.folds != without.number]
    descent = fitting.train(data.plan, scores, descent, data.examples(without), samples, steps, cycle, n_jobs)
    return NetworkTraining.at(descent, training.untrained, training.has_encoder)


def score_network(
    network: Lazy[NetworkScores], data: NetworkData, fold: int, n_jobs: int | None = None
) -> Lazy[np.ndarray]:
    """The network's probabilities at the samples of a fold, (classes, samples)."""
    samples, scores = data.samples.load(), network.load()
    samples = samples[samples.folds == fold]

    def planes_at_samples(row: int) -> np.ndarray:
        image = replace(data.preparation.plain_image(data.images, row), features=(scores,))
        return table_at(
            image,
            lambda _, features: [Layer(features[0][0], features[1])],
            samples.of_image(row).positions,
            n_jobs,
        )

    return InMemory(
        probabilities(np.hstack(thread_map(planes_at_samples, np.unique(samples.images).tolist(), n_jobs)))
    )


@dataclass(frozen=True)
class TrainedNetwork:
    """``held_out`` is what `score_network` found on a ``fold``, before the network trained on it."""

    scores: NetworkTraining
    stacked: bool
    fold: int | None = None
    held_out: Lazy[np.ndarray] | None = None


def add_vote(
    network: TrainedNetwork, sampled: Sampled, state: TrainingState, n_jobs: int | None = None
) -> TrainingState:
    """Give the network its share in each candidate's final likelihoods."""
    samples, candidates = sampled.samples.load(), []
    usual = PRETRAINED_VOTE if network.scores.has_encoder else SCRATCH_VOTE
    for candidate in state.candidates.load():
        vote = usual
        if network.held_out and candidate.held_out is not None:
            held = samples.folds == network.fold
            trees = candidate.held_out[:, held] / np.float32(CERTAIN)
            vote = best_vote(usual, trees, network.held_out.load(), samples[held], sampled.plan.positive)
        candidates.append(candidate.with_vote(vote))
    return replace(state, candidates=InMemory(tuple(candidates)), network=network.scores)
