"""OME-Zarr 0.4 and 0.5: an image, a plate or a converted file's series. Also a bare Zarr array."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from msmodels.errors import InputError
from msmodels.imaging.origin import ZarrOrigin
from msmodels.reading.images.series import Level, Series


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    root = zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")
    if isinstance(root, zarr.Array):
        yield [Series("", [Level.of(root)])]
    elif found := list(_images(root)):
        yield found
    else:
        raise InputError("The Zarr group has no OME metadata. Give the folder of one of its arrays.")


def _images(group: Any) -> Iterator[Series]:
    stated = group.attrs.get("ome", group.attrs)
    if "multiscales" in stated:
        yield _series(group, stated)
        return
    if "bioformats2raw.layout" in stated and "plate" not in stated:
        paths = list(takewhile(group.__contains__, map(str, count())))
    else:
        members = stated.get("plate", {}).get("wells") or stated.get("well", {}).get("images", [])
        paths = [member["path"] for member in members]
    for path in paths:
        yield from _images(group[path])


def _series(group: Any, stated: Any) -> Series:
    multiscale = stated["multiscales"][0]
    levels = [Level.of(group[dataset["path"]]) for dataset in multiscale["datasets"]]
    # Before 0.4 the axes were bare letters, or always these five.
    axes = [{"name": axis} if isinstance(axis, str) else axis for axis in multiscale.get("axes", "tczyx")]
    letters = "".join(map(_letter, axes))
    scale, translation = np.ones(len(axes)), np.zeros(len(axes))
    for owner in (multiscale["datasets"][0], multiscale):
        for step in owner.get("coordinateTransformations", []):
            scale = scale * step.get("scale", 1)
            translation = translation * step.get("scale", 1) + step.get("translation", 0)
    space = [letters.index(axis) for axis in "ZYX" if axis in letters]
    units = tuple(axes[at].get("unit") for at in space)
    version = "0.5" if "ome" in group.attrs else "0.4"
    return Series(
        letters,
        levels,
        "" if group.path.isdecimal() else group.path,
        {letters[at]: (float(scale[at]), axes[at].get("unit")) for at in space},
        [channel.get("label") or "" for channel in stated.get("omero", {}).get("channels", [])],
        ZarrOrigin(version, tuple(scale[space].tolist()), tuple(translation[space].tolist()), units),
    )


def _letter(axis: dict[str, str]) -> str:
    name = axis["name"].upper()
    return {"time": "T", "channel": "C"}.get(axis.get("type", ""), name if name in set("TCZYX") else "P")
