"""The order of the steps that train a segmenter, for both its ``fit`` and the flow."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.image_set import ImageSet
from msmodels.imaging.steps import normalize
from msmodels.reading.masks.coding import MaskCoding
from msmodels.runner import Lazy, Runner
from msmodels.stacking.backbone.patches import Patches
from msmodels.stacking.backbone.probe import Probe
from msmodels.stacking.config import SegmenterConfig
from msmodels.stacking.training import steps
from msmodels.stacking.training.candidates import folds_to_fit
from msmodels.stacking.training.steps import Batch, Sampled, TrainingState
from msmodels.stacking.unet.fitting import NetworkPlan, steps_for

if TYPE_CHECKING:
    from msmodels.stacking.segmenter import MSSLSegmenter

_BATCHES = 8
_BATCH_PIXELS = 2**21, 2**24  # The least and the most.
_FOLD_BLOCKS = 6  # The most tasks that share a stage's folds.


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
    sampled = _with_network(sampled, images, state.upright, run)
    parts = pixel_batches(images, run)
    batches = Batch.consecutive(parts, run.map(steps.describe_pixels, parts, sampled.preparation))
    probe, batches = _with_backbone(batches, images, sampled, run)
    while state.depth < config.n_stages:
        batches = run.map(steps.add_context, batches, sampled, state)
        folds = folds_to_fit(sampled.plan, state.depth + 1)
        blocks = run.blocks(folds, math.ceil(len(folds) / _FOLD_BLOCKS))
        fits = run.map(steps.fit_classifiers, blocks, batches, sampled, state.depth + 1)
        state = run(steps.score_stage, fits, batches, sampled, state)
    model = run(steps.assemble, segmenter, images, sampled, state, probe, coding)
    return Trained(model, batches, sampled, state)


def pixel_batches(images: ImageSet, run: Runner) -> list[ImageSet]:
    """A few batches for a cluster to share, each worth a task and cheap to repeat after a crash."""
    return run.batches(images, np.clip(images.sizes.sum() / _BATCHES, *_BATCH_PIXELS))


def _labelled(images: ImageSet) -> ImageSet:
    if np.count_nonzero(images.class_sizes) < 2:
        raise InputError(
            "The masks label fewer than two classes, so there is nothing to tell apart. "
            "Label some background as well."
        )
    return images.with_labels()


def _with_network(sampled: Sampled, images: ImageSet, upright: bool, run: Runner) -> Sampled:
    """With the small network among the features. By default a backbone takes its place."""
    config, n_steps = sampled.plan.config, sampled.plan.config.network_steps
    if n_steps is None:
        n_steps = 0 if config.backbone else steps_for(int(images.sizes.sum()))
    if not n_steps:
        return sampled
    plan = NetworkPlan(n_steps, sampled.plan.positive, upright, config.seed)
    network = run(steps.train_network, images, sampled.preparation, sampled.samples, plan)
    return replace(sampled, preparation=replace(sampled.preparation, network=network))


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
