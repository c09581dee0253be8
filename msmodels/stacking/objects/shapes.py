"""The measurements that need an object's own mask, cut to its bounding box."""

import math

import cv2
import numpy as np
import skimage.measure
from scipy.spatial import ConvexHull

_ROUNDING = 1e-7
_LINES_AT_ONCE = 4096


def boundary_size(mask: np.ndarray, spacing: np.ndarray) -> float:
    """A flat object's perimeter, which needs square pixels, or a solid one's surface area."""
    if mask.ndim == 2:
        square = math.isclose(*spacing, rel_tol=1e-3)
        return float(skimage.measure.perimeter(mask) * spacing.mean()) if square else math.nan
    corners, faces, *_ = skimage.measure.marching_cubes(np.pad(mask, 1), 0.5, spacing=spacing)
    return float(skimage.measure.mesh_surface_area(corners, faces))


def convex_pixels(mask: np.ndarray) -> int:
    """How many pixels scikit-image's ``convex_hull_image`` has, found by row instead of by pixel."""
    lines = np.indices(mask.shape[:-1]).reshape(mask.ndim - 1, -1).T
    rows = mask.reshape(len(lines), -1)
    ends = np.stack([rows.argmax(axis=1), mask.shape[-1] - 1 - rows[:, ::-1].argmax(axis=1)])
    points = np.dstack([np.stack([lines, lines]), ends])[:, rows.any(axis=1)].reshape(-1, 1, mask.ndim)
    half_steps = np.vstack([np.eye(mask.ndim), -np.eye(mask.ndim)]) / 2
    faces = _hull((points + half_steps).reshape(-1, mask.ndim))
    slopes, count = faces[:, -2], 0
    level = np.abs(slopes) < _ROUNDING
    for start in range(0, len(lines), _LINES_AT_ONCE):
        room = _ROUNDING - lines[start : start + _LINES_AT_ONCE] @ faces[:, :-2].T - faces[:, -1]
        limits = room / np.where(level, 1, slopes)
        first, last = limits[:, slopes <= -_ROUNDING].max(axis=1), limits[:, slopes >= _ROUNDING].min(axis=1)
        widths = np.maximum(np.floor(last) - np.ceil(first) + 1, 0)
        count += int(widths[(room[:, level] >= 0).all(axis=1)].sum())
    return count


def _hull(points: np.ndarray) -> np.ndarray:
    """Each face's outward normal and offset. In a plane, OpenCV finds them ten times as fast as Qhull."""
    if points.shape[1] > 2:
        return ConvexHull(points).equations
    corners = cv2.convexHull(points.astype(np.float32))[:, 0].astype(float)
    normals = (np.roll(corners, -1, axis=0) - corners)[:, ::-1] * (1, -1)
    return np.column_stack([normals, -(normals * corners).sum(axis=1)])
