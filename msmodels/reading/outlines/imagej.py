"""ROIs and ROI sets of ImageJ and Fiji."""

import re
import zipfile
from pathlib import Path, PurePosixPath

import numpy as np
from roifile import ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from msmodels.errors import InputError
from msmodels.reading.finding.formats import roi_members
from msmodels.reading.outlines.outline import (
    Drawing,
    Outline,
    Polygon,
    ellipse,
    points_of,
    rectangle,
    smaller_on_top,
    stroke,
)

_LINES = (ROI_TYPE.LINE, ROI_TYPE.POLYLINE, ROI_TYPE.FREELINE, ROI_TYPE.ANGLE)
_CAPTIONS = (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.ARROW, ROI_SUBTYPE.IMAGE)
_LARGEST_SET = 2**30
# The ROI Manager names a ROI in a stack after its slice, row and column.
_SLICE_IN_NAME = re.compile(r"(\d{4,})-\d{4,}-\d{4,}(-\d+)?")


def read_rois(path: Path, name: str | None = None) -> Drawing:
    """``name`` stands in for that of a lone ROI, which ImageJ names after its file."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = roi_members(archive)
            if sum(member.file_size for member in members) > _LARGEST_SET:
                raise InputError(f"The ROI set unpacks to over {_LARGEST_SET:,} bytes, which is the limit.")
            rois = [
                (ImagejRoi.frombytes(archive.read(own)), PurePosixPath(own.filename).stem) for own in members
            ]
    else:
        roi = ImagejRoi.frombytes(path.read_bytes())
        rois = [(roi, (name or "") if roi.name in ("", path.stem, path.name) else roi.name)]
    outlines = [_outline(roi, label) for roi, label in rois if roi.subtype not in _CAPTIONS]
    notes = ("ROIs that are text, arrows or pictures left out",) if len(outlines) < len(rois) else ()
    return Drawing(smaller_on_top(outlines), notes=notes)


def _outline(roi: ImagejRoi, label: str) -> Outline:
    properties = dict(line.partition(": ")[::2] for line in roi.props.splitlines())
    name = re.sub(r"(-\d+)+$", "", label)
    if not re.search(r"[^\W\d_]", name):
        name = f"group {roi.group}" if roi.group else ""
    in_name = _SLICE_IN_NAME.fullmatch(label)
    position = roi.position or (int(in_name[1]) if in_name else 0)
    # A position in a plain stack is a plane or a time point, whichever the image has.
    plane, frame = (roi.z_position, roi.t_position) if roi.z_position or roi.t_position else (position,) * 2
    return Outline(
        properties.get("class") or name or None,
        _polygons(roi),
        plane=plane - 1 if plane else None,
        frame=frame - 1 if frame else None,
        identity=int(properties["id"]) if properties.get("id", "").isdecimal() else None,
    )


def _polygons(roi: ImagejRoi) -> list[Polygon]:
    if roi.roitype in (ROI_TYPE.RECT, ROI_TYPE.OVAL) and not roi.composite:
        box: tuple[float, float, float, float] = roi.left, roi.top, roi.right, roi.bottom
        if roi.subpixelrect:
            box = roi.xd, roi.yd, roi.xd + roi.widthd, roi.yd + roi.heightd
        if roi.roitype == ROI_TYPE.OVAL:
            return [ellipse(*box)]
        return [ellipse(*box, roi.rounded_rect_arc_size) if roi.rounded_rect_arc_size else rectangle(*box)]
    rings = [points_of(ring) for ring in roi.coordinates(multi=True)]
    # Lines and points run through the centres of the pixels that their coordinates number.
    if roi.roitype in _LINES:
        return stroke(rings[0] + 0.5, roi.float_stroke_width or roi.stroke_width)
    if roi.roitype == ROI_TYPE.POINT:
        return [polygon for point in rings[0] // 1 for polygon in stroke(point[None] + 0.5)]
    # ImageJ gives a pixel whose centre lies exactly on an edge to the side on its left.
    return [[ring + np.array([1e-6, 0]) for ring in rings]]
