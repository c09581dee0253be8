"""A mask's outlines, written as GeoJSON for QuPath and as a ROI set for Fiji."""

import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

from msmodels.atomic import replacing
from msmodels.reading.outlines.outline import Outline

Colour = Sequence[int]

_MOVE, _LINE, _CLOSE = 0, 1, 4
_ROI_GROUPS = 255
# roifile counts a character beyond 16 bits as one unit where ImageJ counts two.
_UNFIT_FOR_ROI = re.compile(r"[\x00-\x1f\U00010000-\U0010ffff]")


def outline_files(name: str) -> list[str]:
    return [f"outlines/{name}.geojson", f"outlines/{name}.zip"]


def write_outlines(
    folder: Path,
    name: str,
    labels: Any,
    names: Mapping[int, str],
    *,
    objects: bool = False,
    scale: Sequence[float] = (1, 1),
    colours: Mapping[str, Colour] | None = None,
) -> None:
    """Write the `outline_files` of the values of ``labels`` whose class is in ``names``.

    With ``objects``, each value is one object. ``scale`` is the height and width of a pixel of ``labels`` in
    pixels of the image that the outlines are for. ``colours`` gives each class's RGB.
    """
    from msmodels.reading.outlines.tracing import trace

    groups = {each: number for number, each in enumerate(sorted(set(names.values())), 1)}
    geojson_path, roi_path = (folder / file for file in outline_files(name))
    with (
        replacing(geojson_path) as new_geojson,
        replacing(roi_path) as new_rois,
        new_geojson.open("w", encoding="ascii") as features,
        zipfile.ZipFile(new_rois, "w") as rois,
    ):
        features.write('{"type":"FeatureCollection","features":[')
        for number, outline in enumerate(trace(labels, names, objects=objects), 1):
            if tuple(scale) != (1, 1):
                outline = _scaled(outline, scale)
            colour = (colours or {}).get(str(outline.name))
            features.write(",\n" if number > 1 else "\n")
            features.write(json.dumps(_feature(outline, colour), separators=(",", ":")))
            roi = _roi(outline, number, groups[str(outline.name)], colour)
            rois.writestr(zipfile.ZipInfo(f"{roi.name}.roi"), roi.tobytes(), zipfile.ZIP_DEFLATED, 1)
        features.write("\n]}\n")


def _scaled(outline: Outline, scale: Sequence[float]) -> Outline:
    factors = np.array(scale[::-1], float)
    return replace(
        outline, polygons=[[(ring * factors).round(2) for ring in rings] for rings in outline.polygons]
    )


def _feature(outline: Outline, colour: Colour | None) -> dict[str, Any]:
    polygons = [[[*ring.tolist(), ring[0].tolist()] for ring in rings] for rings in outline.polygons]
    geometry: dict[str, Any] = (
        {"type": "Polygon", "coordinates": polygons[0]}
        if len(polygons) == 1
        else {"type": "MultiPolygon", "coordinates": polygons}
    )
    if outline.plane is not None:
        geometry["plane"] = {"c": -1, "z": outline.plane, "t": 0}
    classification = {"name": outline.name} | ({} if colour is None else {"color": list(map(int, colour))})
    properties: dict[str, Any] = {"objectType": "annotation", "classification": classification}
    if outline.identity is not None:
        properties |= {"objectType": "detection", "name": str(outline.identity)}
        properties["measurements"] = {"id": outline.identity}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _roi(outline: Outline, number: int, group: int, colour: Colour | None) -> ImagejRoi:
    rings = [ring for polygon in outline.polygons for ring in polygon]
    class_name = _UNFIT_FOR_ROI.sub("_", str(outline.name))
    parts = [re.sub(r'[\\/:*?"<>|]', "_", class_name), outline.identity or number]
    parts += [] if outline.plane is None else [outline.plane + 1]
    roi = ImagejRoi.frompoints(rings[0], name="-".join(map(str, parts)), position=outline.plane)
    roi.roitype = ROI_TYPE.POLYGON
    roi.right, roi.bottom = roi.right - 1, roi.bottom - 1
    if len(rings) > 1:
        path = np.concatenate([_path(ring) for ring in rings], dtype=np.float32)
        points = np.concatenate(rings)
        roi = ImagejRoi(roitype=ROI_TYPE.RECT, name=roi.name, position=roi.position)
        roi.multi_coordinates, roi.shape_roi_size = path, len(path)
        roi.left, roi.top = np.floor(points.min(axis=0)).astype(int).tolist()
        roi.right, roi.bottom = np.ceil(points.max(axis=0)).astype(int).tolist()
    roi.group = group if group <= _ROI_GROUPS else 0
    roi.props = f"class: {class_name}\n" + ("" if outline.identity is None else f"id: {outline.identity}\n")
    if colour is not None:
        roi.stroke_color = bytes([255, *colour])
    return roi


def _path(ring: np.ndarray) -> np.ndarray:
    """A ring as the steps of a composite ROI."""
    steps = np.column_stack([np.full(len(ring), _LINE), ring])
    steps[0, 0] = _MOVE
    return np.append(steps, _CLOSE)
