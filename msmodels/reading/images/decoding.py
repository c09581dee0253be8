"""Image files as rasters. The format comes from the content, and the size is checked before decoding."""

import logging
import struct
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
from numpy.lib import format as npy
from PIL import (
    BmpImagePlugin,
    GifImagePlugin,
    Image,
    ImageFile,
    JpegImagePlugin,
    PngImagePlugin,
    PpmImagePlugin,
    WebPImagePlugin,
)

from msmodels.errors import InputError
from msmodels.imaging.limits import check_size
from msmodels.reading.finding.formats import image_format, naming_file, why_unreadable
from msmodels.reading.finding.part import Part
from msmodels.reading.images import tiff_series
from msmodels.reading.images.calibration import UNCALIBRATED, PixelSize, density_calibration
from msmodels.reading.images.containers import CONTAINERS, opener
from msmodels.reading.images.containers.rasters import container_raster
from msmodels.reading.images.joining import joined_channels, joined_slices
from msmodels.reading.images.palettes import is_tint
from msmodels.reading.images.raster import ORIENTATION_TAG, Pages, Raster
from msmodels.reading.images.regions import OpenFile
from msmodels.reading.images.series import Series, bare_roles, in_order, only_part
from msmodels.reading.images.tiff import tiff_raster

# `Image.open` would apply Pillow's own, much lower, limit on pixels, which can only be raised for everyone.
_PILLOW_FILES: dict[str, Callable[[BinaryIO], ImageFile.ImageFile]] = {
    "BMP": BmpImagePlugin.BmpImageFile,
    "GIF": GifImagePlugin.GifImageFile,
    "JPEG": JpegImagePlugin.JpegImageFile,
    "PNG": PngImagePlugin.PngImageFile,
    "PPM": PpmImagePlugin.PpmImageFile,
    "WEBP": WebPImagePlugin.WebPImageFile,
}

_MAPPED_BYTES = 1 << 26
# Cameras, screens and editors write densities up to this, whatever the subject.
_HIGHEST_NOMINAL_DPI = 400

# They log harmless oddities, such as a dubious colour profile, without naming the file.
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


def decode(path: Path, pages: Pages, default_pages: Pages = None, part: Part | None = None) -> Raster:
    """Call it inside `naming_file`: its errors do not name the file, and a decoder's may be of any kind."""
    raster = open_raster(path, pages, default_pages, part)
    check_size(raster.values.shape[:-1], raster.values.shape[-1])
    return replace(raster, values=np.asarray(raster.values), coarser={})


def open_raster(path: Path, pages: Pages, default_pages: Pages = None, part: Part | None = None) -> Raster:
    """`decode`, but where the format allows it, values are decoded only when they are asked for."""
    if part and part.files:
        return _joined(part, pages)
    match image_format(path):
        case None:
            raise InputError(why_unreadable(path))
        case "TIFF":
            return tiff_raster(path, part, pages, default_pages)
        case "NPY":
            return _decode_npy(path, pages or default_pages)
        case str(kind) if kind in CONTAINERS:
            file = OpenFile(opener(kind), path)
            part = part or only_part(path, file.series, pages or default_pages)
            return container_raster(file, part, pages, default_pages)
        case kind:
            try:
                return _decode_picture(path, kind)
            except SyntaxError as error:
                if "12-bit" not in str(error):
                    raise
                return _decode_12_bit_jpeg(path.read_bytes())


def series_in(path: Path) -> list[Series]:
    """The series of a TIFF or a container, which is closed again. Other formats have none."""
    kind = image_format(path)
    if kind is None or kind not in ("TIFF", *CONTAINERS):
        return []
    with (tiff_series.open_series if kind == "TIFF" else opener(kind))(path) as found:
        return found


def _joined(part: Part, pages: Pages) -> Raster:
    def one(path: Path) -> Raster:
        with naming_file(path):
            return open_raster(path, pages)

    def one_slice(files: tuple[Path, ...]) -> Raster:
        return joined_channels(list(map(one, files)), part.channel_names) if len(files) > 1 else one(*files)

    slices = [one_slice(part.files[0])]
    *grid, channels = slices[0].values.shape
    check_size((len(part.files), *grid), channels, by_region=len(part.files) == 1)
    slices += map(one_slice, part.files[1:])
    return joined_slices(slices) if len(slices) > 1 else slices[0]


def _decode_picture(path: Path, kind: str) -> Raster:
    with path.open("rb") as file, _PILLOW_FILES[kind](file) as image:
        check_size(image.size, len(image.getbands()))
        if getattr(image, "is_animated", False):
            raise InputError("The file is an animation. Save one frame, or all as a multi-page TIFF.")
        orientation = _orientation(image)
        spacing, unit = _pixel_size(image)
        palette = None
        maxval = _maxval(image) if kind == "PPM" else None
        if image.mode == "P":
            values, palette = np.asarray(image), _palette(image)
        elif kind == "PNG":
            # Pillow drops half the bits of 16-bit colour, and needs three copies of the image.
            values = imagecodecs.png_decode(path.read_bytes())
        elif maxval:
            values = _stored_pnm_values(path, image, maxval)
        elif image.mode in ("1", "CMYK") or "transparency" in image.info:
            values = np.asarray(image.convert({"1": "L", "CMYK": "RGB"}.get(image.mode, "RGBA")))
        else:
            values = np.asarray(image, np.uint16 if image.mode == "I" else None)
    values = np.atleast_3d(values)
    return Raster(
        values,
        white=None if maxval in (255, 65535) else maxval,
        # A damaged file may use indices past its palette's end.
        palette=None if palette is None else np.pad(palette, ((0, 256 - len(palette)), (0, 0)), mode="edge"),
        is_lut=palette is not None and is_tint(palette),
        alpha="straight" if values.shape[-1] in (2, 4) else None,
        lossy=kind == "JPEG" or (kind == "WEBP" and b"VP8L" not in path.read_bytes()),
        orientation=orientation,
        spacing=spacing,
        unit=unit,
    )


def _pixel_size(image: Image.Image) -> PixelSize:
    across, down = map(float, image.info.get("dpi", (0, 0)))
    # PNG and BMP store pixels per metre, so 400 dpi comes back as a little more or less.
    if min(across, down) >= _HIGHEST_NOMINAL_DPI + 1:
        return density_calibration(across, down, "inch")
    return UNCALIBRATED


def _orientation(image: Image.Image) -> int:
    try:
        # The base class's method reads the header alone; the one for PNG decodes the image first.
        return Image.Image.getexif(image).get(ORIENTATION_TAG, 1)
    except (SyntaxError, struct.error):  # Viewers pass over damaged EXIF too.
        return 1


def _palette(image: Image.Image) -> np.ndarray:
    image.apply_transparency()
    return np.array(image.getpalette("RGBA"), np.uint8).reshape(-1, 4)


def _maxval(image: ImageFile.ImageFile) -> int | None:
    """The value of white in a PGM or PPM file whose values Pillow would rescale."""
    match image.tile[0].args:
        case (_, int(maxval)):
            return maxval
    return None


def _stored_pnm_values(path: Path, image: ImageFile.ImageFile, maxval: int) -> np.ndarray:
    if maxval <= 255:
        # Pillow leaves the values alone if it is told that white is 255.
        image.tile = [image.tile[0]._replace(args=(image.mode, 255))]
        return np.asarray(image)
    # Pillow would round colours to 8 bits.
    import cv2

    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise InputError("The file is truncated.")
    return np.atleast_3d(values)[..., ::-1]


def _decode_12_bit_jpeg(content: bytes) -> Raster:
    """Pillow cannot open these at all, so the size comes from the frame's own header."""
    at = 2
    while content[at + 1] not in (0xC1, 0xC2, 0xC3, 0xC9, 0xCA):
        at += 2 + int.from_bytes(content[at + 2 : at + 4])
    rows, cols, channels = struct.unpack_from(">HHB", content, at + 5)
    check_size((rows, cols), channels)
    if b"\xff\xd9" not in content[at:]:
        raise InputError("The file is truncated.")
    return Raster(np.atleast_3d(imagecodecs.jpeg8_decode(content)), white=2**12 - 1, lossy=True)


def _decode_npy(path: Path, pages: Pages) -> Raster:
    with path.open("rb") as file:
        first_version = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        is_cellpose = path.name.endswith("_seg.npy")
        raise InputError(
            f"This is {'a Cellpose file, which is ' * is_cellpose}a pickle. It is not opened, since a pickle "
            "can run any code. "
            + ("In Cellpose, save the masks as PNG or TIFF." if is_cellpose else "Save an array of numbers.")
        )
    check_size(sorted(shape)[-2:])
    values = np.load(path, mmap_mode="r")
    if values.dtype.kind not in "buif":
        raise InputError(f"An array of {values.dtype} with the shape {values.shape} is not an image.")
    values = in_order(values, bare_roles(values.shape, pages))
    channels = values.shape[-1]
    check_size(values.shape[:-1], channels)
    return Raster(
        # A map holds its file open, and a process may only hold so many.
        np.asarray(values) if values.nbytes > _MAPPED_BYTES else np.array(values),
        channel_names=None if channels in (1, 3) else ("",) * channels,
    )
