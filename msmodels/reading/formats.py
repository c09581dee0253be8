"""Which files are images, and of what kind."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msmodels.errors import InputError

_SIGNATURES = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "GIF": rb"GIF8[79]a",
    "WEBP": rb"RIFF....WEBP",
    "PPM": rb"P[1-6f]\s+[#\d]",
    "NPY": rb"\x93NUMPY",
}
READABLE = "PNG, JPEG, TIFF, BMP, GIF, WebP, PNM or .npy"

_PASSING_FAULTS = {
    errno.EAGAIN,
    errno.EINTR,
    errno.EIO,
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOSPC,
    errno.ESTALE,
    errno.ETIMEDOUT,
}

# Formats that we cannot read are listed too, so that they are refused by name rather than passed over.
_IMAGE_ENDING = re.compile(
    r"\.(png|jpe?g|jpe|jfif|tiff?|btf|bmp|gif|webp|p[bgpnf]m|npy"
    r"|avif|hei[cf]|jp2|jxl|tga|exr|psd|dcm|nii|nii\.gz|nrrd|mrc|czi|nd2|lif|dng|cr2|nef)$",
    re.IGNORECASE,
)


def is_passing(error: Exception) -> bool:
    """Whether the machine or its network is at fault rather than the file, so that a retry may work."""
    return isinstance(error, OSError) and error.errno in _PASSING_FAULTS


def has_image_ending(name: str) -> bool:
    return _IMAGE_ENDING.search(name) is not None


def image_format(path: Path) -> str | None:
    """The format that a file's first bytes announce, whatever its name."""
    with path.open("rb") as file:
        start = file.read(32)
    return next((name for name, mark in _SIGNATURES.items() if re.match(mark, start, re.DOTALL)), None)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn a failure to read ``path`` into an `InputError` that names it, unless the fault is passing."""
    try:
        yield
    except InputError as error:
        raise InputError(*(f"{path}: {problem}" for problem in error.problems)) from error
    except MemoryError as error:
        raise InputError(f"{path}: There is not enough memory to read the file.") from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except Exception as error:  # Decoders raise every kind of exception on damaged files.
        if isinstance(error, OSError) and is_passing(error):
            raise OSError(error.errno, error.strerror, str(path)) from error
        reason = str(error).rstrip(".") or type(error).__name__
        raise InputError(
            f"{path}: The file is truncated, damaged or of an unusual kind ({reason})."
        ) from error
