"""The descriptor vectors of images, and the dissimilarity matrices between two sets of them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from msmodels.batches import batched, by_stack
from msmodels.descriptors.descriptor import Batch, Descriptor
from msmodels.distances.precision import in_single
from msmodels.errors import InputError
from msmodels.imaging.limits import check_described_size
from msmodels.imaging.normalization import Normalization
from msmodels.model_file.records import record
from msmodels.threads import serial_blas, thread_imap, thread_map

BATCH_IMAGES = 64
BATCH_PIXELS = 2**19


@record("sources")
@dataclass(frozen=True)
class Sources:
    """Where each matrix in a stack comes from. A source is one (descriptor, scale) pair.

    ``families`` numbers the descriptors, ``positions`` the scales within each, and ``prior`` is
    `Descriptor.prior`.
    """

    names: np.ndarray
    scales: np.ndarray
    families: np.ndarray
    positions: np.ndarray
    prior: np.ndarray

    @classmethod
    def of(cls, descriptors: Sequence[Descriptor]) -> "Sources":
        seen: Counter[str] = Counter()
        rows: list[tuple[str, float, int, int, float]] = []
        for family, descriptor in enumerate(descriptors):
            seen[descriptor.name] += 1
            name = f"{descriptor.name} {seen[descriptor.name]}".removesuffix(" 1")
            pairs = enumerate(zip(descriptor.scales, descriptor.prior, strict=True))
            rows += [(name, float(scale), family, position, prior) for position, (scale, prior) in pairs]
        return cls(*map(np.array, zip(*rows, strict=True)))

    @classmethod
    def at(cls, scales: Sequence[float] | np.ndarray, name: str = "scale") -> "Sources":
        """The sources of precomputed matrices, as one descriptor at these scales."""
        count = len(scales)
        return cls(
            np.full(count, name),
            np.array(scales, float),
            np.zeros(count, int),
            np.arange(count),
            np.ones(count),
        )

    @property
    def titles(self) -> list[str]:
        return [f"{name} {scale:g}" for name, scale in zip(self.names, self.scales, strict=True)]


@record("features")
@dataclass(frozen=True)
class Features:
    """For each descriptor an array (images, scales, length). Indexing selects images."""

    descriptors: tuple[Descriptor, ...]
    vectors: tuple[np.ndarray, ...]

    def __post_init__(self) -> None:
        for descriptor, vectors in zip(self.descriptors, self.vectors, strict=True):
            if vectors.ndim != 3 or vectors.shape[:2] != (len(self), len(descriptor.scales)):
                raise ValueError(f"the vectors of {descriptor.name} do not match its scales")

    def __len__(self) -> int:
        return len(self.vectors[0])

    def __getitem__(self, rows: Any) -> "Features":
        return Features(self.descriptors, tuple(vectors[rows] for vectors in self.vectors))

    @classmethod
    def join(cls, parts: Sequence["Features"]) -> "Features":
        _check_lengths(parts)
        columns = zip(*(part.vectors for part in parts), strict=True)
        return cls(parts[0].descriptors, tuple(map(np.concatenate, columns)))

    def only(self, descriptors: tuple[Descriptor, ...]) -> "Features":
        return Features(descriptors, tuple(self.vectors[self.descriptors.index(one)] for one in descriptors))

    def like(self, references: "Features") -> "Features":
        """The part of these features that can be compared with ``references``."""
        part = self.only(references.descriptors)
        _check_lengths([part, references])
        return part

    @cached_property
    def sources(self) -> Sources:
        return Sources.of(self.descriptors)

    def at(self, source: int | np.ndarray, shift: int = 0) -> np.ndarray:
        """(images, length), at the scale ``shift`` steps above a source's, or the nearest there is.

        Several sources of one descriptor give (images, sources, length).
        """
        family, position = self.sources.families[source].min(), self.sources.positions[source]
        vectors, steps = self.vectors[family], shift * self.descriptors[family].shiftable
        return vectors[:, np.clip(position + steps, 0, vectors.shape[1] - 1)]

    def matrix(self, source: int, references: "Features", shift: int = 0) -> np.ndarray:
        """One source's dissimilarities (images, references), from scale i + shift to the references' i."""
        descriptor = self.descriptors[self.sources.families[source]]
        ours, theirs = in_single(self.at(source, shift)), in_single(references.at(source))
        matrix = np.asarray(descriptor.distance(ours, theirs), np.float32)
        if matrix.shape != (len(ours), len(theirs)) or not 0 <= matrix.min() <= matrix.max() < np.inf:
            raise InputError(
                f"The distance of {descriptor.name} must give finite, non-negative values of shape "
                f"{len(ours), len(theirs)}, but gave {matrix.min():g} to {matrix.max():g} "
                f"of shape {matrix.shape}."
            )
        return matrix

    def stack(self, references: "Features", n_jobs: int | None = None) -> np.ndarray:
        """Every source's matrix, (images, references, sources). Each matrix is contiguous in memory."""
        matrices = np.empty((len(self.sources.scales), len(self), len(references)), np.float32)

        def fill(source: int) -> None:
            matrices[source] = self.matrix(source, references)

        thread_map(fill, range(len(matrices)), n_jobs)
        return np.moveaxis(matrices, 0, -1)


def describe(
    images: Iterable[np.ndarray],
    descriptors: tuple[Descriptor, ...],
    normalization: Normalization,
    n_jobs: int | None = None,
) -> Features:
    """The features of canonical images, a few at a time, so that the images need not all be in memory."""

    def describe_batch(batch: list[np.ndarray]) -> Features:
        normalized = Batch(by_stack(normalization, batch))
        return Features(descriptors, tuple(_vectors(descriptor, normalized) for descriptor in descriptors))

    with serial_blas():
        parts = list(thread_imap(describe_batch, batched(images, _share_of_batch), n_jobs))
    if not parts:
        raise InputError("There are no images.")
    return Features.join(parts)


def _check_lengths(parts: Sequence[Features]) -> None:
    for family, descriptor in enumerate(parts[0].descriptors):
        descriptor.check_lengths(part.vectors[family].shape[1:] for part in parts)


def _share_of_batch(pixels: np.ndarray) -> float:
    if pixels.ndim != 3:
        raise InputError(f"An image is a volume of {len(pixels)} planes. The classifier takes flat images.")
    check_described_size(pixels.shape)
    return max(1 / BATCH_IMAGES, pixels[..., 0].size / BATCH_PIXELS)


def _vectors(descriptor: Descriptor, images: list[np.ndarray]) -> np.ndarray:
    vectors = np.asarray(descriptor.describe_batch(images))
    if vectors.ndim != 3 or vectors.shape[:2] != (len(images), len(descriptor.scales)):
        raise InputError(
            f"{descriptor.name} gave an image the shape {vectors.shape[1:]}. "
            f"Expected ({len(descriptor.scales)}, length), one vector for each scale."
        )
    if not np.isfinite(vectors).all():
        raise InputError(f"{descriptor.name} gave values that are not finite.")
    return vectors if vectors.dtype == np.float16 else vectors.astype(np.float32)
