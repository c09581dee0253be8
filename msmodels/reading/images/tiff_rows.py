"""Some of the rows of a TIFF, decoded from only the strips or tiles that hold them."""

import math
from typing import Any

import numpy as np
import tifffile

from msmodels.reading.images.raster import ORIENTATION_TAG
from msmodels.reading.images.tiff_series import unmarked_series

_TALLEST_SEGMENT = 4096


def rows_at_once(tiff: tifffile.TiffFile, parts: list[Any]) -> int | None:
    """How many rows are stored together, or None if the file can only be read whole."""
    page = parts[0].keyframe
    if (
        page.tags.valueof(ORIENTATION_TAG, 1) in range(2, 9)
        or page.imagedepth > 1
        or any(len(part.pages) * page.size != part.size for part in parts)
        or unmarked_series(tiff, parts)
    ):
        return None
    rows = 1 if page.is_final else page.tilelength or page.rowsperstrip
    return rows if rows <= _TALLEST_SEGMENT else None


def read_rows(parts: list[Any], rows: slice) -> np.ndarray:
    """``rows`` of every page, with the axes (parts, *those of a part)."""
    first = parts[0]
    top, bottom, _ = rows.indices(first.keyframe.imagelength)
    shape = [
        bottom - top if axis == "Y" else size for axis, size in zip(first.axes, first.shape, strict=True)
    ]
    pages = [_page_rows(page, top, bottom) for part in parts for page in part.pages]
    return (pages[0] if len(pages) == 1 else np.stack(pages)).reshape(len(parts), *shape)


def _page_rows(page: Any, top: int, bottom: int) -> np.ndarray:
    """(separate samples, rows, columns, interleaved samples)."""
    key, file = page.keyframe, page.parent.filehandle
    planes, _, height, width, samples = key.shaped
    values = np.empty((planes, bottom - top, width, samples), key.dtype)
    if key.is_final:
        for plane, out in enumerate(values):
            file.seek(page.dataoffsets[0] + (plane * height + top) * out[0].nbytes)
            out[...] = file.read_array(page.parent.byteorder + key.dtype.char, out.size).reshape(out.shape)
        return values
    tall = key.tilelength or key.rowsperstrip
    grid = (planes, math.ceil(height / tall), math.ceil(width / (key.tilewidth or width)))
    wanted = np.arange(math.prod(grid)).reshape(grid)[:, top // tall : math.ceil(bottom / tall)]
    for index in wanted.ravel().tolist():
        file.seek(page.dataoffsets[index])
        stored = file.read(page.databytecounts[index]) if page.dataoffsets[index] else None
        segment, (plane, _, row, column, _), (_, length, wide, _) = key.decode(
            stored or None, index, jpegtables=page.jpegtables, jpegheader=key.jpegheader
        )
        start, stop = max(row, top), min(row + length, bottom)
        out = values[plane, start - top : stop - top, column : column + wide]
        out[...] = key.nodata if segment is None else segment[0, start - row : stop - row, : out.shape[1]]
    return values
