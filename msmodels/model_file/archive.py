"""The zip archive that holds a record: ``model.json`` beside one ``.npy`` file for each array."""

import json
import math
import os
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np

from msmodels.atomic import replacing
from msmodels.errors import InputError
from msmodels.model_file.migrations import migrated
from msmodels.model_file.records import flatten, rebuild

FORMAT_VERSION = 2
MAX_BYTES = 8 * 2**30
MAX_HEADER_BYTES = 64 * 2**20

MODEL_FILE = "model.msm"

_HEADER = "model.json"
_DAMAGE = (
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)


def model_file(path: str | os.PathLike[str]) -> Path:
    """The path itself, or the model file in it if it is a run folder."""
    return Path(path, MODEL_FILE) if Path(path).is_dir() else Path(path)


def write_archive(value: Any, path: str | os.PathLike[str]) -> None:
    """Store ``value``. Equal values give equal bytes, so a file's digest identifies its content."""
    arrays: list[np.ndarray] = []
    header = {"format": "msmodels", "version": FORMAT_VERSION, "content": flatten(value, arrays)}
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        # A bare ZipInfo has a fixed date and no compression.
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))
        for position, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{position}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array, order="C"), allow_pickle=False)


def read_archive(path: str | os.PathLike[str], max_bytes: float = MAX_BYTES) -> Any:
    """The value that `write_archive` stored, or an `InputError` that says what is wrong with the file."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _read_content(archive, max_bytes)
    except InputError as error:
        raise InputError(f"{path} cannot be opened. {error}") from None
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not a model file ({error}).") from error


def _read_content(archive: zipfile.ZipFile, max_bytes: float) -> Any:
    size = sum(member.file_size for member in archive.infolist())
    if size > max_bytes or archive.getinfo(_HEADER).file_size > MAX_HEADER_BYTES:
        raise InputError(
            f"It unpacks to {size / 2**20:,.0f} MiB, and the limits are {max_bytes / 2**20:,.0f} MiB of "
            f"arrays and {MAX_HEADER_BYTES // 2**20} MiB of JSON."
        )
    header = json.loads(archive.read(_HEADER))
    if header["format"] != "msmodels":
        raise ValueError("another program wrote it")
    if header["version"] > FORMAT_VERSION:
        raise InputError(
            f"It has format version {header['version']}, and this msmodels reads up to {FORMAT_VERSION}. "
            "Upgrade msmodels."
        )
    # Each array is handed out once, so naming one many times cannot multiply the memory it takes.
    unread = {member.filename: member for member in archive.infolist()}

    def array(position: int) -> np.ndarray:
        member = unread.pop(f"{position}.npy")
        with archive.open(member) as stream:
            return _read_array(stream, member.file_size)

    return rebuild(migrated(header["content"], header["version"]), array)


def _read_array(stream: IO[bytes], size: int) -> np.ndarray:
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if math.prod(shape) * max(dtype.itemsize, 1) != size - stream.tell():
        raise ValueError("an array's shape does not match its size")
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)
