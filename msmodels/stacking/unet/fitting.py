"""Fitting the network to varied crops of the training images."""

import math
from dataclasses import dataclass, replace

import numpy as np

from msmodels.pretrained.encoder import WIDTHS as ENCODER_WIDTHS
from msmodels.pretrained.encoder import Encoder
from msmodels.stacking.filter_bank import opponent_colours
from msmodels.stacking.tiling.storage import release
from msmodels.stacking.training.sampling import Samples
from msmodels.stacking.unet.crops import Crops, Examples
from msmodels.stacking.unet.descent import PARTS, Batch, Descent
from msmodels.stacking.unet.network import CELL, LARGE, SMALL, UNet
from msmodels.stacking.unet.scores import NetworkScores, turned

_MOST_STEPS, _MOST_LARGE_STEPS = 600, 400
_LEAST_STEPS = 200
_PIXELS_PER_STEP = 400

_SMALL_CROP, _LARGE_CROP = 96, 128
_CROPS = 4  # In each step. Smaller images give more, up to the most.
_MOST_CROPS = 16
_CALIBRATING_BATCHES = 8
_LEAST_SPREAD, _LEAST_COLOUR_SPREAD = 0.002, 0.05


@dataclass(frozen=True)
class NetworkPlan:
    """The settings that the network depends on. Crops are mirrored, and unless ``upright`` also turned.

    ``longest_side`` is that of the images, which crops need not exceed.
    """

    large: bool
    stacked: bool
    positive: int | None
    upright: bool
    longest_side: int
    seed: int

    @property
    def crop_shape(self) -> tuple[int, int, int]:
        """The (crops, rows, columns) of a batch."""
        usual = _LARGE_CROP if self.large else _SMALL_CROP
        side = min(usual, math.ceil(self.longest_side / CELL) * CELL)
        return min(_MOST_CROPS, _CROPS * usual**2 // side**2) // PARTS, side, side


def steps_for(pixels: int, large: bool) -> int:
    """How long to train on images of so many pixels in all. A few thumbnails get no small network."""
    steps = pixels // _PIXELS_PER_STEP
    if large:
        return min(max(steps, _LEAST_STEPS), _MOST_LARGE_STEPS)
    return min(steps, _MOST_STEPS) if steps >= _LEAST_STEPS else 0


def untrained(
    plan: NetworkPlan, examples: Examples, samples: Samples, encoder: Encoder | None
) -> NetworkScores:
    """A random network, whose inputs are standardised for these images."""
    means, spreads = _colour_statistics(examples, samples)
    sizes, rng = np.bincount(samples.labels, samples.weights), np.random.default_rng(plan.seed)
    channels = len(means) + 1 + 2 * (examples(0)[0].depth_spacing is not None)
    widths, given = LARGE if plan.large else SMALL, ENCODER_WIDTHS if encoder else ()
    network = UNet.untrained(channels, sizes / sizes.sum(), rng, widths, given)
    scores = NetworkScores(network, means, spreads, (0, 1) if plan.upright else (0, 7), encoder, plan.stacked)
    if encoder is None:
        return scores
    crops = Crops(examples, samples, float(spreads[0]))
    inputs = np.concatenate([_drawn(plan, scores, crops, n)[0] for n in range(_CALIBRATING_BATCHES)])
    return replace(scores, encoder=encoder.scaled_for(inputs[..., channels:]))


def train(
    plan: NetworkPlan,
    scores: NetworkScores,
    descent: Descent,
    examples: Examples,
    samples: Samples,
    steps: range,
    cycle: range,
    n_jobs: int | None,
) -> Descent:
    """Take some ``steps`` of a ``cycle`` on crops around the samples, which are read as ``scores`` reads."""
    crops = Crops(examples, samples, float(scores.spreads[0]))

    def batch(number: int) -> Batch:
        inputs, labels = _drawn(plan, scores, crops, number)
        return *scores.encoded(inputs, training=True), labels

    return descent.continued(batch, steps, cycle, plan.positive, n_jobs)


def _drawn(
    plan: NetworkPlan, scores: NetworkScores, crops: Crops, number: int
) -> tuple[np.ndarray, np.ndarray]:
    """The inputs and the class numbers of a batch. A small image leaves the rest of its crop unlabelled."""
    rng, shape = np.random.default_rng([plan.seed, number]), plan.crop_shape
    images = np.zeros((*shape, scores.network.channels + (3 if scores.encoder else 0)), np.float32)
    labels = np.full(shape, -1, np.int8)
    for image, own in zip(images, labels, strict=True):
        values, numbers = crops.draw(shape[-1], rng)
        turn, (height, width) = int(rng.integers(2 if plan.upright else 8)), numbers.shape
        turned(image, turn)[:height, :width] = scores.inputs(values)
        turned(own, turn)[:height, :width] = numbers
    return images, labels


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
