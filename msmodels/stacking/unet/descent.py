"""Training a network by gradient descent on cross-entropy plus Dice loss.

Hidden filters move by Muon (Jordan et al., 2024), which steps equally far in every direction of their
momentum. It needs no normalising layers, and few steps. The last layer and the biases move by Adam.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from msmodels.progress import counted
from msmodels.stacking.unet.network import Activations, UNet
from msmodels.threads import serial_blas, thread_map

Batch = tuple[np.ndarray, Sequence[np.ndarray], np.ndarray]
"""Images (images, rows, columns, channels), their given features, and class numbers with −1 for no label."""

PARTS = 2
"""Each step takes this many batches, on as many threads as there are, so that the result is the same."""

_RATE = 0.02
_LAST_LAYER_RATE, _BIAS_RATE = 0.5, 0.25  # As shares of that.
_WARMING, _COOLING = 0.05, 0.7  # The shares of the steps in which the rate rises and falls.
_MOMENTUM, _MEMORY = 0.9, 0.99
_DICE_PIXELS = 20  # Added to a class's pixels, so that its Dice loss is defined where it is absent.


@dataclass(frozen=True)
class Descent:
    """A ``network`` in training, with the running ``means`` and ``squares`` of each array's gradient."""

    network: UNet
    means: tuple[np.ndarray, ...]
    squares: tuple[np.ndarray, ...]

    @classmethod
    def start(cls, network: UNet) -> "Descent":
        zeros = (np.zeros((), np.float32),) * (2 * len(network.weights))
        return cls(network, zeros, zeros)

    def continued(
        self,
        batch: Callable[[int], Batch],
        steps: range,
        cycle: range,
        positive: int | None,
        n_jobs: int | None,
    ) -> "Descent":
        """After these ``steps`` of a ``cycle``, over which the learning rate rises and falls.

        ``batch`` gives the batch of a number, whichever thread asks. Dice loss is that of the ``positive``
        class, or the mean over all.
        """
        scored = np.full(self.network.n_classes, 1 / self.network.n_classes, np.float32)
        if positive is not None:
            scored = np.eye(self.network.n_classes, dtype=np.float32)[positive]
        descent = self
        with serial_blas():
            for step in counted(steps, "step"):
                done = step - cycle.start
                rate = _RATE * min((done + 1) / len(cycle) / _WARMING, 1, (1 - done / len(cycle)) / _COOLING)
                numbers = range(step * PARTS, (step + 1) * PARTS)
                descent = descent._moved(
                    _gradients(descent.network, batch, numbers, scored, n_jobs), rate, step + 1
                )
        return descent

    def _moved(self, gradients: Sequence[np.ndarray], rate: float, count: int) -> "Descent":
        network, layers = self.network, len(self.network.weights)
        arrays, means, squares = [*network.weights, *network.biases], list(self.means), list(self.squares)
        for i, gradient in enumerate(gradients):
            if i < layers - 1:
                means[i] = _MOMENTUM * means[i] + gradient
                change = _whitened(gradient + _MOMENTUM * means[i], rate)
            else:
                means[i] = _MOMENTUM * means[i] + (1 - _MOMENTUM) * gradient
                squares[i] = _MEMORY * squares[i] + (1 - _MEMORY) * gradient**2
                size = np.sqrt(squares[i] / (1 - _MEMORY**count)) + 1e-8
                change = rate * (_LAST_LAYER_RATE if i < layers else _BIAS_RATE) * means[i] / size
            arrays[i] = arrays[i] - change
        network = replace(network, weights=tuple(arrays[:layers]), biases=tuple(arrays[layers:]))
        return Descent(network, tuple(means), tuple(squares))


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


def _gradients(
    network: UNet, batch: Callable[[int], Batch], numbers: range, scored: np.ndarray, n_jobs: int | None
) -> list[np.ndarray]:
    """Of one loss over the batches of these numbers."""

    def forward(number: int) -> tuple[Activations, np.ndarray, np.ndarray]:
        images, features, labels = batch(number)
        activations: Activations = []
        scores = network.scores(images, activations, features)
        return activations, scores.reshape(network.n_classes, -1), labels.ravel()

    activations, scores, labels = zip(*thread_map(forward, numbers, n_jobs), strict=True)
    of_scores = np.hsplit(loss_gradient(np.hstack(scores), np.hstack(labels), scored), PARTS)
    parts = thread_map(lambda i: network.gradients(activations[i], of_scores[i]), range(PARTS), n_jobs)
    return [sum(others, first) for first, *others in zip(*parts, strict=True)]


def _whitened(filters: np.ndarray, size: float) -> np.ndarray:
    """As a matrix with a column for each output, with every singular value brought near to ``size``."""
    direction = filters.reshape(-1, filters.shape[-1]) / (np.linalg.norm(filters) + 1e-12)
    square = direction.T @ direction
    whitening = identity = np.eye(len(square), dtype=np.float32)
    for _ in range(4):  # Newton-Schulz steps.
        factor = 3.4445 * identity + (2.0315 * square - 4.775 * identity) @ square
        whitening, square = whitening @ factor, factor @ square @ factor
    return (direction @ (size * whitening)).reshape(filters.shape)
