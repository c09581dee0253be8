"""One image of a data set, with its label or mask and all that is known about it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from msmodels.batches import batched
from msmodels.imaging.conforming.input_spec import ImageSummary, InputSpec
from msmodels.imaging.conforming.own_scale import on_own_scale
from msmodels.imaging.copies.search import copy_groups
from msmodels.imaging.copies.thumbnails import Views, thumbnails
from msmodels.imaging.groups import group_numbers, is_missing
from msmodels.imaging.picture import Picture
from msmodels.imaging.pixels import digest
from msmodels.imaging.tiling import equal_tiles
from msmodels.threads import thread_map

_BYTES_AT_ONCE = 2**22

Kept = TypeVar("Kept")


@dataclass(frozen=True)
class Sample(Generic[Kept]):
    """One image or tile. ``pixels`` and ``mask`` are arrays, or whatever ``keep`` made of them."""

    name: str
    digest: str
    pixels: Kept
    shape: tuple[int, ...]
    dtype: str
    summary: ImageSummary
    views: Views
    """Thumbnails of the image, or of the one that this tile was cut from."""
    path: Path | None = None
    label: Any = None
    group: str | None = None
    source: str | None = None
    """The name of the image that this tile was cut from."""
    source_digest: str | None = None
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    notes: tuple[str, ...] = ()
    mask: Kept | None = None
    mask_path: Path | None = None
    mask_digest: str | None = None
    class_pixels: tuple[int, ...] = ()
    """How many pixels of the mask each class has."""

    @staticmethod
    def of(picture: Picture, name: str, **known: Any) -> "Sample[np.ndarray]":
        picture = on_own_scale(picture) if picture.relative else picture
        pixels = picture.pixels
        return Sample(
            name=name,
            digest=digest(pixels),
            pixels=pixels,
            shape=pixels.shape,
            dtype=pixels.dtype.name,
            summary=ImageSummary.of(picture),
            views=thumbnails(pixels),
            spacing=picture.spacing,
            unit=picture.unit,
            notes=picture.notes,
            **known,
        )

    def with_mask(self: "Sample[Any]", mask: np.ndarray, class_pixels: Iterable[int]) -> "Sample[Any]":
        """``mask`` holds class numbers as int8 or objects' as int32, and -1 where a pixel is unlabelled."""
        return replace(self, mask=mask, mask_digest=digest(mask), class_pixels=tuple(class_pixels))

    def tiles(self: "Sample[Any]", tile: str | None) -> Iterator["Sample[Any]"]:
        """The samples that `equal_tiles` cuts from this one, or itself if there is no ``tile``."""
        if tile is None:
            yield self
            return
        for place, pixels in equal_tiles(self.pixels, tile):
            yield replace(
                self,
                name=f"{self.name}#{place}",
                digest=digest(pixels),
                pixels=pixels,
                shape=pixels.shape,
                summary=replace(self.summary, grid=pixels.shape[:-1]),
                group=self.group or self.name,
                source=self.name,
                source_digest=self.digest,
            )


def samples_of(
    pictures: Sequence[Picture],
    groups: Any,
    labelled: Callable[[Sample[Any], int], Iterable[Sample[Any]]],
    n_jobs: int | None,
) -> list[Sample[Any]]:
    """The samples of the arrays given to ``fit``. ``labelled`` completes the sample at each position."""
    numbers = group_numbers(groups, len(pictures))
    given = [None] * len(pictures) if groups is None else list(groups)

    def samples_at(positions: list[int]) -> list[Sample[Any]]:
        found: list[Sample[Any]] = []
        for at in positions:
            group = None if is_missing(given[at]) else str(numbers[at])
            found += labelled(Sample.of(pictures[at], f"image {at}", group=group), at)
        return found

    batches = batched(range(len(pictures)), lambda at: pictures[at].pixels.nbytes / _BYTES_AT_ONCE)
    samples = list(chain.from_iterable(thread_map(samples_at, batches, n_jobs)))
    check_agreement(samples)
    return samples


def source_copy_groups(samples: Sequence[Sample[Any]]) -> dict[str, Any]:
    """By name, a number for each image that the samples are or were cut from, which its copies share."""
    views = {sample.source or sample.name: sample.views for sample in samples}
    return dict(zip(views, copy_groups(list(views.values())), strict=True))


def check_agreement(samples: Sequence[Sample[Any]]) -> None:
    """Raise an `InputError` if no one model can take these images together."""
    if sources := {sample.source or sample.name: sample.summary for sample in samples}:
        InputSpec.fit(list(sources.values()), list(sources), "tiles")
