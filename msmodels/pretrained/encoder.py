"""The first three stages of a pretrained ResNet-18, as arrays that a model file can hold."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from msmodels.errors import InputError
from msmodels.model_file.records import record
from msmodels.pretrained.hub import WEIGHTS, NetworkFiles, check_installed

if TYPE_CHECKING:
    from msmodels.pretrained.resnet import ResNet

ENCODER_FILES = NetworkFiles("encoder", (WEIGHTS,), "timm/resnet18.a1_in1k")
NO_ENCODER = "none"

WIDTHS = (64, 64, 128, 256)
"""The channels at a half, a quarter, an eighth and a sixteenth of the resolution."""

REACH = 112
"""No feature depends on a pixel that is further from its cell."""

_NORM_EPSILON = 1e-5
_log = logging.getLogger(__name__)


@record("pretrained.encoder")
@dataclass(frozen=True)
class Encoder:
    """Each convolution's ``weights`` (outputs, inputs, side, side) and ``biases``, in the order of use.

    The batch normalisations are folded into them. ``sizes`` holds the usual size of each level's features.
    """

    name: str
    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    sizes: tuple[float, ...] = (1.0,) * len(WIDTHS)

    def __post_init__(self) -> None:
        shapes = [shape for _, _, shape in _layers()]
        expected = [*shapes, *(shape[:1] for shape in shapes)]
        if [array.shape for array in (*self.weights, *self.biases)] != expected:
            raise ValueError("its layers are not those of a ResNet-18")
        if len(self.sizes) != len(WIDTHS) or not min(self.sizes) > 0:
            raise ValueError("an encoder's sizes are out of range")

    @classmethod
    def read(cls, folder: Path, name: str) -> Encoder:
        """From weights under the names of timm and torchvision."""
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        try:
            stored = {key: values.float().numpy() for key, values in load_file(folder / WEIGHTS).items()}
            if "layer1.2.conv1.weight" in stored:
                raise ValueError("it is deeper than a ResNet-18")
            weights, biases = zip(*(_folded(stored, *names) for *names, _ in _layers()), strict=True)
            return cls(name, weights, biases)
        except (KeyError, SafetensorError, ValueError) as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"The encoder in {folder} cannot be used: {reason}. "
                f"Expected one like {ENCODER_FILES.example}."
            ) from error

    def __call__(self, pictures: np.ndarray, training: bool = False) -> list[np.ndarray]:
        """Features (pictures, rows, columns, channels) at each resolution, of standardised RGB pictures.

        ``training`` allows bfloat16, whose rounding would show at the edges of tiles in prediction.
        """
        levels = self._resnet(pictures, reduced=training)
        return [
            np.divide(level, np.float32(size), out=level)
            for level, size in zip(levels, self.sizes, strict=True)
        ]

    def scaled_for(self, pictures: np.ndarray) -> Encoder:
        """With features whose mean square on these pictures is 1."""
        levels = self._resnet(pictures, reduced=False)
        return replace(self, sizes=tuple(float(np.sqrt(np.square(level).mean())) or 1.0 for level in levels))

    @cached_property
    def _resnet(self) -> ResNet:
        check_installed()
        from msmodels.pretrained.resnet import ResNet

        return ResNet(self.weights, self.biases)

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "_resnet"}


@dataclass(frozen=True)
class EncoderFile:
    """Where an encoder's weights are. The ``digest`` stands for them in the keys of the cache."""

    folder: str
    name: str
    digest: str

    @classmethod
    def find(cls, source: str | None) -> EncoderFile | None:
        """A folder or a hub name, or by default the usual one if it is to be had. Only this downloads."""
        if source == NO_ENCODER:
            return None
        try:
            folder, name = ENCODER_FILES.find(source or ENCODER_FILES.example)
        except InputError as error:
            if source is not None:
                raise
            _log.warning("%s The network trains from scratch instead.", error.problems[0].rstrip(".") + ".")
            return None
        return cls(str(folder), name, ENCODER_FILES.digest(folder))

    def read(self) -> Encoder:
        return Encoder.read(Path(self.folder), self.name)


def check_encoder(source: Any) -> None:
    """Raise an `InputError` if the larger network cannot be trained with it, without reading any weights."""
    if source != NO_ENCODER:
        ENCODER_FILES.check(ENCODER_FILES.example if source is None else source)


def _layers() -> list[tuple[str, str, tuple[int, ...]]]:
    """Each convolution's name, that of its normalisation, and its shape."""
    layers: list[tuple[str, str, tuple[int, ...]]] = [("conv1", "bn1", (WIDTHS[0], 3, 7, 7))]
    for stage, width in enumerate(WIDTHS[1:], 1):
        for block, inputs in ((f"layer{stage}.0", WIDTHS[stage - 1]), (f"layer{stage}.1", width)):
            layers.append((f"{block}.conv1", f"{block}.bn1", (width, inputs, 3, 3)))
            layers.append((f"{block}.conv2", f"{block}.bn2", (width, width, 3, 3)))
            if inputs != width:
                layers.append((f"{block}.downsample.0", f"{block}.downsample.1", (width, inputs, 1, 1)))
    return layers


def _folded(stored: dict[str, np.ndarray], convolution: str, norm: str) -> tuple[np.ndarray, np.ndarray]:
    """Half precision halves the model file, and changes the features by less than a thousandth."""
    gains = stored[f"{norm}.weight"] / np.sqrt(stored[f"{norm}.running_var"] + _NORM_EPSILON)
    weights = stored[f"{convolution}.weight"] * gains[:, None, None, None]
    return weights.astype(np.float16), stored[f"{norm}.bias"] - gains * stored[f"{norm}.running_mean"]
