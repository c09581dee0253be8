"""A U-Net that works at a half to a sixteenth of the resolution, and scores each pixel of a 2×2 cell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from msmodels.boosting.simd import WIDE
from msmodels.compiled import kernel
from msmodels.model_file.records import record
from msmodels.stacking.unet.convolution import convolve, input_gradient, padded, weight_gradient

SMALL, LARGE = (16, 32, 48, 64), (32, 48, 64, 96)
"""The channels at each resolution."""

CELL = 2 ** len(SMALL)
"""The side of the coarsest cells, in pixels. An image's sides are multiples of it."""

REACH = 96
"""No score depends on a pixel that is further away, but through the features that it is given."""

GIVEN_REACH = 48
"""No score depends on a given feature that is further away."""

_FIRST_SIDE = 6

Activations = list[tuple[np.ndarray, np.ndarray]]
"""What each layer read and made, which its gradients need."""


@record("segmenter.unet")
@dataclass(frozen=True)
class UNet:
    """Each layer's ``weights`` and ``biases``, in the order of use. All but 1×1 layers end in a ReLU.

    It has ``widths`` channels at each resolution. With ``given`` it also reads so many features there, which
    come from a pretrained encoder.
    """

    n_classes: int
    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    widths: tuple[int, ...] = SMALL
    given: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        shapes = _shapes(self.channels, self.n_classes, self.widths, self.given)
        expected = [(shape, np.float32) for shape in (*shapes, *(shape[-1:] for shape in shapes))]
        if [(array.shape, array.dtype) for array in (*self.weights, *self.biases)] != expected:
            raise ValueError("a network's layers do not fit together")

    @classmethod
    def untrained(
        cls,
        channels: int,
        class_shares: np.ndarray,
        rng: np.random.Generator,
        widths: tuple[int, ...] = SMALL,
        given: tuple[int, ...] = (),
    ) -> "UNet":
        """Random filters, under scores that start near the classes' shares."""
        shapes = _shapes(channels, len(class_shares), widths, given)
        weights = [
            rng.standard_normal(shape, np.float32)
            * math.sqrt((2 if shape[0] > 1 else 0.5) / math.prod(shape[:3]))
            for shape in shapes
        ]
        weights[0] -= 0.8 * weights[0].mean(axis=(0, 1))  # Else most filters would see only brightness.
        weights[-1] *= 0.1
        biases = [np.zeros(shape[-1], np.float32) for shape in shapes]
        biases[-1][: 4 * len(class_shares)] = 0.7 * np.log(class_shares.clip(1e-6)).repeat(4)
        return cls(len(class_shares), tuple(weights), tuple(biases), widths, given)

    @property
    def channels(self) -> int:
        return self.weights[0].shape[2]

    def scores(
        self, images: np.ndarray, activations: Activations | None = None, features: Sequence[np.ndarray] = ()
    ) -> np.ndarray:
        """Logits (classes, images, rows, columns) of float32 (images, rows, columns, channels)."""
        layers, given = zip(self.weights, self.biases, strict=True), iter(features)

        def layer(maps: np.ndarray, stride: int = 1) -> np.ndarray:
            weights, biases = next(layers)
            maps = padded(maps, len(weights))
            result = convolve(maps, weights, stride)
            _activate(result.reshape(-1, len(biases)), biases, _floor(weights))
            if activations is not None:
                activations.append((maps, result))
            return result

        def joined(maps: np.ndarray) -> np.ndarray:
            return maps + layer(next(given)) if self.given else maps

        levels = [joined(layer(images, stride=2))]
        for _ in self.widths[1:]:
            levels.append(layer(joined(layer(_cell_sums(levels[-1]) / 4))))
        maps = levels.pop()
        while levels:
            maps = layer(_doubled(layer(maps)) + levels.pop())
        cells = layer(maps)[..., : 4 * self.n_classes].reshape(*maps.shape[:3], -1, 2, 2)
        return cells.transpose(3, 0, 1, 4, 2, 5).reshape(-1, *images.shape[:3])

    def gradients(self, activations: Activations, of_scores: np.ndarray) -> list[np.ndarray]:
        """Of the ``weights`` and then of the ``biases``: `scores` reversed. It empties ``activations``."""
        found = []

        def layer(gradient: np.ndarray, stride: int = 1, of_inputs: bool = True) -> np.ndarray:
            maps, result = activations.pop()
            weights, flat = self.weights[len(activations)], (-1, result.shape[-1])
            passed, of_biases = _pass_active(gradient.reshape(flat), result.reshape(flat), _floor(weights))
            found.append((weight_gradient(maps, passed, len(weights), stride), of_biases))
            return input_gradient(passed.reshape(result.shape), weights) if of_inputs else passed

        def joined(gradient: np.ndarray) -> np.ndarray:
            if self.given:
                layer(gradient, of_inputs=False)
            return gradient

        gradient = np.zeros_like(activations[-1][1])
        count, height, width, _ = gradient.shape
        cells = of_scores.reshape(-1, count, height, 2, width, 2).transpose(1, 2, 4, 0, 3, 5)
        gradient[..., : 4 * self.n_classes] = cells.reshape(count, height, width, -1)
        gradient, levels = layer(gradient), []
        for _ in self.widths[1:]:
            levels.append(layer(gradient))
            gradient = layer(_cell_sums(levels[-1]))
        while levels:
            gradient = _doubled(layer(joined(layer(gradient))) / 4) + levels.pop()
        layer(joined(gradient), stride=2, of_inputs=False)
        return [own for kind in zip(*found[::-1], strict=True) for own in kind]


def _shapes(
    channels: int, n_classes: int, widths: Sequence[int], given: Sequence[int]
) -> list[tuple[int, ...]]:
    if len(widths) != len(SMALL) or len(given) not in (0, len(widths)):
        raise ValueError("a network's layers do not fit together")
    steps = list(pairwise(widths))
    down = [[(_FIRST_SIDE, _FIRST_SIDE, channels, widths[0])]]
    down += [[(3, 3, fine, coarse), (3, 3, coarse, coarse)] for fine, coarse in steps]
    for level, inputs, width in zip(down, given, widths, strict=False):
        level.insert(1, (1, 1, inputs, width))
    up = [[(1, 1, coarse, fine), (3, 3, fine, fine)] for fine, coarse in steps[::-1]]
    return [*chain(*down, *up), (1, 1, widths[0], -(-4 * n_classes // WIDE) * WIDE)]


def _floor(weights: np.ndarray) -> np.float32:
    return np.float32(0 if len(weights) > 1 else -np.inf)


def _cell_sums(maps: np.ndarray) -> np.ndarray:
    rows = maps[:, ::2] + maps[:, 1::2]
    return rows[:, :, ::2] + rows[:, :, 1::2]


def _doubled(maps: np.ndarray) -> np.ndarray:
    return maps.repeat(2, axis=2).repeat(2, axis=1)


@kernel
def _activate(values: np.ndarray, biases: np.ndarray, floor: np.float32) -> None:
    for i in range(len(values)):
        for c in range(len(biases)):
            values[i, c] = max(values[i, c] + biases[c], floor)


@kernel
def _pass_active(
    gradient: np.ndarray, values: np.ndarray, floor: np.float32
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient where the values are above the floor, and its sum in each channel."""
    passed, sums = np.empty_like(values), np.zeros(values.shape[1], np.float32)
    for i in range(len(values)):
        for c in range(len(sums)):
            passed[i, c] = gradient[i, c] if values[i, c] > floor else np.float32(0)
            sums[c] += passed[i, c]
    return passed, sums
