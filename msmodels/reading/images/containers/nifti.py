"""NIfTI volumes, in the order of their voxels: the first axis runs along a row, and the third is depth."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.origin import NiftiOrigin
from msmodels.reading.images.series import Level, Series


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    image: Any = nibabel.load(path, mmap=False)
    header, stored = image.header, image.dataobj
    if stored.dtype.kind not in "buif" or not 2 <= stored.ndim <= 5:
        raise InputError(f"A NIfTI file of {stored.dtype} with the shape {stored.shape} is not an image.")
    unit, fourth = header.get_xyzt_units()
    # The fourth axis is time by the standard, but often holds a scan's contrasts, with no unit of time.
    axes = f"XYZ{'C' if fourth == 'unknown' else 'T'}C"[: stored.ndim]
    dtype = stored.dtype if (stored.slope, stored.inter) == (1, 0) else np.dtype(np.float64)
    level = Level(stored.shape, dtype, stored.__getitem__, stored.shape)
    # Programs take a file that names no unit to be in millimetres.
    unit = "mm" if unit == "unknown" else unit
    steps = {axis: (float(size), unit) for axis, size in zip("XYZ", header.get_zooms(), strict=False)}
    yield [Series(axes, [level], steps=steps, origin=NiftiOrigin(header))]
