"""What a file says about its place in space, which results take over so that they open in register."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class NiftiOrigin:
    header: Any
    """nibabel's, with the affine and the units."""


@dataclass(frozen=True)
class ZarrOrigin:
    """The version of OME-Zarr, and the scale, translation and unit of (depth,) rows and columns."""

    version: str
    scale: tuple[float, ...]
    translation: tuple[float, ...]
    units: tuple[str | None, ...]


@dataclass(frozen=True)
class SlideOrigin:
    """A pyramid, or an image so large that viewers need one."""


Origin = NiftiOrigin | ZarrOrigin | SlideOrigin
