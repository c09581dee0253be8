"""Images and masks side by side, to look at in a notebook."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from msmodels.errors import InputError, naming
from msmodels.imaging.conforming.input_spec import as_picture
from msmodels.imaging.normalization import Normalization
from msmodels.imaging.palette import CLASS_COLOURS
from msmodels.stacking.overlays import outlined, preview_index, visible

MOST_PANELS = 120

_COLUMNS = 5
_PANEL_INCHES = 2.4
_PANEL_PIXELS = 512


def show(
    images: Sequence[Any],
    masks: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None,
    titles: Sequence[Any] | None = None,
) -> Image.Image:
    """Draw images in a grid, with any masks over them.

    All share one window of brightness. Of a volume the middle plane is drawn, and of many channels the first
    three.

    Parameters
    ----------
    images : list of arrays or Pictures
        The images.
    masks : list of integer arrays, or a dict of such lists, optional
        Classes or numbered objects, of which 0 and −1 are not drawn. With a dict, each image gets a row, with
        a column for each key.
    titles : list of str, optional
        What to write above each image.

    Returns
    -------
    PIL.Image.Image
        A notebook displays it, and its ``save`` writes it to a file.
    """
    layers = dict(masks) if isinstance(masks, Mapping) else {} if masks is None else {"": masks}
    titles = [""] * len(images) if titles is None else list(titles)
    _check(images, layers, titles)
    previews = []
    for number, image in enumerate(images):
        with naming(f"Image {number}"):
            previews.append(_previews(image, [np.asarray(each[number]) for each in layers.values()]))
    if not previews:
        return _grid([], 1)
    window, side_by_side = Normalization.fit(pixels for pixels, _ in previews), isinstance(masks, Mapping)
    panels: list[tuple[Any, np.ndarray]] = []
    for title, (pixels, own) in zip(titles, previews, strict=True):
        rgb = visible(pixels, window)
        drawn = [_with_mask(rgb, mask) for mask in own]
        if side_by_side:
            panels += [(title, rgb), *zip(layers, drawn, strict=True)]
        else:
            panels.append((title, drawn[0] if drawn else rgb))
    return _grid(panels, 1 + len(layers) if side_by_side else min(len(panels), _COLUMNS))


def _check(images: Sequence[Any], layers: Mapping[str, Sequence[Any]], titles: Sequence[Any]) -> None:
    if isinstance(images, np.ndarray) and (images.ndim == 2 or (images.ndim == 3 and images.shape[-1] <= 4)):
        raise InputError(f"Give a list of images, even of one, not an array of shape {images.shape}.")
    for name, items in [("titles", titles), *(("masks", each) for each in layers.values())]:
        if len(items) != len(images):
            raise InputError(f"There are {len(images):,} images and {len(items):,} {name}.")
    if len(images) > (most := MOST_PANELS // (1 + len(layers))):
        raise InputError(f"There are {len(images):,} images, and {most} fit. Give some of them.")


def _previews(image: Any, masks: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    pixels = as_picture(image, volume=any(mask.ndim == 3 for mask in masks)).pixels
    if wrong := [mask.shape for mask in masks if mask.shape != pixels.shape[:-1]]:
        raise InputError(f"It has the shape {pixels.shape[:-1]}, and its mask {wrong[0]}.")
    part = preview_index(pixels.shape[:-1], _PANEL_PIXELS)
    return pixels[part], [mask[part] for mask in masks]


def _with_mask(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A number has the same colour in every mask."""
    values, positions = np.unique(mask.astype(np.int64), return_inverse=True)
    colours = CLASS_COLOURS[np.r_[0, values - 1] % len(CLASS_COLOURS)]
    return outlined(rgb, np.where(mask > 0, positions.reshape(mask.shape) + 1, 0), colours)


def _grid(panels: list[tuple[Any, np.ndarray]], columns: int) -> Image.Image:
    rows = math.ceil(len(panels) / columns)
    aspect = min(max((rgb.shape[0] / rgb.shape[1] for _, rgb in panels), default=0), 2)
    figure = Figure(
        (_PANEL_INCHES * columns, (_PANEL_INCHES * aspect + 0.4) * max(rows, 1)), layout="constrained"
    )
    if not panels:
        figure.text(0.05, 0.4, "There are no images.")
    for number, (title, rgb) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.imshow(rgb)
        axes.set_title(str(title), fontsize=9, parse_math=False)
        axes.set_axis_off()
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
