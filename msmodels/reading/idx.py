"""MNIST's IDX files, plain or gzipped: two zero bytes, a type, a count of axes, their lengths, the values."""

import gzip
import math
import re
import struct
from functools import lru_cache
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.limits import MAX_IDX_ROWS, check_size
from msmodels.reading.finding.formats import naming_file, raise_if_transient

_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_IMAGES = re.compile(r"images([-.])idx3")


def is_idx_images(path: Path) -> bool:
    return _IMAGES.search(path.name) is not None and path.is_file()


def idx_labels_path(images: Path) -> Path:
    """The labels that go with a file of images; one of the two may have been unpacked."""
    name = _IMAGES.sub(r"labels\1idx1", images.name).removesuffix(".gz")
    for path in (images.with_name(name), images.with_name(f"{name}.gz")):
        if path.is_file():
            return path
    raise InputError(f"{images} has no labels: {name} is not beside it.")


def idx_shape(path: Path) -> tuple[int, ...]:
    with naming_file(path), _open(path) as file:
        return _header(file)[1]


def read_idx(path: Path) -> np.ndarray:
    """The whole array. The last two files stay in memory, since each is asked for once a row."""
    with naming_file(path):
        status = path.stat()
        values = _read(path, (status.st_ino, status.st_mtime_ns, status.st_size))
        if isinstance(values, Exception):
            raise values.with_traceback(None)
        return values


@lru_cache(maxsize=2)
def _read(path: Path, version: tuple[int, ...]) -> np.ndarray | Exception:
    """A permanent failure is returned rather than raised, so that it is cached too."""
    try:
        with _open(path) as file:
            dtype, shape = _header(file)
            size = math.prod(shape) * dtype.itemsize
            content = file.read(size + 1)
    except Exception as error:
        raise_if_transient(error)
        return error
    if len(content) != size:
        return InputError(f"The file does not hold the {size:,} bytes that its header promises.")
    return np.frombuffer(content, dtype).reshape(shape)


def _open(path: Path) -> BufferedIOBase:
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if packed else path.open("rb")


def _header(file: BufferedIOBase) -> tuple[np.dtype, tuple[int, ...]]:
    zero, kind, axes = struct.unpack(">HBB", file.read(4))
    if zero or kind not in _TYPES or axes not in (1, 3):
        raise InputError("This is not an IDX file of images or labels.")
    shape = struct.unpack(f">{axes}I", file.read(4 * axes))
    if shape[0] > MAX_IDX_ROWS:
        raise InputError(f"The file claims {shape[0]:,} rows, and the limit is {MAX_IDX_ROWS:,}.")
    check_size(shape)
    return np.dtype(_TYPES[kind]), shape
