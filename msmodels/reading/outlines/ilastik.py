"""The brush strokes in an ilastik pixel classification project."""

import json
import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from msmodels.errors import InputError
from msmodels.imaging.limits import check_size
from msmodels.reading.outlines.outline import UNLABELLED, Bitmap, Drawing, Outline

_LABELS = "PixelClassification"
_IMAGES = "Input Data/local_data"
_DATASET_IN_FILE = re.compile(r"(?<=\.h5)/.*|(?<=\.hdf5)/.*")


class Lane(NamedTuple):
    """One of a project's images: the name of its file, and its dataset if the project holds it."""

    name: str
    dataset: str | None


def lanes(path: Path) -> list[Lane]:
    import h5py

    found = []
    with h5py.File(path, "r", locking=False) as project:
        for info in _descriptions(project):
            place = PureWindowsPath(info["filePath"].asstr("utf-8")[()]).as_posix()
            dataset = f"/{_IMAGES}/{place.rpartition('/')[2]}"
            if dataset in project:
                found.append(Lane(f"{info['nickname'].asstr('utf-8')[()]}.h5", dataset))
            else:
                found.append(Lane(_DATASET_IN_FILE.sub("", place), None))
    short = [lane._replace(name=lane.name.rpartition("/")[2]) for lane in found]
    return short if len({lane.name for lane in short}) == len(short) else found


def read_strokes(path: Path, lane: int) -> Drawing:
    import h5py

    with h5py.File(path, "r", locking=False) as project:
        info = _descriptions(project)[lane]
        names = list(project[_LABELS]["LabelNames"].asstr("utf-8"))
        axes = _axes(info["axistags"][()])
        blocks = project[_LABELS]["LabelSets"].get(f"labels{lane:03}", {}).values()
        outlines = [outline for block in blocks for outline in _strokes(block, axes, names)]
        sides = dict(zip(axes, info["shape"][()].tolist(), strict=True)) if "shape" in info else {}
    shape = tuple(sides[axis] for axis in ("zyx" if sides.get("z", 1) > 1 else "yx") if axis in sides)
    return Drawing(outlines, shape or None, outside=UNLABELLED)


def _descriptions(project: Any) -> list[Any]:
    if f"{_LABELS}/LabelSets" not in project:
        raise InputError("This ilastik project is not one for pixel classification, so it has no strokes.")
    return [lane["Raw Data"] for _, lane in sorted(project["Input Data/infos"].items())]


def _strokes(block: Any, axes: str, names: list[str]) -> Iterator[Outline]:
    """A block holds the labels of a box of the image: 0 where there is no paint, and classes from 1."""
    check_size(block.shape)
    axes = _axes(block.attrs["axistags"]) if "axistags" in block.attrs else axes
    place = block.attrs["blockSlice"]
    starts = map(int, re.findall(r"(\d+):", place.decode() if isinstance(place, bytes) else place))
    origin = dict(zip(axes, starts, strict=True))
    values = block[()].transpose([axes.index(axis) for axis in "tzyxc" if axis in axes])
    values = values.reshape([block.shape[axes.index(axis)] if axis in axes else 1 for axis in "tzyx"])
    for frame, plane in np.argwhere(values.any(axis=(2, 3))).tolist():
        painted = values[frame, plane]
        for value in np.unique(painted[painted > 0]).tolist():
            yield Outline(
                names[value - 1],
                plane=origin.get("z", 0) + plane,
                frame=origin.get("t", 0) + frame,
                bitmap=Bitmap(painted == value, origin["y"], origin["x"]).cropped(),
            )


def _axes(tags: str | bytes) -> str:
    return "".join(axis["key"] for axis in json.loads(tags)["axes"])
