"""A pretrained network's embeddings of whole images, as descriptors for the classifier."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from msmodels.descriptors.descriptor import Descriptor, shared
from msmodels.imaging.pixels import digest
from msmodels.model_file.records import record
from msmodels.pretrained.backbone import Backbone
from msmodels.pretrained.recent import recent
from msmodels.scale_space.resampling import resized

SIDE = 224
"""At scale s an image has the area of a square of side `SIDE` / s."""

_MIDDLE = (7 / 12, 8 / 12, 9 / 12)
_MOST_ELONGATION = 4
_PRIORS = {"texture": (1.5, 0.5), "scene": (1.5, 0.5), "subject": (1.0,)}


@record("pretrained.embedding")
@dataclass(frozen=True)
class Embedding(Descriptor):
    """One ``part`` of the network's embedding of an image. All parts come from the same passes.

    "texture" is the mean token of the middle blocks, "scene" is their summary, and "subject" is the last
    block's summary. Materials and tissue are told apart best in the middle, and objects at the end.
    """

    backbone: Backbone
    part: str

    pretrained = True

    def __post_init__(self) -> None:
        if self.part not in _PRIORS:
            raise ValueError(f"the part of an embedding is one of {', '.join(_PRIORS)}, not {self.part!r}")

    @property
    def name(self) -> str:
        return f"Backbone{self.part.title()}"

    @property
    def scales(self) -> tuple[float, ...]:  # type: ignore[override]
        return (1, 2)[: len(self.prior)]

    @property
    def prior(self) -> np.ndarray:
        return np.array(_PRIORS[self.part])

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        part = list(_PRIORS).index(self.part)
        passes = [shared(images, _parts_of_each, self.backbone, scale) for scale in self.scales]
        return np.stack([[parts[part] for parts in found] for found in passes], axis=1)


def embeddings(backbone: str | os.PathLike[str] | None) -> tuple[Embedding, ...]:
    """The descriptors of the network in a folder or on a hub, which is downloaded if need be."""
    if backbone is None:
        return ()
    opened = Backbone.open(backbone)
    return tuple(Embedding(opened, part) for part in _PRIORS)


def _parts_of_each(
    images: Sequence[np.ndarray], backbone: Backbone, scale: float
) -> list[tuple[np.ndarray, ...]]:
    return [_parts(image, backbone, scale) for image in images]


def _parts(image: np.ndarray, backbone: Backbone, scale: float) -> tuple[np.ndarray, ...]:
    """The parts that there are at this scale, in the order of `_PRIORS`."""

    def compute() -> tuple[np.ndarray, ...]:
        network = backbone.network
        middle, last = network.blocks_at(_MIDDLE), (network.depth,) if scale == 1 else ()
        stretch = math.sqrt(np.clip(image.shape[0] / image.shape[1], 1 / _MOST_ELONGATION, _MOST_ELONGATION))
        grid = [round(SIDE / scale * factor / network.patch) for factor in (stretch, 1 / stretch)]
        summaries, tokens = zip(
            *network(resized(image, [side * network.patch for side in grid]), middle + last), strict=True
        )
        texture = np.concatenate([layer.mean(axis=(0, 1)) for layer in tokens[: len(middle)]])
        return texture, np.concatenate(summaries[: len(middle)]), *summaries[len(middle) :]

    return recent((backbone, scale, digest(image)), compute)
