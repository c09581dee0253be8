"""Leica LIF files. Each image of a project is a series."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import liffile
import numpy as np

from msmodels.imaging.large.lazy import Region
from msmodels.reading.images.series import Level, Series

_WAVELENGTHS = "λΛ"


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    lock = threading.Lock()
    with liffile.LifFile(path) as file:
        yield [_series(image, lock) for image in file.images if not image.is_flim and len(image.dims) > 1]


def _series(image: Any, lock: threading.Lock) -> Series:
    inner = image.frames.frame_dims
    outer = [axis for axis in image.dims if axis not in inner]

    def read(position: tuple[int, ...], region: Region) -> np.ndarray:
        with lock:
            return image.frame(**dict(zip(outer, position, strict=True)))[region]

    # A vertical scan has depth along its rows.
    letters = {axis: axis for axis in "TZCYXS"} | dict.fromkeys(_WAVELENGTHS, "C")
    if "Y" not in image.dims:
        letters[inner[0]] = "Y"
    shape = tuple(image.sizes[axis] for axis in (*outer, *inner))
    chunks = (*[1] * len(outer), *shape[len(outer) :])
    return Series(
        "".join(letters.get(axis, "P") for axis in (*outer, *inner)),
        [Level.of_frames(shape, image.dtype, len(outer), read)._replace(chunks=chunks)],
        image.path,
        {
            letters[axis]: (abs(float(places[1] - places[0])) * 1e6, "µm")
            for axis, places in image.coords.items()
            if axis in ("Z", "Y", "X") and len(places) > 1
        },
    )
