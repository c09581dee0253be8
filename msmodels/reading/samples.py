"""What reading a data set gives."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from msmodels.imaging.copies.thumbnails import Views
from msmodels.imaging.input_spec import ImageSummary
from msmodels.imaging.picture import Picture
from msmodels.reading.masks.coding import MaskCoding

Kept = TypeVar("Kept")


@dataclass(frozen=True)
class Sample(Generic[Kept]):
    """One image or tile. ``pixels`` and ``mask`` are arrays, or whatever ``keep`` made of them."""

    name: str
    path: Path
    digest: str
    pixels: Kept
    shape: tuple[int, ...]
    dtype: str
    summary: ImageSummary
    views: Views
    """Thumbnails of the image, or of the one that this tile was cut from."""
    label: str | None = None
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


class MaskValue(NamedTuple):
    """A value in the masks, its share of all their pixels, and the class that it was read as."""

    value: str
    share: float
    read_as: str


class Skipped(NamedTuple):
    name: str
    problem: str


@dataclass(frozen=True)
class Dataset(Generic[Kept]):
    """Samples, with everything that a user should be told about how they were read."""

    samples: tuple[Sample[Kept], ...]
    coding: MaskCoding | None = None
    mask_values: tuple[MaskValue, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def images(self) -> list[Kept]:
        return [sample.pixels for sample in self.samples]

    @property
    def pictures(self: "Dataset[Any]") -> list[Picture]:
        """The images with their pixel sizes and channel names, which a model fitted on them then knows."""
        return [one.summary.picture(one.pixels, one.spacing) for one in self.samples]

    @property
    def labels(self) -> list[str | None]:
        return [sample.label for sample in self.samples]

    @property
    def masks(self) -> list[Kept | None]:
        """Positions in ``coding.classes``, with -1 where a pixel is not labelled."""
        return [sample.mask for sample in self.samples]

    @property
    def groups(self) -> list[str]:
        """Each sample's group. One without is a group of its own."""
        return [sample.group or sample.name for sample in self.samples]
