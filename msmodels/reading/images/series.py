"""The arrays in a file as a library gives them, and the images into which their axes divide them."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from msmodels.errors import InputError, some
from msmodels.imaging.large.lazy import Region
from msmodels.imaging.limits import MAX_IMAGES_IN_A_FILE
from msmodels.imaging.origin import Origin
from msmodels.reading.finding.part import Part
from msmodels.reading.images.raster import Pages, channel_end
from msmodels.scale_space.boxes import extent

FIXED = "-"
"""The role of an axis along which an image has one position."""
_SEPARATING = "TP"
_LONGEST_NAME = 60


class Level(NamedTuple):
    """One resolution. ``chunks`` is the shape of any parts that can only be decoded whole."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Region], np.ndarray]
    chunks: tuple[int, ...] | None = None

    @classmethod
    def of(cls, array: Any) -> "Level":
        """For an array of Zarr, HDF5 or NumPy."""
        return cls(array.shape, array.dtype, array.__getitem__, getattr(array, "chunks", None))

    @classmethod
    def of_frames(
        cls,
        shape: tuple[int, ...],
        dtype: np.dtype,
        outer: int,
        frame: Callable[[tuple[int, ...], Region], Any],
    ) -> "Level":
        """``frame`` reads a region of the other axes, at one position along so many ``outer`` ones."""

        def read(region: Region) -> np.ndarray:
            values = np.empty(extent(region), dtype)
            for index in np.ndindex(values.shape[:outer]):
                position = tuple(side.start + at for side, at in zip(region, index, strict=False))
                values[index] = frame(position, region[outer:])
            return values

        return cls(shape, dtype, read)


@dataclass(frozen=True)
class Series:
    """An array at one or more resolutions, the finest first.

    ``axes`` has a letter for each: Z, Y and X in space, C for channels, S for colours, T for time and P for
    any other position. Other letters are pages of unknown meaning, and no letters mark a bare array.
    """

    axes: str
    levels: Sequence[Level]
    name: str = ""
    steps: Mapping[str, tuple[float, object]] = field(default_factory=dict)
    """The size of a pixel and its unit, along those of Z, Y and X for which it is known."""
    channel_names: Sequence[str] = ()
    origin: Origin | None = None
    files: tuple[Path, ...] = ()
    """The files that hold its planes, in a format that can spread them over several."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.levels[0].shape

    @property
    def pixels(self) -> int:
        """How many one of its images has, at most."""
        sides = zip(self.axes or "Y" * len(self.shape), self.shape, strict=True)
        return math.prod(length for axis, length in sides if axis not in f"CS{_SEPARATING}")

    def positions(self, pages: Pages) -> Iterator[tuple[tuple[int, ...], str]]:
        """Each image's position, and a text such as ``_t3``. ``pages`` decides a lone axis of pages."""
        paged = _paged(self.axes, self.shape)
        apart = [] if pages and len(paged) == 1 else [each for each in paged if each[0] in _SEPARATING]
        if (count := math.prod(length for _, length in apart)) > MAX_IMAGES_IN_A_FILE:
            raise InputError(f"The file holds {count:,} images, and the limit is {MAX_IMAGES_IN_A_FILE:,}.")
        for position in product(*(range(length) for _, length in apart)):
            names = (
                f"_{axis.lower()}{at:0{len(str(length - 1))}}"
                for (axis, length), at in zip(apart, position, strict=True)
            )
            yield position, "".join(names)

    def roles(self, position: tuple[int, ...], pages: Pages, default_pages: Pages = None) -> str:
        """Z, Y, X, C or `FIXED` for each axis of the image at ``position``."""
        if self.levels[0].dtype.kind not in "buif":
            raise InputError(f"An array of {self.levels[0].dtype} is not an image.")
        if not self.axes:
            return bare_roles(self.shape, pages or default_pages)
        axes = "".join(
            FIXED if position and axis in _SEPARATING and length > 1 else axis
            for axis, length in zip(self.axes, self.shape, strict=True)
        )
        return roles(axes, self.shape, pages, default_pages)


def parts_of(path: Path, found: Sequence[Series], pages: Pages) -> dict[Part, str]:
    """The images that lie in a file, each with the text that tells it from the others there."""
    own = {
        number: each for number, each in enumerate(found) if not each.files or path.resolve() in each.files
    }
    names = {
        number: re.sub(r"[\W_]+", "-", each.name).strip("-")[-_LONGEST_NAME:] for number, each in own.items()
    }
    if not all(names.values()) or len(set(names.values())) < len(own):
        names = {number: f"s{number}" for number in own}
    return {
        Part(number, position): f"_{names[number]}" * (len(own) > 1) + text
        for number, each in own.items()
        for position, text in each.positions(pages)
    }


def only_part(path: Path, found: Sequence[Series], pages: Pages) -> Part:
    parts = parts_of(path, found, pages)
    if not parts:
        raise InputError("The file holds no image.")
    if len(parts) > 1:
        raise InputError(
            f"The file holds {len(parts):,} separate images, as series, positions or time points "
            f"({some([text[1:] for text in parts.values()], 4)}), where one is needed."
        )
    return next(iter(parts))


def roles(axes: str, shape: tuple[int, ...], pages: Pages, default_pages: Pages = None) -> str:
    """Z, Y, X or C for each axis. The setting decides a lone axis of pages, since metadata can be wrong."""
    paged = dict(_paged(axes, shape))
    unknown = [axis for axis in paged if axis not in "ZC"]
    if len(unknown) > 1 or (unknown and "Z" in paged):
        raise InputError(
            f"The file has the axes {axes.removeprefix('I')} of lengths {shape[axes[0] == 'I' :]}, and "
            "does not say which are time, depth and channels. Save it with ImageJ or OME metadata."
        )
    if unknown and not (pages or default_pages):
        raise InputError(
            f"The file has {paged[unknown[0]]} pages and does not say whether they are depth or channels. "
            "Pass --pages depth or --pages channels."
        )
    found = {axis: axis for axis in f"ZYX{FIXED}"}
    for axis in paged if pages and len(paged) == 1 else unknown:
        found[axis] = "Z" if (pages or default_pages) == "depth" else "C"
    return "".join(found.get(axis, "C") for axis in axes)


def bare_roles(shape: tuple[int, ...], pages: Pages) -> str:
    """The roles of the axes of an array that does not name them."""
    if len(shape) > 2 and shape[0] == 1:
        return "C" + bare_roles(shape[1:], pages)
    if len(shape) not in (2, 3, 4):
        raise InputError(f"An array with the shape {shape} is not an image.")
    if len(shape) == 2:
        return "YX"
    if len(shape) == 4:
        return "CZYX" if pages == "channels-first" and shape[-1] > 4 else "ZYXC"
    if shape[-1] <= 4:
        return "YXC"
    if pages is None:
        raise InputError(
            f"An array of the shape {shape} could be a volume or have many channels. "
            "Pass --pages depth or --pages channels."
        )
    if pages == "depth":
        return "ZYX"
    if (end := channel_end(shape, pages)) is None:
        raise InputError(
            f"An array of the shape {shape} could have {shape[0]} or {shape[-1]} channels. "
            "Pass --pages channels-first or --pages channels-last."
        )
    return "CYX" if end == "first" else "YXC"


def image_shape(shape: tuple[int, ...], roles: str) -> tuple[int, ...]:
    """(planes,) rows, columns and channels."""
    planes, *others = (
        math.prod(length for length, own in zip(shape, roles, strict=True) if own == role) for role in "ZYXC"
    )
    return (planes, *others) if planes != 1 else tuple(others)


def in_order(values: np.ndarray, roles: str) -> np.ndarray:
    """The values as (planes,) rows, columns and channels. A lone plane is dropped."""
    order = sorted(range(len(roles)), key=lambda axis: "ZYXC".find(roles[axis]))
    return values.transpose(order).reshape(image_shape(values.shape, roles))


def _paged(axes: str, shape: tuple[int, ...]) -> list[tuple[str, int]]:
    sides = zip(axes, shape, strict=bool(axes))
    return [(axis, length) for axis, length in sides if length > 1 and axis not in f"YXS{FIXED}"]
