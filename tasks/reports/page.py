"""The report as one HTML file that works offline. All text is escaped, and all pictures are embedded."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from PIL import Image

# Okabe and Ito's colours, which stay distinct with any kind of colour vision.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")

_PLOT_STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # A class may be called "$5".
}


@dataclass(frozen=True)
class Table:
    """The index is not shown. Floats get three decimals, and a column "overlap" is headed IoU."""

    frame: pd.DataFrame
    caption: str = ""

    def headings(self) -> list[str]:
        return ["IoU" if name == "overlap" else name for name in self.frame.columns]

    def rows(self) -> list[list[str]]:
        return [[cell(value) for value in row] for row in self.frame.itertuples(index=False)]

    def numeric(self) -> list[bool]:
        return [pd.api.types.is_numeric_dtype(kind) for kind in self.frame.dtypes]


@dataclass
class Plot:
    """Draw it with ``with plot.drawing() as figure``."""

    caption: str
    uri: str = ""

    @contextmanager
    def drawing(self, width: float = 8.0, height: float = 3.2) -> Iterator[Figure]:
        with mpl.rc_context(_PLOT_STYLE):
            figure = Figure((width, height), dpi=130, layout="constrained")
            yield figure
            encoded = io.BytesIO()
            figure.savefig(encoded, format="png", metadata={"Software": None})
        self.uri = _data_uri(encoded, "png")


@dataclass(frozen=True)
class Thumbnail:
    """Grey or RGB pixels, as uint8 or as floats from 0 to 1. Of more channels, the first three are shown."""

    pixels: np.ndarray
    caption: str = ""

    def uri(self, longest_side: int = 320) -> str:
        step = max(1, max(self.pixels.shape[:2]) // (2 * longest_side))
        pixels = np.atleast_3d(self.pixels[::step, ::step])
        if pixels.dtype != np.uint8:
            pixels = np.rint(np.clip(pixels, 0, 1) * 255).astype(np.uint8)
        image = Image.fromarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0])
        image.thumbnail((longest_side, longest_side))
        encoded = io.BytesIO()
        image.save(encoded, "webp", quality=85, method=0)
        return _data_uri(encoded, "webp")


@dataclass(frozen=True)
class Gallery:
    rows: Sequence[Sequence[Thumbnail]]
    caption: str = ""


@dataclass(frozen=True)
class Section:
    """A block that is a string is a paragraph."""

    title: str
    blocks: Sequence[str | Table | Plot | Gallery]
    folded: bool = False


@dataclass(frozen=True)
class Page:
    """``headline`` holds the few figures that a reader wants first, by name."""

    title: str
    summary: str
    headline: dict[str, float | int | str] = field(default_factory=dict)
    sections: Sequence[Section] = ()

    def html(self) -> str:
        templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
            undefined=jinja2.StrictUndefined,
        )
        templates.filters |= {"cell": cell, "kind": lambda block: type(block).__name__}
        return templates.get_template("report.html").render(page=self)


def cell(value: Any) -> str:
    """A value as tables show it."""
    if np.ndim(value) == 0 and pd.isna(value):
        return "–"
    return f"{value:.3f}" if isinstance(value, float | np.floating) else str(value)


def _data_uri(encoded: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
