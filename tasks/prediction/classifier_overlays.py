"""A classifier's map, or the evidence for its label, drawn over the image with a legend below."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from msmodels.atomic import replacing
from msmodels.dissimilarity.maps.tile_map import TileMap
from msmodels.imaging.large.banded import BandedPicture
from msmodels.imaging.large.lazy import OVERVIEW_SIDE
from msmodels.imaging.lengths import UNCALIBRATED
from msmodels.imaging.normalization import Normalization
from msmodels.stacking.overlays import class_colours, overlay, visible

_NOVEL_COLOUR = (128, 128, 128)
_EVIDENCE_COLOUR = (255, 110, 0)
_STRONGEST_TINT = 0.55
_SMALLEST_SIDE = 400
_MOST_ENTRIES = 20

Entries = Sequence[tuple[Sequence[int], str]]
"""The colour and the text of each line of a legend."""


def overlay_file(name: str) -> str:
    return f"overlays/{name}.png"


def overlay_step(shape: tuple[int, ...]) -> int:
    """An overlay shows every so many rows and columns."""
    return math.ceil(max(shape[:2]) / OVERVIEW_SIDE)


def save(image: Image.Image, path: Path) -> None:
    with replacing(path) as temporary:
        image.save(temporary, compress_level=3)


def map_colours(found: TileMap) -> np.ndarray:
    """RGB for each value of the mask."""
    return np.vstack([class_colours(len(found.tiles.classes)), _NOVEL_COLOUR, (0, 0, 0)]).astype(np.uint8)


def map_overlay(
    picture: BandedPicture, found: TileMap, areas: pd.DataFrame, normalization: Normalization
) -> Image.Image:
    """Classes are tinted, novel places are hatched in grey, and places without data are black."""
    novel, thinning = len(found.tiles.classes), overlay_step(picture.pixels.shape)
    values = found.lazy_mask[:: thinning * picture.step, :: thinning * picture.step].astype(np.int16)
    rgb = visible(picture.pixels[::thinning, ::thinning], normalization)
    rgb = overlay(rgb, np.where(values < novel, values, -1), novel)
    rows, columns = np.ogrid[: len(values), : values.shape[1]]
    hatching = (rows + columns) // max(2, max(values.shape) // 400) % 3 == 0
    rgb[(values == novel) & hatching], rgb[values > novel] = _NOVEL_COLOUR, 0

    colours, entries = map_colours(found).tolist(), []
    for row in areas[areas["pixels"] > 0].nlargest(_MOST_ENTRIES, "pixels").to_dict("records"):
        share = "" if math.isnan(row["share"]) else f"  {row['share']:.1%}"
        area = "" if row["unit"] == UNCALIBRATED else f"  {_rounded(row['area'])} {row['unit']}²"
        entries.append((colours[row["value"]], f"{row['label']}{share}{area}"))
    return _with_legend(rgb, entries)


def evidence_overlay(rgb: np.ndarray, evidence: np.ndarray, caption: str) -> Image.Image:
    """The stronger the evidence, from 0 to 1, the deeper the tint."""
    opacity = _STRONGEST_TINT * evidence[..., None]
    tinted = np.rint(rgb * (1 - opacity) + np.array(_EVIDENCE_COLOUR, np.float32) * opacity)
    return _with_legend(tinted.astype(np.uint8), [(_EVIDENCE_COLOUR, caption)])


def _rounded(area: float) -> str:
    return f"{area:,.0f}" if area >= 1000 else f"{area:.3g}"


def _with_legend(rgb: np.ndarray, entries: Entries) -> Image.Image:
    """A small picture is enlarged by a whole factor, to leave room for the text."""
    from matplotlib import get_data_path

    zoom = math.ceil(_SMALLEST_SIDE / max(rgb.shape[:2]))
    picture = Image.fromarray(rgb.repeat(zoom, axis=0).repeat(zoom, axis=1))
    size = max(13, picture.width // 60)
    # Pillow's own font has few letters beyond ASCII.
    font = ImageFont.truetype(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)
    texts = [" ".join(text.split()) for _, text in entries]
    line, wide = size * 3 // 2, 3 * size + math.ceil(max(map(font.getlength, texts)))
    across = max(1, picture.width // wide)
    height = picture.height + line * math.ceil(len(entries) / across) + size // 2
    page = Image.new("RGB", (max(picture.width, wide), height), "white")
    page.paste(picture)
    draw = ImageDraw.Draw(page)
    for number, ((colour, _), text) in enumerate(zip(entries, texts, strict=True)):
        left, top = number % across * wide + size // 2, picture.height + number // across * line + size // 2
        draw.rectangle((left, top, left + size, top + size), tuple(colour))
        draw.text((left + line, top), text, "black", font)
    return page
