"""What reading a data set gives."""

from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

import numpy as np

from msmodels.imaging.picture import Picture
from msmodels.imaging.samples import Kept, Sample
from msmodels.reading.masks.coding import MaskCoding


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
    def masks(self: "Dataset[Any]") -> list[np.ndarray | None]:
        """Positions in ``coding.classes``, with -1 where a pixel is not labelled."""
        return [None if sample.mask is None else sample.mask.astype(np.int16) for sample in self.samples]

    @property
    def groups(self) -> list[str]:
        """Each sample's group. One without is a group of its own."""
        return [sample.group or sample.name for sample in self.samples]
