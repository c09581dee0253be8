"""Which files hold outlines, for which images, and reading one image's."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from msmodels.errors import InputError
from msmodels.reading.finding.formats import has_image_ending, is_roi_set, naming_file
from msmodels.reading.finding.label_file import LabelFile
from msmodels.reading.finding.listing import Entry, display_name
from msmodels.reading.outlines import ilastik
from msmodels.reading.outlines.coco import Coco, is_coco
from msmodels.reading.outlines.geojson import is_geojson, read_geojson
from msmodels.reading.outlines.imagej import read_rois
from msmodels.reading.outlines.labelme import is_labelme, read_labelme
from msmodels.reading.outlines.outline import Drawing

OUTLINE_FORMATS = "GeoJSON, ImageJ ROIs, LabelMe or COCO JSON, or an ilastik project"

_LARGEST_JSON = 2**30
_TELLING_KEYS = re.compile(rb'"(shapes|annotations|categories|images|features|geometry)"\s*:')
_ROI_SET_WORD = re.compile(r"[-_ .]*roi[-_ ]?set$", re.IGNORECASE)


def outline_entries(files: Sequence[Entry]) -> list[Entry]:
    """An entry, named like its image, for each set of outlines in the files. Other files give none."""
    entries = []
    for file in files:
        with naming_file(file.path):
            entries += [
                Entry(file.path, display_name(name), label_files=(LabelFile(file.path, key=key),))
                for key, name in _images_in(file).items()
            ]
    return entries


def holds_outlines(path: Path) -> bool:
    """For a file that is already known to hold labels: whether they are outlines rather than an image."""
    return path.suffix.lower() in (".json", ".geojson", ".roi", ".zip", ".ilp")


def read_drawing(file: LabelFile) -> Drawing:
    """Outlines that have no class get the one that the file's path gives, if any."""
    with naming_file(file.path):
        match file.path.suffix.lower():
            case ".roi":
                drawing = read_rois(file.path, file.name)
            case ".zip":
                drawing = read_rois(file.path)
            case ".ilp":
                drawing = ilastik.read_strokes(file.path, int(str(file.key)))
            case _:
                if (content := _json(file.path)) is None:
                    raise InputError(f"The file holds no outlines ({OUTLINE_FORMATS}).")
                drawing = content.drawing(str(file.key)) if isinstance(content, Coco) else content
    # The name of a lone ROI's file is rather that ROI's own.
    name = None if file.path.suffix.lower() == ".roi" else file.name
    outlines = [
        each if each.name else replace(each, name=name)
        for each in drawing.outlines
        if None in (file.frame, each.frame) or file.frame == each.frame
    ]
    return replace(drawing, outlines=outlines)


def _images_in(file: Entry) -> Mapping[str | None, str]:
    """Each image's name by its `LabelFile.key`, which is None for the one that the file is named after."""
    path = file.path
    own: dict[str | None, str] = {None: _image_name(file.name)}
    match path.suffix.lower():
        case ".geojson" | ".roi":
            return own
        case ".zip" if is_roi_set(path):
            return own
        case ".ilp":
            return {str(at): lane.name for at, lane in enumerate(ilastik.lanes(path))}
        case ".json" if content := _json(path):
            return {name: name for name in content.images} if isinstance(content, Coco) else own
    return {}


def _image_name(name: str) -> str:
    """``a.svs.geojson`` and ``a_RoiSet.zip`` are both about ``a``."""
    path = PurePosixPath(name)
    stem = _ROI_SET_WORD.sub("", path.stem) or path.stem
    stem = PurePosixPath(stem).stem if has_image_ending(stem) else stem
    return str(path.with_name(stem + path.suffix))


def _json(path: Path) -> Coco | Drawing | None:
    status = path.stat()
    if status.st_size > _LARGEST_JSON:
        raise InputError(
            f"The file has {status.st_size:,} bytes, and the limit for JSON is {_LARGEST_JSON:,}."
        )
    return _parsed(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=4)
def _parsed(path: Path, version: tuple[int, ...]) -> Coco | Drawing | None:
    """The last few files are kept, since a COCO file is asked for each of its images."""
    text, is_named_geojson = path.read_bytes(), path.suffix.lower() == ".geojson"
    try:
        content: Any = json.loads(text)
    except ValueError:
        # Another program's broken file is none of our business.
        if is_named_geojson or _TELLING_KEYS.search(text):
            raise
        return None
    if is_coco(content):
        return Coco(content)
    if is_labelme(content):
        return read_labelme(content)
    return read_geojson(content) if is_named_geojson or is_geojson(content) else None
