"""Fitting the network to varied crops of the training images.

It is fitted once, and not again for each fold, so the trees read its scores on images that it has seen. Short
training on varied crops, and the noise that the trees' images get, keep those near its scores on new images.
"""

import math
from dataclasses import dataclass

import numpy as np

from msmodels.model_file.records import record
from msmodels.stacking.filter_bank import opponent_colours
from msmodels.stacking.storage import release
from msmodels.stacking.training.sampling import Samples
from msmodels.stacking.unet.crops import Crops, Examples
from msmodels.stacking.unet.descent import PARTS, Batch, train
from msmodels.stacking.unet.network import CELL, UNet
from msmodels.stacking.unet.scores import NetworkScores, turned

_MOST_STEPS = 600
_LEAST_PIXELS = 80_000
_PIXELS_PER_STEP = 400

_CROP_SIDE = 96
_BATCH_PIXELS = 4 * _CROP_SIDE**2
_MOST_CROPS = 16
_LEAST_SPREAD, _LEAST_COLOUR_SPREAD = 0.002, 0.05


@record("segmenter.network-plan")
@dataclass(frozen=True)
class NetworkPlan:
    """The settings that the network depends on. Crops are mirrored, and unless ``upright`` also turned."""

    n_steps: int
    positive: int | None
    upright: bool
    seed: int


def steps_for(pixels: int) -> int:
    """How long to train on images of so many pixels in all. A few thumbnails get no network."""
    return min(_MOST_STEPS, pixels // _PIXELS_PER_STEP) if pixels >= _LEAST_PIXELS else 0


def fit_network(
    plan: NetworkPlan, examples: Examples, samples: Samples, longest_side: int, n_jobs: int | None
) -> NetworkScores:
    """``longest_side`` is that of the images, which crops need not exceed."""
    means, spreads = _colour_statistics(examples, samples)
    sizes = np.bincount(samples.labels, samples.weights)
    channels = len(means) + 1 + 2 * (examples(0)[0].depth_spacing is not None)
    network = UNet.untrained(channels, sizes / sizes.sum(), np.random.default_rng(plan.seed))
    scores = NetworkScores(network, means, spreads, (0, 1) if plan.upright else (0, 7))
    crops = Crops(examples, samples, float(spreads[0]))
    side = min(_CROP_SIDE, math.ceil(longest_side / CELL) * CELL)
    count = min(_MOST_CROPS, _BATCH_PIXELS // side**2) // PARTS

    def batch(number: int) -> Batch:
        rng = np.random.default_rng([plan.seed, number])
        images = np.zeros((count, side, side, channels), np.float32)
        labels = np.full(images.shape[:3], -1, np.int8)
        for image, own in zip(images, labels, strict=True):
            values, numbers = crops.draw(side, rng)
            turn, (height, width) = int(rng.integers(2 if plan.upright else 8)), numbers.shape
            turned(image, turn)[:height, :width] = scores.inputs(values)
            turned(own, turn)[:height, :width] = numbers
        return images, labels

    train(network, batch, plan.n_steps, plan.positive, n_jobs)
    return scores


def _colour_statistics(examples: Examples, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation of each opponent colour over the labelled pixels."""
    parts = []
    for number in range(samples.images.max() + 1):
        image, _ = examples(number)
        parts.append(image.normalization(image.pixels_at(samples.of_image(number).positions)) * image.gain)
        release(image.pixels)
    colours = opponent_colours(np.concatenate(parts).T)
    means = np.average(colours, 1, samples.weights)
    spreads = np.sqrt(np.average((colours - means[:, None]) ** 2, 1, samples.weights))
    least = [_LEAST_SPREAD] + [_LEAST_COLOUR_SPREAD] * (len(means) - 1)
    return means.astype(np.float32), np.maximum(spreads, least).astype(np.float32)
