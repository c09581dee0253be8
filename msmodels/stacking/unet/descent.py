"""Training a network by gradient descent on cross-entropy plus Dice loss.

Hidden filters move by Muon (Jordan et al., 2024), which steps equally far in every direction of their
momentum. It needs no normalising layers, and few steps. The last layer and the biases move by Adam.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from msmodels.stacking.unet.network import Activations, UNet
from msmodels.threads import serial_blas, thread_map

Batch = tuple[np.ndarray, np.ndarray]
"""Images (images, rows, columns, channels), and their class numbers, in which −1 is unlabelled."""

PARTS = 2
"""Each step takes this many batches, on as many threads as there are, so that the result is the same."""

_RATE = 0.02
_WARMING, _COOLING = 0.05, 0.7  # The shares of the steps in which the rate rises and falls.
_MOMENTUM, _MEMORY = 0.9, 0.99
_DICE_PIXELS = 20  # Added to a class's pixels, so that its Dice loss is defined where it is absent.


def train(
    network: UNet, batch: Callable[[int], Batch], n_steps: int, positive: int | None, n_jobs: int | None
) -> None:
    """Change the network in place. Dice loss is that of the ``positive`` class, or the mean over all.

    ``batch`` gives the batch of a number, whichever thread asks.
    """
    scored = np.full(network.n_classes, 1 / network.n_classes, np.float32)
    if positive is not None:
        scored = np.eye(network.n_classes, dtype=np.float32)[positive]
    optimizers: list[_Muon | _Adam] = [_Muon(weights) for weights in network.weights[:-1]]
    optimizers += [_Adam(network.weights[-1], 0.5), *(_Adam(biases, 0.25) for biases in network.biases)]

    def forward(number: int) -> tuple[Activations, np.ndarray, np.ndarray]:
        images, labels = batch(number)
        activations: Activations = []
        return activations, network.scores(images, activations).reshape(network.n_classes, -1), labels.ravel()

    def descend(step: int) -> None:
        passes = thread_map(forward, range(step * PARTS, (step + 1) * PARTS), n_jobs)
        activations, scores, labels = zip(*passes, strict=True)
        of_scores = np.hsplit(loss_gradient(np.hstack(scores), np.hstack(labels), scored), PARTS)
        parts = thread_map(lambda i: network.gradients(activations[i], of_scores[i]), range(PARTS), n_jobs)
        rate = _RATE * min((step + 1) / n_steps / _WARMING, 1, (1 - step / n_steps) / _COOLING)
        for optimizer, first, *others in zip(optimizers, *parts, strict=True):
            optimizer.step(sum(others, first), rate)

    with serial_blas():
        for step in range(n_steps):
            descend(step)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Along the first axis. The floor keeps clear of subnormal numbers, which are very slow."""
    powers = np.exp(np.maximum(scores - scores.max(axis=0), -30))
    return powers / powers.sum(axis=0)


def loss_gradient(scores: np.ndarray, labels: np.ndarray, scored: np.ndarray) -> np.ndarray:
    """By ``scores`` (classes, pixels), of the mean cross-entropy less each Dice score times ``scored``."""
    labelled = labels >= 0
    truth = (labels == np.arange(len(scores), dtype=labels.dtype)[:, None]).astype(np.float32)
    found = softmax(scores) * labelled
    sizes = found.sum(axis=1) + truth.sum(axis=1) + _DICE_PIXELS
    dice = (2 * np.vecdot(found, truth) + _DICE_PIXELS) / sizes
    slopes = (dice[:, None] - 2 * truth) * (scored / sizes)[:, None]
    slopes -= (slopes * found).sum(axis=0)
    return (found - truth) / max(1, int(labelled.sum())) + found * slopes


@dataclass
class _Muon:
    values: np.ndarray
    momentum: np.ndarray | float = 0.0

    def step(self, gradient: np.ndarray, rate: float) -> None:
        self.momentum = _MOMENTUM * self.momentum + gradient
        direction = (gradient + _MOMENTUM * self.momentum).reshape(-1, gradient.shape[-1])
        direction /= np.linalg.norm(direction) + 1e-12
        square = direction.T @ direction
        whitening = identity = np.eye(len(square), dtype=np.float32)
        for _ in range(4):  # Newton-Schulz steps, which bring every singular value near to 1.
            factor = 3.4445 * identity + (2.0315 * square - 4.775 * identity) @ square
            whitening, square = whitening @ factor, factor @ square @ factor
        self.values -= (direction @ (rate * whitening)).reshape(gradient.shape)


@dataclass
class _Adam:
    values: np.ndarray
    share_of_rate: float
    mean: np.ndarray | float = 0.0
    square: np.ndarray | float = 0.0
    count: int = 0

    def step(self, gradient: np.ndarray, rate: float) -> None:
        self.count += 1
        self.mean = _MOMENTUM * self.mean + (1 - _MOMENTUM) * gradient
        self.square = _MEMORY * self.square + (1 - _MEMORY) * gradient**2
        size = np.sqrt(self.square / (1 - _MEMORY**self.count)) + 1e-8
        self.values -= rate * self.share_of_rate * self.mean / size
