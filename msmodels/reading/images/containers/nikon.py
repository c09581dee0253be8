"""Nikon ND2 files."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nd2
import numpy as np

from msmodels.imaging.large.lazy import Region
from msmodels.reading.images.series import Level, Series


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    with nd2.ND2File(path) as file:
        outer, lock = sum(axis not in "CYXS" for axis in file.sizes), threading.Lock()

        def read(position: tuple[int, ...], region: Region) -> np.ndarray:
            number = np.ravel_multi_index(position, file.shape[:outer]) if outer else 0
            with lock:
                return file.read_frame(number).reshape(file.shape[outer:])[region].copy()

        channels = file.metadata.channels or []
        calibrated = channels[0].volume.axesCalibrated if channels else ()
        sizes = zip("XYZ", file.voxel_size(), calibrated, strict=False)
        yield [
            Series(
                "".join(axis if axis in "TZCYXS" else "P" for axis in file.sizes),
                [Level.of_frames(file.shape, file.dtype, outer, read)],
                steps={axis: (size, "µm") for axis, size, is_known in sizes if is_known},
                channel_names=[each.channel.name for each in channels],
            )
        ]
