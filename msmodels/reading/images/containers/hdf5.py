"""HDF5 files as ilastik and its plugin for Fiji write them, or with one bare array."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from msmodels.errors import InputError, some
from msmodels.reading.images.series import Level, Series

_PROJECT_IMAGES = "Input Data/local_data"


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    with h5py.File(path, "r", locking=False) as file:
        arrays: list[h5py.Dataset] = []

        def collect(name: str, member: object) -> None:
            if isinstance(member, h5py.Dataset) and member.ndim >= 2 and member.dtype.kind in "buif":
                arrays.append(member)

        file.get(_PROJECT_IMAGES, file).visititems(collect)
        tagged = list(filter(axes_of, arrays))
        if not arrays:
            raise InputError("The HDF5 file holds no array of numbers with rows and columns.")
        if not tagged and len(arrays) > 1:
            raise InputError(
                f"The HDF5 file holds {len(arrays)} arrays ({some([array.name for array in arrays], 3)}), "
                "and none has ilastik's axistags to mark it as an image. Save each in a file of its own."
            )
        yield list(map(_series, tagged or arrays))


def axes_of(array: h5py.Dataset) -> str:
    """The letters of an array's axes, or none if it does not name them."""
    tags = json.loads(array.attrs["axistags"])["axes"] if "axistags" in array.attrs else []
    letters = "".join(tag["key"] for tag in tags).upper()
    return letters if len(letters) == array.ndim and {"Y", "X"} <= set(letters) else ""


def _series(array: h5py.Dataset) -> Series:
    sizes = list(array.attrs.get("element_size_um", ()))[::-1]
    steps = {axis: (float(size), "µm") for axis, size in zip("XYZ", sizes, strict=False)}
    return Series(axes_of(array), [Level.of(array)], array.name, steps)
