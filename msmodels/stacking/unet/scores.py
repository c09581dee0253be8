"""The network's class scores, which are computed, tiled and kept like any other pixel features."""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from msmodels.model_file.records import record
from msmodels.pretrained.colours import as_rgb
from msmodels.pretrained.encoder import REACH as ENCODER_REACH
from msmodels.pretrained.encoder import WIDTHS as ENCODER_WIDTHS
from msmodels.pretrained.encoder import Encoder
from msmodels.stacking.features import PixelFeatures, PlaneSelection, compand, expand
from msmodels.stacking.filter_bank import opponent_colours
from msmodels.stacking.unet.descent import softmax
from msmodels.stacking.unet.network import CELL, GIVEN_REACH, REACH, UNet

_DETAIL_RADIUS, _CONTRAST_RADIUS = 8, 16
_LEAST_CONTRAST = 0.1  # In standard deviations. Flatter parts are not amplified further.

_SCORES = 4 * expand(np.arange(256)).clip(-8, 8)
_OF_LOG_ODDS, _OF_LOGARITHM = np.float32(1 / (1 + np.exp(-_SCORES))), np.float32(np.exp(_SCORES - 1))


@record("features.network")
@dataclass(frozen=True)
class NetworkScores(PixelFeatures):
    """The ``network``'s scores, averaged over some ``turns`` of the image, which are as in `turned`.

    It reads the opponent colours, less their ``means`` and over their ``spreads`` in training, and the detail
    relative to the local contrast. In a volume it also reads the brightness of the next plane on each side.
    An ``encoder`` adds its features. The trees read the scores only if they are ``stacked``.
    """

    network: UNet
    means: np.ndarray
    spreads: np.ndarray
    turns: tuple[int, ...]
    encoder: Encoder | None = None
    stacked: bool = True

    reach_in_planes: ClassVar[int | None] = 1

    def __post_init__(self) -> None:
        if self.means.shape != self.spreads.shape or not (self.spreads > 0).all():
            raise ValueError("a network's colour statistics are out of range")
        if not 0 < len(self.turns) <= 8:
            raise ValueError("a network is applied in one to eight turns")
        if self.network.given != (ENCODER_WIDTHS if self.encoder else ()):
            raise ValueError("a network does not fit its encoder")

    @property
    def reach(self) -> int:  # type: ignore[override]
        return ENCODER_REACH + GIVEN_REACH if self.encoder else REACH + _DETAIL_RADIUS + _CONTRAST_RADIUS

    def selections(self, channels: int, volume: bool) -> tuple[PlaneSelection, ...]:
        return (PlaneSelection(stages=None if self.stacked else 0),)

    def __call__(self, image: np.ndarray, depth_spacing: float | None) -> np.ndarray:
        depth, volume = image.shape[1], depth_spacing is not None
        return np.stack([self._plane(image[:, neighbours(z, depth, volume)]) for z in range(depth)], axis=1)

    def inputs(self, planes: np.ndarray) -> np.ndarray:
        """What is read of a plane among its `neighbours`, (rows, columns, channels). See `encoded`."""
        colours = opponent_colours(planes) - self.means[:, None, None, None]
        colours /= self.spreads[:, None, None, None]
        own = colours[:, planes.shape[1] // 2]
        detail = own[0] - _local_mean(own[0], _DETAIL_RADIUS)
        contrast = np.sqrt(np.maximum(_local_mean(detail**2, _CONTRAST_RADIUS), 0))
        others = colours[0, ::2] if planes.shape[1] > 1 else ()
        inputs = [*own, detail / (contrast + _LEAST_CONTRAST), *others]
        if self.encoder:
            picture = (as_rgb(np.moveaxis(planes[:, 0], 0, -1)) - self.means[0]) / self.spreads[0]
            inputs += list(np.moveaxis(picture, -1, 0))
        return np.stack(inputs, axis=-1, dtype=np.float32)

    def encoded(self, inputs: np.ndarray, training: bool = False) -> tuple[np.ndarray, list[np.ndarray]]:
        """Of several images' `inputs`, the network's own channels, and the features of any others."""
        own, pictures = np.split(inputs, [self.network.channels], axis=-1)
        return own, self.encoder(pictures, training) if self.encoder else []

    def _plane(self, planes: np.ndarray) -> np.ndarray:
        """The log-odds of the second of two classes, or else each class's log-probability, as bytes."""
        height, width = planes.shape[2:]
        inputs = np.pad(self.inputs(planes), [(0, -height % CELL), (0, -width % CELL), (0, 0)], "edge")
        scores = np.zeros((self.network.n_classes, *inputs.shape[:2]), np.float32)
        for turn in self.turns:
            images, features = self.encoded(turned(inputs, turn)[None])
            found = self.network.scores(images, features=features)[:, 0]
            for total, own in zip(scores, found, strict=True):
                total += turned(own, turn, back=True)
        means = scores[:, :height, :width] / len(self.turns)
        return compand((means[1:] - means[:1] if len(means) == 2 else np.log(softmax(means)) + 1) / 4)


def probabilities(planes: np.ndarray) -> np.ndarray:
    """Each class's, (classes, pixels), from a network's feature planes (count, ...)."""
    scores = planes.reshape(len(planes), -1)
    if len(scores) == 1:
        second = _OF_LOG_ODDS.take(scores)
        return np.concatenate([1 - second, second])
    shares = _OF_LOGARITHM.take(scores)
    return shares / shares.sum(axis=0)


def neighbours(plane: int, depth: int, volume: bool) -> np.ndarray:
    """A flat image's one plane, or the three around a volume's. The first and the last plane are repeated."""
    return np.arange(plane - volume, plane + volume + 1).clip(0, depth - 1)


def turned(array: np.ndarray, turn: int, back: bool = False) -> np.ndarray:
    """One of the eight symmetries of the first two axes, or its inverse. Only 0 and 1 keep the top on top."""
    if turn & 4 and back:
        array = array.swapaxes(0, 1)
    array = array[:: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]
    return array.swapaxes(0, 1) if turn & 4 and not back else array


def _local_mean(values: np.ndarray, radius: int) -> np.ndarray:
    return cv2.blur(values, (2 * radius + 1,) * 2)
