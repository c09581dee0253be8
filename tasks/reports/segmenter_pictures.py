"""The pictures and plots in a segmenter's report."""

from collections.abc import Sequence

import cv2
import numpy as np
import pandas as pd

from msmodels.imaging.normalization import Normalization
from msmodels.reading.masks.coding import MaskCoding
from msmodels.stacking.overlays import class_colours, overlay, preview_index, visible
from msmodels.tasks.reports.page import Gallery, Plot, Thumbnail
from msmodels.tasks.segmenter.segment import PREVIEW_SIDE, ScoredImage
from msmodels.tasks.stored_images import StoredImages

_SPOT_SHARE = 5  # The square to label next is a fifth of the picture's shorter side.
_TINT = np.array([255, 0, 200])
_SWATCH = (10, 60, 1)


def comparison(
    images: StoredImages,
    row: int,
    scored: ScoredImage,
    normalization: Normalization,
    coding: MaskCoding,
    note: str,
) -> list[Thumbnail]:
    """An image, its mask over it, the prediction over it, and where the two differ."""
    rgb, truth = _preview(images, row, normalization)
    wrong = (truth >= 0) & (truth != scored.labels)
    return [
        Thumbnail(rgb, images.table["name"].iat[row]),
        Thumbnail(overlay(rgb, truth, len(coding.classes), coding.background), "its mask"),
        Thumbnail(overlay(rgb, scored.labels, len(coding.classes), coding.background), f"predicted: {note}"),
        Thumbnail(_tinted(rgb, wrong), "wrong pixels"),
    ]


def doubtful_spot(
    images: StoredImages, row: int, scored: ScoredImage, normalization: Normalization
) -> Thumbnail:
    """An image tinted by its uncertainty, with a square around the place that has most."""
    rgb, _ = _preview(images, row, normalization)
    side = max(1, min(rgb.shape[:2]) // _SPOT_SHARE)
    density = cv2.blur(scored.uncertainty.astype(np.float32), (side, side), borderType=cv2.BORDER_CONSTANT)
    y, x = (int(place) for place in np.unravel_index(density.argmax(), density.shape))
    picture = _tinted(rgb, scored.uncertainty / 255)
    cv2.rectangle(picture, (x - side // 2, y - side // 2), (x + side // 2, y + side // 2), (255, 255, 0), 2)
    *plane, rows, _ = preview_index(images.masks[row].shape, PREVIEW_SIDE)
    step = rows.step if isinstance(rows, slice) else 1
    place = "".join(f"plane {number}, " for number in plane) + f"row {y * step}, column {x * step}"
    return Thumbnail(picture, f"{images.table['name'].iat[row]}: {place}")


def legend(coding: MaskCoding) -> Gallery:
    colours = class_colours(len(coding.classes), coding.background)
    swatches = [
        Thumbnail(np.tile(colours[number], _SWATCH), name)
        for number, name in enumerate(coding.classes)
        if number != coding.background
    ]
    return Gallery([swatches[start : start + 12] for start in range(0, len(swatches), 12)])


def size_plot(sizes: Sequence[float], curves: dict[str, np.ndarray], measure: str) -> Plot:
    plot = Plot(f"The {measure} on some held-out images, resized so that all in them has another size.")
    with plot.drawing() as figure:
        axes = figure.subplots()
        for (name, ious), style in zip(curves.items(), ("o-", "s-", "^:"), strict=True):
            axes.plot(sizes, ious, style, label=name)
        axes.set(xscale="log", xlabel="object size, relative to the original", ylabel=measure, ylim=(0, 1))
        axes.set_xticks(sizes, [f"{size:.2g}×" for size in sizes])
        axes.minorticks_off()
        axes.legend()
    return plot


def stages_plot(stages: pd.DataFrame) -> Plot:
    plot = Plot(
        "IoU on training pixels, by classifiers that did not see them. A ring marks the last stage kept."
    )
    with plot.drawing(height=2.6) as figure:
        axes = figure.subplots()
        for name, rows in stages.groupby("cascade", sort=False):
            (line,) = axes.plot(rows["stage"], rows["overlap"], ".-", label=name)
            last = rows[rows["kept"]].iloc[-1]
            axes.plot(
                last["stage"], last["overlap"], "o", color=line.get_color(), markersize=11, fillstyle="none"
            )
        axes.set(xlabel="stage", ylabel="out-of-fold IoU", xticks=stages["stage"].unique())
        axes.legend()
    return plot


def _preview(images: StoredImages, row: int, normalization: Normalization) -> tuple[np.ndarray, np.ndarray]:
    mask = images.masks[row]
    index = preview_index(mask.shape, PREVIEW_SIDE)
    return visible(images.images[row][index], normalization), mask[index]


def _tinted(rgb: np.ndarray, strength: np.ndarray) -> np.ndarray:
    opacity = 0.85 * strength[..., None]
    return np.rint(rgb.mean(axis=-1, keepdims=True) * (1 - opacity) + _TINT * opacity).astype(
        np.uint8, order="C"
    )
