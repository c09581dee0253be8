"""The tasks that train a segmenter. Each adds storage and a contract to the step of the same name."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from msmodels.data_contracts.segmentation import (
    CLASSIFIERS,
    CONTEXT,
    NETWORK,
    PIXEL_FEATURES,
    PIXEL_SAMPLES,
    TOKENS,
)
from msmodels.imaging.image_set import ImageSet
from msmodels.pretrained.encoder import EncoderFile
from msmodels.reading.masks.coding import MaskCoding
from msmodels.runner import Lazy
from msmodels.scale_space.boxes import extent, strips, whole
from msmodels.stacking.backbone.patches import Patches
from msmodels.stacking.backbone.probe import Probe
from msmodels.stacking.config import SegmenterConfig
from msmodels.stacking.segmenter import MSSLSegmenter
from msmodels.stacking.tiling.storage import release
from msmodels.stacking.tiling.tiled_image import TILE_PIXELS
from msmodels.stacking.training import network, steps
from msmodels.stacking.training.network import HeldOutFold, NetworkData, NetworkTraining, TrainedNetwork
from msmodels.stacking.training.steps import Batch, Preparation, Sampled, TrainingState
from msmodels.tasks.normalize import normalize
from msmodels.tasks.runtime.image_cache import cached_by_image
from msmodels.tasks.runtime.store import Ref, put_array, put_file, put_value
from msmodels.tasks.runtime.task import task
from msmodels.tasks.runtime.task_runner import TaskRunner
from msmodels.tasks.segmenter.stored import StoredImage
from msmodels.threads import thread_map


@task("samples")
def sample_pixels(images: ImageSet, config: SegmenterConfig, positive: int | None) -> Sampled:
    """Draw labelled pixels from each mask."""
    sampled = steps.sample_pixels(images, config, positive)
    samples, classes, rows = sampled.samples.load(), steps.present_classes(images), []
    for number, mask in enumerate(images.masks):
        own = samples.of_image(number)
        true = mask.flat[own.positions] == classes[own.labels]
        rows.append((len(own.labels), len(np.unique(own.positions)), true.sum()))
    PIXEL_SAMPLES.check(_by_image(images, rows, "drawn", "distinct", "true_to_mask"))
    return replace(sampled, samples=put_value(samples))


@task("orientation")
def choose_views(images: ImageSet, sampled: Sampled) -> TrainingState:
    """Decide what the cascades may know of a pixel's place."""
    return _stored(steps.choose_views(images, sampled))


@task("network start")
def start_network(data: NetworkData, encoder: EncoderFile | None) -> NetworkTraining:
    """Make a random network, over any pretrained encoder."""
    training = network.start_network(data, encoder)
    return _with_stored_descent(replace(training, untrained=put_value(training.untrained.load())))


@task("network")
def train_network(
    block: range, training: NetworkTraining, data: NetworkData, cycle: range, without: HeldOutFold | None
) -> NetworkTraining:
    """Train the network for a block of steps."""
    training = network.train_network(block, training, data, cycle, without)
    trained = training.network.load()
    layers = zip(trained.weights, trained.biases, strict=True)
    rows = [
        (number, sum(np.count_nonzero(~np.isfinite(own)) for own in layer))
        for number, layer in enumerate(layers)
    ]
    NETWORK.check(pd.DataFrame(rows, columns=["layer", "broken"]))
    return _with_stored_descent(training)


@task("network scores")
def score_network(training: NetworkTraining, data: NetworkData, fold: int) -> Ref:
    """Apply the network to the fold that it has not yet seen."""
    return put_array(network.score_network(training, data, fold).load())


@task("pixel features")
def describe_pixels(images: ImageSet, preparation: Preparation) -> tuple[StoredImage, ...]:
    """Compute each image's feature planes. All are stored at once, so memory needs no budget for them."""

    def describe(row: int) -> tuple[StoredImage, tuple[int, int, int]]:
        address, digest = images.table["pixels"].iat[row], images.table["digest"].iat[row]
        stored = StoredImage.of(preparation.image(images, row), preparation, address, digest)
        planes, box = stored.load().planes((slice(0, 1),) * 3)
        return stored, (sum(map(len, planes)), math.prod(extent(box)), min(own[0].size for own in planes))

    described, sizes = zip(*thread_map(describe, range(len(images))), strict=True)
    PIXEL_FEATURES.check(_by_image(images, sizes, "features", "pixels", "described"))
    return described


@task("backbone")
def run_backbone(batch: Batch, patches: Patches) -> list[Ref]:
    """Run the pretrained network on those images whose tokens are not in the cache."""

    def compute(rows: list[int]) -> list[np.ndarray]:
        missing = replace(batch, described=tuple(batch.described[row] for row in rows))
        return [own.load() for own in steps.run_backbone(missing, patches)]

    images = batch.source
    tokens = cached_by_image((patches, images.normalization), images.table["digest"].tolist(), compute)
    rows = [(own.shape[-1], sum(np.count_nonzero(~np.isfinite(plane)) for plane in own)) for own in tokens]
    TOKENS.check(_by_image(images, rows, "length", "broken"))
    return list(map(put_array, tokens))


@task("probe")
def probe_backbone(
    tokens: list[Ref], images: ImageSet, sampled: Sampled, patches: Patches
) -> tuple[Probe, tuple[Ref, ...]]:
    """Fit the probe, and store each image's class scores."""
    probe, scores = steps.probe_backbone(tokens, images, sampled, patches)
    return probe, _put_arrays(scores)


@task("context")
def add_context(batch: Batch, sampled: Sampled, state: TrainingState) -> Batch:
    """Turn out-of-fold likelihood maps into the next stage's features."""
    batch = steps.add_context(batch, sampled, state)
    numbers = sampled.samples.load().images
    drawn = np.count_nonzero((batch.first <= numbers) & (numbers < batch.first + len(batch)))
    blank = [_blank_pixels(maps.load()) for maps in batch.maps] or [0] * len(batch)
    summary = _by_image(batch.source, blank, "blank_pixels")
    CONTEXT.check(summary.assign(drawn=drawn, described=batch.tables[0].load().shape[1]))
    return replace(batch, maps=_put_arrays(batch.maps), tables=_put_arrays(batch.tables))


@task("classifiers")
def fit_classifiers(folds: range, batches: list[Batch], sampled: Sampled, depth: int) -> Ref:
    """Fit a stage without each of some folds."""
    fits = steps.fit_classifiers(folds, batches, sampled, depth).load()
    rows = [
        (f"stage {depth}, fold {fold}", len(table.load()), trees.features.max(), np.abs(trees.leaves).max())
        for table, own in zip(batches[0].tables, fits, strict=True)
        for fold, trees in zip(folds, own, strict=True)
    ]
    CLASSIFIERS.check(pd.DataFrame(rows, columns=["classifier", "features", "last_feature", "largest_leaf"]))
    return put_value(fits)


@task("out-of-fold scores")
def score_stage(
    fits: list[Ref], batches: list[Batch], sampled: Sampled, state: TrainingState
) -> TrainingState:
    """Score the new stage out of fold."""
    return _stored(steps.score_stage(fits, batches, sampled, state))


@task("network vote")
def add_vote(trained: TrainedNetwork, sampled: Sampled, state: TrainingState) -> TrainingState:
    """Choose how much the network counts beside the trees."""
    return _stored(network.add_vote(trained, sampled, state))


@task("model")
def assemble(
    segmenter: MSSLSegmenter,
    images: ImageSet,
    sampled: Sampled,
    state: TrainingState,
    probe: Probe | None,
    coding: MaskCoding | None,
) -> Ref:
    """Write the model file."""
    return put_file(
        ".msm", steps.assemble(clone(segmenter), images, sampled, state, probe, coding).load().save
    )


AS_TASKS = TaskRunner(
    normalize,
    sample_pixels,
    choose_views,
    start_network,
    train_network,
    score_network,
    describe_pixels,
    run_backbone,
    probe_backbone,
    add_context,
    fit_classifiers,
    score_stage,
    add_vote,
    assemble,
)


def _by_image(images: ImageSet, rows: Sequence[object], *columns: str) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=columns).assign(image=images.table["name"])


def _stored(state: TrainingState) -> TrainingState:
    return replace(state, candidates=put_value(state.candidates.load()))


def _with_stored_descent(training: NetworkTraining) -> NetworkTraining:
    return replace(
        training, network=put_value(training.network.load()), moments=put_value(training.moments.load())
    )


def _put_arrays(arrays: Sequence[Lazy[np.ndarray]]) -> tuple[Ref, ...]:
    return tuple(thread_map(lambda array: put_array(array.load()), arrays))


def _blank_pixels(maps: np.ndarray) -> int:
    """How many pixels have no likelihood in a candidate's maps."""
    count = 0
    for strip in strips(whole(maps.shape[2:]), TILE_PIXELS // maps.shape[1]):
        count += int(np.count_nonzero(maps[:, :, *strip].max(axis=1) == 0))
        release(maps)
    return count
