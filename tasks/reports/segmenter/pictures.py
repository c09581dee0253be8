"""The pictures and plots in a segmenter's report."""

from collections.abc import Sequence

import cv2
import numpy as np
import pandas as pd

from msmodels.imaging.normalization import Normalization
from msmodels.reading.masks.coding import MaskCoding
from msmodels.stacking.overlays import class_colours, overlay, preview_index, visible
from msmodels.tasks.reports.page import Legend, Plot, Thumbnail
from msmodels.tasks.segmenter.segment import PREVIEW_SIDE, ScoredImage
from msmodels.tasks.stored_images import StoredImages

_SPOT_SHARE = 5  # The square to label next is a fifth of the picture's shorter side.
_TINT = np.array([255, 0, 200])
_SPOT_SIDE = 1400
_SPOT_TINT = 0.6  # What is to be labelled must show through.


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
    index = preview_index(images.masks[row].shape, _SPOT_SIDE)
    rgb = visible(images.images[row][index], normalization)
    uncertainty = cv2.resize(scored.uncertainty.astype(np.float32) / 255, rgb.shape[1::-1])
    side = max(1, min(rgb.shape[:2]) // _SPOT_SHARE)
    density = cv2.blur(uncertainty, (side, side), borderType=cv2.BORDER_CONSTANT)
    y, x = (int(place) for place in np.unravel_index(density.argmax(), density.shape))
    picture = _tinted(rgb, _SPOT_TINT * uncertainty)
    corners = (x - side // 2, y - side // 2), (x + side // 2, y + side // 2)
    cv2.rectangle(picture, *corners, (255, 255, 0), 1 + max(rgb.shape) // 300)
    *plane, rows, _ = index
    step = rows.step if isinstance(rows, slice) else 1
    place = "".join(f"plane {number}, " for number in plane) + f"row {y * step}, column {x * step}"
    return Thumbnail(picture, f"{images.table['name'].iat[row]} at {place}", _SPOT_SIDE)


def legend(coding: MaskCoding) -> Legend:
    colours = class_colours(len(coding.classes), coding.background).tolist()
    return Legend(
        {name: colours[number] for number, name in enumerate(coding.classes) if number != coding.background}
    )


def size_plot(sizes: Sequence[float], curves: dict[str, np.ndarray], measure: str) -> Plot:
    plot = Plot(f"The {measure} on some held-out images, resized so that all in them has another size.")
    with plot.drawing(height=3.6) as figure:
        axes = figure.subplots()
        for (name, ious), style in zip(curves.items(), ("o-", "s-", "^:"), strict=True):
            axes.plot(sizes, ious, style, label=name)
        axes.set(xscale="log", xlabel="object size, relative to the original", ylabel=measure, ylim=(0, 1.03))
        axes.set_xticks(sizes, [f"{size:.2g}" for size in sizes])
        axes.minorticks_off()
        figure.legend(loc="outside lower center")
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
