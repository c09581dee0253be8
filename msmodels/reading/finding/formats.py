"""Which files are images, and of what kind."""

import errno
import os
import re
import stat
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msmodels.errors import InputError, naming

_SIGNATURES = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "GIF": rb"GIF8[79]a",
    "WEBP": rb"RIFF....WEBP",
    "PPM": rb"P[1-6f]\s+[#\d]",
    "NPY": rb"\x93NUMPY",
    "HDF5": rb"\x89HDF\r\n\x1a\n",
    "CZI": rb"ZISRAWFILE",
    "ND2": rb"\xda\xce\xbe\x0a",
    "LIF": rb"\x70\0\0\0....\x2a....<\0",
}
# Their first bytes say only that they are compressed, or are those of another format.
_KNOWN_BY_ENDING = {".nii": "NIFTI", ".nii.gz": "NIFTI", ".nd2": "ND2"}
READABLE = "PNG, JPEG, TIFF, BMP, GIF, WebP, PNM, .npy, OME-Zarr, Aperio, NIfTI, HDF5, CZI, ND2 or LIF"

_TRANSIENT_ERRORS = {
    errno.EAGAIN,
    errno.EINTR,
    errno.EIO,
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOSPC,
    errno.ESTALE,
    errno.ETIMEDOUT,
}
_UNREACHABLE = {errno.ENOENT, errno.EACCES, errno.EPERM, errno.EISDIR, errno.ELOOP}

_READABLE_ENDINGS = {
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".btf", ".bmp", ".gif", ".webp"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".npy"),
}
# Whether such a file can be read shows only once its library has opened it.
_LABORATORY_ENDINGS = {".zarr", ".svs", ".nii", ".nii.gz", ".h5", ".hdf5", ".czi", ".nd2", ".lif"}


def _by_ending(formats: dict[str, str]) -> dict[str, str]:
    return {f".{ending}": name for name, endings in formats.items() for ending in endings.split()}


# These begin as a TIFF or a JPEG, which holds only a preview of the image.
_WITH_PREVIEW = _by_ending(
    {
        "a camera's raw file": "dng cr2 cr3 nef arw orf raf rw2 pef",
        "an Olympus slide": "vsi",
        "a MIRAX slide": "mrxs",
    }
)
# Formats that we cannot read are listed as images, so that they are refused by name.
_UNSUPPORTED = _WITH_PREVIEW | _by_ending(
    {
        "an HDF file of another kind": "hdf he5",
        "an N5 store": "n5",
        "a DICOM file": "dcm dicom ima",
        "a medical volume": "nrrd nhdr mha mhd mgh mgz mnc hdr img",
        "a slide scanner's file": "ndpi scn bif qptiff vms vmu svslide isyntax ets",
        "a microscope's own file": "lsm zvi lof oir oib oif ims ics ids dv r3d stk vws sld flex",
        "an electron microscope's own file": "dm3 dm4 mrc mrcs emd ser",
        "a FITS file": "fits fts",
        "a NetCDF file": "nc",
        "a JPEG 2000 image": "jp2 j2k jpx jpf",
        "a HEIF or AVIF image": "heic heif avif",
        "an image in another format": "jxl jxr tga exr pcx dds qoi pam sgi ras ecw sid",
        "an image editor's file": "psd psb xcf kra",
        "a video": "avi mp4 m4v mov mkv webm wmv mpg mpeg flv mts cine",
    }
)
# These hold images as often as anything else.
_CONTAINERS = _by_ending(
    {
        "an archive": "zip tar tar.gz tgz tar.bz2 tar.xz 7z rar tif.gz tiff.gz",
        "a PDF file": "pdf",
        "a vector drawing": "svg svgz eps emf wmf",
        "a NumPy archive": "npz",
        "a MATLAB file": "mat",
        "a raw file without a header": "raw",
    }
)
_UNSUPPORTED_SIGNATURES = {
    "a DICOM file": rb".{128}DICM",
    "a JPEG 2000 image": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "a HEIF or AVIF image": rb"....ftyp(hei[cx]|mif1|avif)",
    "a FITS file": rb"SIMPLE  =",
    "a medical volume": rb"NRRD000|.{344}n\+1\0",
}
# Projects and models that are HDF5 files, but not images.
_NOT_IMAGES = {".ilp", ".h5ad", ".keras"}
_IMAGE_ENDINGS = _READABLE_ENDINGS | _LABORATORY_ENDINGS | _UNSUPPORTED.keys()
_ZARR = "a Zarr store"
_ZARR_FILES = (".zgroup", ".zarray", "zarr.json")
_HEADER_BYTES = 348


def raise_if_transient(error: Exception, path: Path | None = None) -> None:
    """Raise it again if the machine or its network is at fault rather than the file, so a retry may work."""
    if isinstance(error, OSError) and error.errno in _TRANSIENT_ERRORS:
        raise OSError(error.errno, error.strerror, str(path)) if path else error


def has_image_ending(name: str) -> bool:
    return _ending(name) in _IMAGE_ENDINGS


def has_readable_ending(name: str) -> bool:
    return _ending(name) in _READABLE_ENDINGS


def is_container(name: str) -> bool:
    """Whether a file, such as an archive or a PDF, may or may not hold images."""
    return _ending(name) in _CONTAINERS


def may_be_image(path: Path) -> bool:
    """Whether a file's ending or first bytes suggest images, in a format that we read or not."""
    if has_image_ending(path.name) or is_container(path.name):
        return not is_roi_set(path)
    start = _first_bytes(path)
    return _ending(path.name) not in _NOT_IMAGES and any(
        _matching_format(start, signatures) for signatures in (_SIGNATURES, _UNSUPPORTED_SIGNATURES)
    )


def is_roi_set(path: Path) -> bool:
    """Whether a file is an archive of ImageJ ROIs."""
    if _ending(path.name) != ".zip" or not _first_bytes(path):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(roi_members(archive)) or not archive.namelist()
    except zipfile.BadZipFile:
        return False


def roi_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """macOS adds a ``._name`` for each file that it archives."""
    return [
        own
        for own in archive.infolist()
        if re.search(r"(^|/)(?!\._)[^/]*\.roi$", own.filename, re.IGNORECASE)
    ]


def image_format(path: Path) -> str | None:
    """The readable format that a file's first bytes identify, even under another format's ending."""
    start, ending = _first_bytes(path), _ending(path.name)
    if not start:
        return "ZARR" if path.is_dir() and store_format(path) == _ZARR else None
    kind = _KNOWN_BY_ENDING.get(ending) or _matching_format(start, _SIGNATURES)
    # Imaris, MATLAB and others keep images in HDF5 files, each in a layout of its own.
    is_other_layout = kind == "HDF5" and ending in _UNSUPPORTED | _CONTAINERS
    return None if ending in _WITH_PREVIEW or is_other_layout else kind


def store_format(folder: Path) -> str | None:
    """The format of a folder that is one image, stored as many chunks."""
    if (ending := _ending(folder.name)) == ".n5":
        return _UNSUPPORTED[ending]
    return _ZARR if ending == ".zarr" or any(os.path.lexists(folder / name) for name in _ZARR_FILES) else None


def members(path: Path) -> list[Path]:
    """The files of a Zarr store. Anything else has none."""
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() and store_format(path) else []


def why_unreadable(path: Path) -> str:
    """A sentence for a file that has no `image_format`. Call it inside `naming_file`."""
    if path.is_dir():
        kind = store_format(path)
    else:
        named = (_UNSUPPORTED | _CONTAINERS).get(_ending(path.name))
        kind = named or _matching_format(_first_bytes(path), _UNSUPPORTED_SIGNATURES)
    if kind:
        return f"This is {kind}, which cannot be read. Save its images as OME-TIFF or PNG."
    if path.stat().st_size == 0:
        return "The file is empty."
    return f"The file is not an image that can be read ({READABLE})."


def printable(name: str | Path) -> str:
    """A file's name as text that can be written as UTF-8. A byte that is not UTF-8 becomes ``\\xe9``."""
    return str(name).encode(errors="surrogateescape").decode(errors="backslashreplace")


def stem(name: str) -> str:
    """The last part of a path, without an ending such as ``.png``, ``.nii.gz`` or ``.ome.tif``."""
    last = name.rpartition("/")[2]
    return re.sub(r"(?<=.)(\.nii\.gz|\.ome\.(zarr|tiff?|btf)|\.[^.]+)$", "", last, flags=re.IGNORECASE)


def renamed(name: str, new_stem: str) -> str:
    """A path with another `stem`."""
    folder, slash, last = name.rpartition("/")
    return f"{folder}{slash}{new_stem}{last[len(stem(last)) :]}"


def _ending(name: str) -> str:
    match = re.search(r"(\.(nii|tar|tiff?))?\.(gz|bz2|xz)$|\.[^.]+$", name.lower())
    return match[0] if match else ""


def _first_bytes(path: Path) -> bytes:
    """Nothing for a folder or a pipe, but an error for what is missing or cannot be opened."""
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        os.scandir(path).close()
    if not stat.S_ISREG(mode):
        return b""
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)


def _matching_format(start: bytes, signatures: dict[str, bytes]) -> str | None:
    return next((name for name, mark in signatures.items() if re.match(mark, start, re.DOTALL)), None)


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Like `naming`, but any failure to read ``path`` becomes an `InputError`, unless it is transient."""
    with naming(printable(path)), explaining_failure(path):
        yield


@contextmanager
def explaining_failure(path: Path) -> Iterator[None]:
    """`naming_file` without the name, for a caller that adds it."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Decoders raise every kind of exception on damaged files.
        raise_if_transient(error, path)
        raise InputError(_why_reading_failed(path, error)) from error


def _why_reading_failed(path: Path, error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory to read the file."
    if isinstance(error, OSError) and error.errno in _UNREACHABLE:
        broken = os.path.islink(path) and not os.path.exists(path)  # noqa: PTH110, PTH114
        return "The link leads to no file." if broken else f"{error.strerror}."
    reason = printable(str(error)).rstrip(".") or type(error).__name__
    return f"The file is truncated, damaged or of an unusual kind ({reason})."
