"""What a TIFF says about its image: pixel size, channel names, missing values and position on the map."""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import RESUNIT
from tifffile.tifffile import svs_description_metadata

from msmodels.imaging.lengths import unit_named
from msmodels.reading.finding.channel_names import meaningful
from msmodels.reading.images.calibration import (
    UNCALIBRATED,
    PixelSize,
    calibration,
    density_calibration,
    is_placeholder,
)

_RESOLUTION_UNITS: dict[int, str] = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "µm",
}
# Pixel scale, tie points, transformation, the three parts of the key directory, and the sensor model.
_GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
_PLAIN_LABEL = re.compile(r"(?:[^\W_]|[ +-]){1,20}")
_CHANNEL_IN_FILE_NAME = re.compile(r"^c\d-|(\d|\b)(c|ch|w)\d+$", re.IGNORECASE)


def pixel_size(tiff: tifffile.TiffFile, series: Any, axes: int) -> PixelSize:
    """From OME, Aperio or ImageJ metadata, or else from the resolution tags."""
    pixels = _ome_pixels(tiff, series)
    if pixels is not None and "PhysicalSizeX" in pixels.attrib:
        names = [f"PhysicalSize{axis}" for axis in ("ZYX" if "PhysicalSizeY" in pixels.attrib else "ZXX")]
        return calibration(
            [_number(pixels.get(name)) or 0 for name in names[-axes:]],
            [pixels.get(f"{name}Unit", "µm") for name in names[-axes:]],
        )
    page = series.keyframe
    if page.is_svs and (size := _number(svs_description_metadata(page.description).get("MPP"))):
        return calibration([0, size, size][-axes:], ["µm"] * axes)
    across, down = (_density(page, tag) for tag in ("XResolution", "YResolution"))
    stated = tiff.imagej_metadata or {}
    # Given ImageJ's fields but not asked for an ImageJ file, tifffile keeps them and calls the unit inches.
    if tiff.is_shaped and page.resolutionunit == RESUNIT.INCH:
        stated = {"spacing": 0} | (tiff.shaped_metadata or [{}])[0]
    if "unit" in stated or (tiff.is_imagej and "spacing" in stated):
        unit = stated.get("unit")
        if is_placeholder(across, unit_named(unit)):
            return UNCALIBRATED
        # ImageJ leaves out a spacing of 1.
        depth = abs(_number(stated.get("spacing", 1)) or 0)
        steps = [depth, down and 1 / down, across and 1 / across]
        units = [stated.get("zunit", unit), stated.get("yunit", unit), unit]
        return calibration(steps[-axes:], units[-axes:])
    per = _RESOLUTION_UNITS.get(page.resolutionunit)
    return density_calibration(across, down, per, axes) if per else UNCALIBRATED


def channel_names(tiff: tifffile.TiffFile, series: Any, channels: int) -> tuple[str, ...]:
    """A name for each channel, "" where the file gives none or only numbers it."""
    pixels = _ome_pixels(tiff, series)
    if pixels is None:
        names = _slice_labels(tiff, channels)
    else:
        names = [channel.get("Name", "").strip() for channel in pixels.findall("{*}Channel")]
    return meaningful(names, channels)


def nodata_value(page: Any) -> float | None:
    return _number(page.tags.valueof("GDAL_NODATA"))


def geo_tags(page: Any) -> tuple[tuple[Any, ...], ...]:
    """The GeoTIFF tags, as the ``extratags`` of `tifffile.imwrite`."""

    def extratag(tag: Any) -> tuple[Any, ...]:
        if isinstance(tag.value, str | bytes):
            return tag.code, "s", 0, tag.value.encode() if isinstance(tag.value, str) else tag.value, True
        return tag.code, int(tag.dtype), tag.count, tuple(np.ravel(tag.value).tolist()), True

    return tuple(extratag(page.tags[code]) for code in _GEO_TAGS if code in page.tags)


def _ome_pixels(tiff: tifffile.TiffFile, series: Any) -> ElementTree.Element | None:
    """The ``Pixels`` element of this series, which need not be the file's first."""
    if not tiff.is_ome:
        return None
    size = (series.keyframe.imagelength, series.keyframe.imagewidth)
    images = ElementTree.fromstring(tiff.ome_metadata or "").findall(".//{*}Image")
    if len(images) == len(tiff.series):
        images = [images[[each is series for each in tiff.series].index(True)]]
    for image in sorted(images, key=lambda image: image.get("Name") != series.name):
        for pixels in image.findall("{*}Pixels"):
            if (_number(pixels.get("SizeY")), _number(pixels.get("SizeX"))) == size:
                return pixels
    return None


def _slice_labels(tiff: tifffile.TiffFile, channels: int) -> list[str]:
    """ImageJ's labels, if they name the channels. Often they name the files that a stack was made from."""
    labels = (tiff.imagej_metadata or {}).get("Labels")
    if channels == 1 or not isinstance(labels, list):
        return []
    names = [label.strip() for label in labels[:channels]]
    stem = Path(tiff.filename).stem
    plain = all(
        _PLAIN_LABEL.fullmatch(name) and not _CHANNEL_IN_FILE_NAME.search(name) for name in names
    ) and not all(stem in name for name in names)
    same_in_each_plane = labels == labels[:channels] * (len(labels) // channels)
    return names if plain and same_in_each_plane and len(set(names)) == channels else []


def _density(page: Any, tag: str) -> float:
    """Pixels per unit. An absent tag is 1, as ImageJ takes it, and a damaged one 0."""
    match page.tags.valueof(tag, 1):
        case (int(pixels), int(units)) if units:
            return pixels / units
        case int(pixels) | float(pixels):
            return pixels
    return 0


def _number(text: object) -> float | None:
    try:
        return float(str(text).replace(",", "."))
    except ValueError:
        return None
