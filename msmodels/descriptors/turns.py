"""Descriptors for images that mean the same when they are turned or mirrored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from msmodels.descriptors.descriptor import Batch, Descriptor, shared
from msmodels.descriptors.pyramid import DirectedPyramidDescriptor
from msmodels.model_file.records import record

_COPIES = 8


@record("best-turn")
@dataclass(frozen=True)
class BestTurn(Descriptor):
    """Any descriptor, of an image's four quarter turns and their mirror images. The nearest one counts."""

    descriptor: Descriptor

    directed = False

    @property
    def name(self) -> str:
        return self.descriptor.name

    @property
    def scales(self) -> tuple[float, ...]:  # type: ignore[override]
        return self.descriptor.scales

    @property
    def prior(self) -> np.ndarray:
        return self.descriptor.prior

    @property
    def shiftable(self) -> bool:  # type: ignore[override]
        return self.descriptor.shiftable

    @property
    def pretrained(self) -> bool:  # type: ignore[override]
        return self.descriptor.pretrained

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate(list(map(self.descriptor.describe_batch, shared(images, _copies))), axis=-1)

    def distance(self, queries: np.ndarray, references: np.ndarray) -> np.ndarray:
        upright = np.ascontiguousarray(np.hsplit(references, _COPIES)[0])
        matrix = self.descriptor.distance(queries.reshape(len(queries) * _COPIES, -1), upright)
        return np.reshape(matrix, (len(queries), _COPIES, -1)).min(axis=1)


def undirected(descriptor: Descriptor) -> Descriptor:
    """The descriptor in a form that quarter turns and mirrors do not affect."""
    if isinstance(descriptor, DirectedPyramidDescriptor):
        return replace(descriptor, directed=False)
    return descriptor if descriptor.directed is False else BestTurn(descriptor)


def _copies(images: Sequence[np.ndarray]) -> list[Batch]:
    return [
        Batch(np.ascontiguousarray(np.rot90(image[::side], turns)) for image in images)
        for side in (1, -1)
        for turns in range(4)
    ]
