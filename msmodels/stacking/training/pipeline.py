"""The order of the steps that train a segmenter, for both its ``fit`` and the flow."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.image_set import ImageSet
from msmodels.imaging.steps import normalize
from msmodels.pretrained.encoder import EncoderFile
from msmodels.reading.masks.coding import MaskCoding
from msmodels.runner import Lazy, Runner
from msmodels.stacking.backbone.patches import Patches
from msmodels.stacking.backbone.probe import Probe
from msmodels.stacking.config import SegmenterConfig
from msmodels.stacking.training import steps
from msmodels.stacking.training.candidates import folds_to_fit
from msmodels.stacking.training.network import (
    HeldOutFold,
    NetworkData,
    NetworkTraining,
    TrainedNetwork,
    add_vote,
    score_network,
    start_network,
    train_network,
)
from msmodels.stacking.training.steps import Batch, Sampled, TrainingState
from msmodels.stacking.unet.fitting import NetworkPlan, steps_for

if TYPE_CHECKING:
    from msmodels.stacking.segmenter import MSSLSegmenter

_BATCHES = 8
_BATCH_PIXELS = 2**21, 2**24  # The least and the most.
_FOLD_BLOCKS = 6  # The most tasks that share a stage's folds.
_SMALL_BLOCK, _LARGE_BLOCK = 300, 50  # The steps in one task, which is all that an interruption can lose.


@dataclass(frozen=True)
class Trained:
    """A fitted segmenter, with what `steps.add_context` needs to give its last stage's out-of-fold maps."""

    model: Lazy[MSSLSegmenter]
    batches: list[Batch]
    sampled: Sampled
    state: TrainingState


def train(
    segmenter: MSSLSegmenter, images: ImageSet, run: Runner, coding: MaskCoding | None = None
) -> Lazy[MSSLSegmenter]:
    """Fit the segmenter to images with masks. With a ``coding`` it writes masks as they were read."""
    return train_stages(segmenter, images, run, coding).model


def train_stages(
    segmenter: MSSLSegmenter, images: ImageSet, run: Runner, coding: MaskCoding | None = None
) -> Trained:
    config = SegmenterConfig.of(segmenter.get_params(deep=False))
    images = run(normalize, _labelled(images))
    sampled = run(
        steps.sample_pixels, images, config, segmenter.positive_number(steps.present_classes(images))
    )
    state = run(steps.choose_views, images, sampled)
    network = _network(sampled, images, state.upright, run)
    if network and network.stacked:
        sampled = replace(sampled, preparation=replace(sampled.preparation, network=network.scores))
    parts = pixel_batches(images, run)
    batches = Batch.consecutive(parts, run.map(steps.describe_pixels, parts, sampled.preparation))
    probe, batches = _with_backbone(batches, images, sampled, run)
    while state.depth < config.n_stages:
        batches = run.map(steps.add_context, batches, sampled, state)
        folds = folds_to_fit(sampled.plan, state.depth + 1)
        blocks = run.blocks(folds, math.ceil(len(folds) / _FOLD_BLOCKS))
        fits = run.map(steps.fit_classifiers, blocks, batches, sampled, state.depth + 1)
        state = run(steps.score_stage, fits, batches, sampled, state)
    if network:
        state = run(add_vote, network, sampled, state)
    model = run(steps.assemble, segmenter, images, sampled, state, probe, coding)
    return Trained(model, batches, sampled, state)


def pixel_batches(images: ImageSet, run: Runner) -> list[ImageSet]:
    """A few batches for a cluster to share, each worth a task and cheap to repeat after a crash."""
    return run.batches(images, np.clip(images.sizes.sum() / _BATCHES, *_BATCH_PIXELS))


def check_two_classes(count: int) -> None:
    if count < 2:
        raise InputError(
            "The masks label fewer than two classes, so there is nothing to tell apart. "
            "Label some background as well."
        )


def _labelled(images: ImageSet) -> ImageSet:
    check_two_classes(int(np.count_nonzero(images.class_sizes)))
    return images.with_labels()


def _network(sampled: Sampled, images: ImageSet, upright: bool, run: Runner) -> TrainedNetwork | None:
    """Unless it is stacked, it trains without one fold for half of its steps, and is then scored on that."""
    config, large = sampled.plan.config, sampled.plan.config.large_network
    n_steps = (
        steps_for(int(images.sizes.sum()), large) if config.network_steps is None else config.network_steps
    )
    if not n_steps:
        return None
    encoder = _encoder(config, images)
    stacked, longest_side = (
        not (encoder or config.backbone or sampled.plan.few_labels),
        max(max(grid[-2:]) for grid in images.grids),
    )
    plan = NetworkPlan(large, stacked, sampled.plan.positive, upright, longest_side, config.seed)
    data = NetworkData(plan, images, sampled.preparation, sampled.samples)
    training = run(start_network, data, encoder)

    def trained(cycle: range, without: HeldOutFold | None) -> NetworkTraining:
        blocks = run.blocks(cycle, _LARGE_BLOCK if large else _SMALL_BLOCK)
        return run.chain(train_network, blocks, training, data, cycle, without)

    if (
        stacked
        or sampled.plan.from_strokes
        or not (fold := HeldOutFold.of(sampled.plan, sampled.samples.load()))
    ):
        return TrainedNetwork(trained(range(n_steps), None), stacked)
    training = trained(range(n_steps // 2), fold)
    held_out = run(score_network, training, data, fold.number)
    return TrainedNetwork(trained(range(n_steps // 2, n_steps), None), stacked, fold.number, held_out)


def _encoder(config: SegmenterConfig, images: ImageSet) -> EncoderFile | None:
    """An encoder of photographs is for flat images with up to three channels."""
    assert images.normalization is not None, "the images are normalised first"
    suits = len(images.grids[0]) == 2 and images.normalization.channels <= 3
    return EncoderFile.find(config.encoder) if config.large_network and suits else None


def _with_backbone(
    batches: list[Batch], images: ImageSet, sampled: Sampled, run: Runner
) -> tuple[Probe | None, list[Batch]]:
    """If there is a pretrained network: its probe, and the batches with its class scores."""
    if (backbone := sampled.plan.config.backbone) is None:
        return None, batches
    patches = Patches.suiting(backbone, images.grids)
    tokens = [own for part in run.map(steps.run_backbone, batches, patches) for own in part]
    probe, scores = run(steps.probe_backbone, tokens, images, sampled, patches)
    return probe, [batch.with_class_scores(scores) for batch in batches]
