"""Zeiss CZI files. Each scene is a series, with the tiles of a mosaic in their places."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw.czi import open_czi

from msmodels.errors import InputError
from msmodels.imaging.large.lazy import Region
from msmodels.imaging.origin import SlideOrigin
from msmodels.reading.images.regions import MOST_PIXELS_READ_WHOLE
from msmodels.reading.images.series import Level, Series

_CHUNK_SIDE = 2048


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    with open_czi(str(path)) as file:
        if len(set(file.pixel_types.values())) > 1:
            raise InputError("The channels differ in their type of pixel. Export them in one type.")
        scenes = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}
        metadata = ElementTree.fromstring(file.raw_metadata)
        yield [_series(file, metadata, scene, frame) for scene, frame in scenes.items()]


def _series(file: Any, metadata: ElementTree.Element, scene: int | None, frame: Any) -> Series:
    outer = {axis: range(*ends) for axis, ends in file.total_bounding_box.items() if axis not in "XY"}

    def read(position: tuple[int, ...], region: Region) -> np.ndarray:
        rows, columns, colours = region
        plane = {axis: own[at] for (axis, own), at in zip(outer.items(), position, strict=True)}
        corner = frame.x + columns.start, frame.y + rows.start
        size = columns.stop - columns.start, rows.stop - rows.start
        # Colours are stored as blue, green and red.
        return file.read((*corner, *size), plane, scene)[..., ::-1][..., colours]

    pixel = read((0,) * len(outer), (slice(0, 1), slice(0, 1), slice(None)))
    shape = (*map(len, outer.values()), frame.h, frame.w, pixel.shape[-1])
    chunks = (*[1] * len(outer), _CHUNK_SIDE, _CHUNK_SIDE, shape[-1])
    distances = metadata.iterfind("Metadata/Scaling/Items/Distance")
    channels = metadata.iterfind("Metadata/Information/Image/Dimensions/Channels/Channel")
    return Series(
        "".join(axis if axis in "TZC" else "P" for axis in outer) + "YXS",
        [Level.of_frames(shape, pixel.dtype, len(outer), read)._replace(chunks=chunks)],
        steps={each.get("Id", ""): (float(each.findtext("Value") or 0) * 1e6, "µm") for each in distances},
        channel_names=[channel.get("Name", "") for channel in channels],
        origin=SlideOrigin() if frame.h * frame.w > MOST_PIXELS_READ_WHOLE else None,
    )
